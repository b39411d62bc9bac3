//! The key hierarchy, nonces and sealing.

use crate::{Error, Owner};
use aes::Aes256;
use aes::cipher::{BlockEncrypt, InnerIvInit, KeyInit, StreamCipher, StreamCipherSeek};
use core::ops::Range;
use ctr::{Ctr32BE, CtrCore};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use ravelin_kdf::derive_sha256;
use zeroize::Zeroizing;

pub(crate) type Nonce = [u8; 12];
pub(crate) type Tag = [u8; 16];

/// A source of unpredictable bytes. A closure that fills a slice is one.
pub trait Entropy {
    /// Fills `bytes`. They must differ from boot to boot, or nonces can repeat.
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Error>;
}

impl<F: FnMut(&mut [u8])> Entropy for F {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self(bytes);
        Ok(())
    }
}

/// A key from which others are derived.
pub(crate) struct Key(Zeroizing<[u8; 32]>);

impl Key {
    pub fn storage(device_secret: &[u8; 32]) -> Self {
        Self(Zeroizing::new(*device_secret)).derive(b"ravelin secure storage", &[])
    }

    pub fn owner(&self, owner: Owner) -> Self {
        self.derive(b"owner", &owner.0)
    }

    pub fn object_cipher(&self, id: &Nonce) -> Cipher {
        self.derive(b"object", id).cipher()
    }

    pub fn metadata_cipher(&self) -> Cipher {
        self.derive(b"metadata", &[]).cipher()
    }

    /// Keyed, so that neither the medium nor another owner can aim names at one bucket.
    pub fn hash_name(&self, name: &[u8]) -> u32 {
        let hash = self.derive(b"name", name);
        u32::from_le_bytes(core::array::from_fn(|index| hash.0[index]))
    }

    /// No label is a prefix of another, so the input needs no separator.
    fn derive(&self, label: &[u8], context: &[u8]) -> Self {
        Self(derive_sha256(&*self.0, label, &[context]))
    }

    fn cipher(&self) -> Cipher {
        Cipher::new(&self.0)
    }
}

/// AES-256-GCM, put together from its parts because the `aes-gcm` crate decrypts all or nothing.
#[derive(Clone)]
pub(crate) struct Cipher {
    aes: Aes256,
    hash: GHash,
}

impl Cipher {
    fn new(key: &[u8; 32]) -> Self {
        let (aes, mut hash_key) = (Aes256::new(key.into()), Zeroizing::new([0; 16]));
        aes.encrypt_block((&mut *hash_key).into());
        let hash = GHash::new((&*hash_key).into());
        Self { aes, hash }
    }

    pub fn seal(&self, nonce: &Nonce, header: &[u8], data: &mut [u8]) -> Tag {
        self.mask(nonce, size_of::<Tag>(), data);
        let mut tag: Tag = self.hash(header, data).finalize().into();
        self.mask(nonce, 0, &mut tag);
        tag
    }

    /// Decrypts `data` if it is authentic.
    pub fn open(&self, nonce: &Nonce, tag: &Tag, header: &[u8], data: &mut [u8]) -> bool {
        self.open_part(nonce, tag, header, 0..data.len(), data)
    }

    /// Decrypts only `part` of `data`, if all of it is authentic.
    pub fn open_part(
        &self,
        nonce: &Nonce,
        tag: &Tag,
        header: &[u8],
        part: Range<usize>,
        data: &mut [u8],
    ) -> bool {
        let mut expected = *tag;
        self.mask(nonce, 0, &mut expected);
        let authentic = self.hash(header, data).verify(&expected.into()).is_ok();
        if authentic {
            self.mask(nonce, size_of::<Tag>() + part.start, &mut data[part]);
        }
        authentic
    }

    /// Applies the key stream from `position`. It covers the tag first, and then the data.
    fn mask(&self, nonce: &Nonce, position: usize, bytes: &mut [u8]) {
        let mut counter = 1_u128.to_be_bytes();
        counter[..size_of::<Nonce>()].copy_from_slice(nonce);
        let mut stream = Ctr32BE::from_core(CtrCore::inner_iv_init(&self.aes, &counter.into()));
        stream.seek(position);
        stream.apply_keystream(bytes);
    }

    fn hash(&self, header: &[u8], data: &[u8]) -> GHash {
        let bits = [header, data].map(|bytes| (8 * bytes.len() as u64).to_be_bytes());
        let mut hash = self.hash.clone();
        for bytes in [header, data, bits.as_flattened()] {
            hash.update_padded(bytes);
        }
        hash
    }
}

/// Counts up from a random 96-bit start, so nothing on the medium can make a nonce repeat.
pub(crate) struct Nonces(u128);

impl Nonces {
    pub fn new(entropy: &mut impl Entropy) -> Result<Self, Error> {
        let mut start = [0; 16];
        entropy.fill(&mut start)?;
        Ok(Self(u128::from_le_bytes(start)))
    }

    pub fn take(&mut self) -> Nonce {
        self.0 = self.0.wrapping_add(1);
        let bytes = self.0.to_le_bytes();
        core::array::from_fn(|index| bytes[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use aes_gcm::{AeadInPlace, Aes256Gcm};

    const KEY: [u8; 32] = [3; 32];
    const NONCE: Nonce = *b"twelve bytes";

    fn text() -> [u8; 150] {
        core::array::from_fn(|index| index as u8)
    }

    #[test]
    fn sealing_is_standard_gcm_at_every_length() {
        let (ours, standard) = (Cipher::new(&KEY), Aes256Gcm::new(&KEY.into()));
        for length in 0..=text().len() {
            let (mut data, mut expected, header) = (text(), text(), &text()[..length % 35]);
            let tag = ours.seal(&NONCE, header, &mut data[..length]);
            let expected_tag =
                standard.encrypt_in_place_detached(&NONCE.into(), header, &mut expected[..length]);
            assert_eq!((data, Ok(tag.into())), (expected, expected_tag));
            assert!(ours.open(&NONCE, &tag, header, &mut data[..length]));
            assert_eq!(data, text());
        }
    }

    #[test]
    fn a_part_opens_only_if_every_byte_is_authentic() {
        let (cipher, mut sealed) = (Cipher::new(&KEY), text());
        let tag = cipher.seal(&NONCE, &[], &mut sealed);
        for at in 0..sealed.len() {
            let (mut data, part) = (sealed, at / 2..at);
            assert!(cipher.open_part(&NONCE, &tag, &[], part.clone(), &mut data));
            assert_eq!(data[part.clone()], text()[part.clone()]);

            let (mut changed, mut changed_tag) = (sealed, tag);
            changed_tag[at % tag.len()] ^= 1;
            assert!(!cipher.open_part(&NONCE, &changed_tag, &[], part.clone(), &mut changed));
            assert_eq!(changed, sealed);
            changed[at] ^= 1;
            assert!(!cipher.open_part(&NONCE, &tag, &[], part, &mut changed));
        }
    }
}
