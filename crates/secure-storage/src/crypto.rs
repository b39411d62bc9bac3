//! The key hierarchy, nonces and sealing.

use crate::{Error, Owner};
use aes_gcm::{AeadInPlace, Aes256Gcm, KeyInit};
use hmac::{Hmac, Mac};
use sha2::Sha256;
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
        let mac = <Hmac<Sha256> as Mac>::new_from_slice(&*self.0).expect("HMAC takes any key");
        let output = mac.chain_update(label).chain_update(context).finalize();
        Self(Zeroizing::new(output.into_bytes().into()))
    }

    fn cipher(&self) -> Cipher {
        Cipher(Aes256Gcm::new((&*self.0).into()))
    }
}

#[derive(Clone)]
pub(crate) struct Cipher(Aes256Gcm);

impl Cipher {
    pub fn seal(&self, nonce: &Nonce, header: &[u8], data: &mut [u8]) -> Tag {
        let tag = self.0.encrypt_in_place_detached(nonce.into(), header, data);
        tag.expect("a block is far below GCM's limit").into()
    }

    /// Decrypts `data` if it is authentic.
    pub fn open(&self, nonce: &Nonce, tag: &Tag, header: &[u8], data: &mut [u8]) -> bool {
        self.0
            .decrypt_in_place_detached(nonce.into(), header, data, tag.into())
            .is_ok()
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
