//! Hashes, HMAC, and the specification's two key derivations.

use alloc::vec::Vec;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Digest;
use sha2::digest::common::hazmat::SerializableState;
use subtle::ConstantTimeEq;

use crate::Secret;
use crate::algorithm::id;
use crate::code::{Code, Result};
use crate::wire::{Reader, Writer};

/// A hash algorithm. Its value is its `TPM_ALG_ID`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(u16)]
pub enum Hash {
    /// SHA-1, for clients that still ask for it.
    Sha1 = 0x04,
    /// SHA-256.
    Sha256 = 0x0b,
    /// SHA-384.
    Sha384 = 0x0c,
    /// SHA-512.
    Sha512 = 0x0d,
}

impl Hash {
    pub(crate) const ALL: [Self; 4] = [Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512];

    /// The bytes in a digest.
    pub const fn size(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }

    /// The digest of all the parts, one after another.
    pub fn digest(self, parts: &[&[u8]]) -> Vec<u8> {
        let mut hasher = Hasher::new(self);
        parts.iter().for_each(|part| hasher.update(part));
        hasher.finish()
    }

    pub(crate) const fn block_size(self) -> usize {
        match self {
            Self::Sha1 | Self::Sha256 => 64,
            Self::Sha384 | Self::Sha512 => 128,
        }
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let id = reader.u16()?;
        let known = Self::ALL.into_iter().find(|&hash| hash as u16 == id);
        known.ok_or(Code::HASH)
    }

    pub(crate) fn read_or_null(reader: &mut Reader) -> Result<Option<Self>> {
        (!reader.skip(id::NULL))
            .then(|| Self::read(reader))
            .transpose()
    }

    pub(crate) fn id_or_null(hash: Option<Self>) -> u16 {
        hash.map_or(id::NULL, |hash| hash as u16)
    }

    /// The digest after the algorithm's id, as in a name.
    pub(crate) fn tagged(self, parts: &[&[u8]]) -> Vec<u8> {
        [&(self as u16).to_be_bytes()[..], &self.digest(parts)].concat()
    }

    pub(crate) fn hmac(self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        fn mac<M: Mac + KeyInit>(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
            let mut mac = M::new_from_slice(key).expect("HMAC takes a key of any size");
            parts.iter().for_each(|part| mac.update(part));
            mac.finalize().into_bytes().to_vec()
        }
        match self {
            Self::Sha1 => mac::<Hmac<sha1::Sha1>>(key, parts),
            Self::Sha256 => mac::<Hmac<sha2::Sha256>>(key, parts),
            Self::Sha384 => mac::<Hmac<sha2::Sha384>>(key, parts),
            Self::Sha512 => mac::<Hmac<sha2::Sha512>>(key, parts),
        }
    }

    /// KDFa: SP 800-108 in counter mode. `label` ends with its zero.
    pub(crate) fn kdfa(self, key: &[u8], label: &[u8], [u, v]: [&[u8]; 2], size: usize) -> Secret {
        let bits = (size as u32 * 8).to_be_bytes();
        counted(size, |count| self.hmac(key, &[count, label, u, v, &bits]))
    }

    /// KDFe: SP 800-56A's concatenation, for one digest's worth. `label` ends with its zero.
    pub(crate) fn kdfe(self, z: &[u8], label: &[u8], [u, v]: [&[u8]; 2]) -> Secret {
        counted(self.size(), |count| self.digest(&[count, z, label, u, v]))
    }
}

fn counted(size: usize, block: impl Fn(&[u8]) -> Vec<u8>) -> Secret {
    let (mut bytes, mut count) = (Secret::default(), 0u32);
    while bytes.len() < size {
        count += 1;
        bytes.bytes(&Secret::new(block(&count.to_be_bytes())));
    }
    bytes.truncate(size);
    bytes
}

/// Compares in a time that depends only on the sizes.
pub(crate) fn same(one: &[u8], other: &[u8]) -> bool {
    one.ct_eq(other).into()
}

/// A hash in progress.
#[derive(Clone)]
pub(crate) enum Hasher {
    Sha1(sha1::Sha1),
    Sha256(sha2::Sha256),
    Sha384(sha2::Sha384),
    Sha512(sha2::Sha512),
}

macro_rules! with_state {
    ($hasher:expr, $state:ident => $body:expr) => {
        match $hasher {
            Hasher::Sha1($state) => $body,
            Hasher::Sha256($state) => $body,
            Hasher::Sha384($state) => $body,
            Hasher::Sha512($state) => $body,
        }
    };
}

impl Hasher {
    pub fn new(hash: Hash) -> Self {
        match hash {
            Hash::Sha1 => Self::Sha1(Digest::new()),
            Hash::Sha256 => Self::Sha256(Digest::new()),
            Hash::Sha384 => Self::Sha384(Digest::new()),
            Hash::Sha512 => Self::Sha512(Digest::new()),
        }
    }

    pub fn hash(&self) -> Hash {
        match self {
            Self::Sha1(_) => Hash::Sha1,
            Self::Sha256(_) => Hash::Sha256,
            Self::Sha384(_) => Hash::Sha384,
            Self::Sha512(_) => Hash::Sha512,
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        with_state!(self, state => Digest::update(state, bytes));
    }

    pub fn finish(self) -> Vec<u8> {
        with_state!(self, state => state.finalize().to_vec())
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.u16(self.hash() as u16);
        with_state!(self, state => out.sized(&state.serialize()));
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        fn restore<T: SerializableState>(bytes: &[u8]) -> Option<T> {
            T::deserialize(bytes.try_into().ok()?).ok()
        }
        let mut hasher = Self::new(Hash::read(reader)?);
        let bytes = reader.buffer()?;
        with_state!(&mut hasher, state => *state = restore(bytes).ok_or(Code::VALUE)?);
        Ok(hasher)
    }
}
