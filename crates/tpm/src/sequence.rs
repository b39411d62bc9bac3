//! A hash, an HMAC or an event that takes several commands.

use alloc::vec::Vec;

use crate::Secret;
use crate::code::Result;
use crate::hash::{Hash, Hasher};
use crate::wire::{Reader, Writer};

/// What every attestation starts with, so that a restricted key signs nothing else that does.
pub(crate) const GENERATED: [u8; 4] = *b"\xffTCG";

#[derive(Clone)]
pub(crate) struct Sequence {
    pub auth: Secret,
    /// One for a hash, the inner and the outer for an HMAC, or each of [`Hash::ALL`] for an event.
    hashers: Vec<Hasher>,
    /// Whether the data cannot be an attestation. The first update decides.
    pub is_safe_to_sign: Option<bool>,
}

impl Sequence {
    fn new(auth: &[u8], hashers: Vec<Hasher>) -> Self {
        Self {
            auth: auth.to_vec().into(),
            hashers,
            is_safe_to_sign: None,
        }
    }

    /// With no hash, it is an event.
    pub fn hash(auth: &[u8], hash: Option<Hash>) -> Self {
        let is_wanted = |each: &Hash| hash.is_none_or(|hash| hash == *each);
        let hashes = Hash::ALL.into_iter().filter(is_wanted);
        Self::new(auth, hashes.map(Hasher::new).collect())
    }

    /// The `hmac` crate cannot export its state, so this keeps RFC 2104's two hashes itself.
    pub fn hmac(auth: &[u8], hash: Hash, key: &[u8]) -> Self {
        let mut key = Secret::new(match key.len() > hash.block_size() {
            true => hash.digest(&[key]),
            false => key.to_vec(),
        });
        let padding = hash.block_size() - key.len();
        key.bytes(&[0; 128][..padding]);
        let keyed = |pad: u8| {
            let mut hasher = Hasher::new(hash);
            hasher.update(&Secret::new(key.iter().map(|byte| byte ^ pad).collect()));
            hasher
        };
        Self::new(auth, [keyed(0x36), keyed(0x5c)].into())
    }

    pub fn is_hmac(&self) -> bool {
        self.hashers.len() == 2
    }

    pub fn is_event(&self) -> bool {
        self.hashers.len() == Hash::ALL.len()
    }

    pub fn update(&mut self, data: &[u8]) {
        let is_safe = data.len() >= GENERATED.len() && !data.starts_with(&GENERATED);
        self.is_safe_to_sign.get_or_insert(is_safe);
        let count = if self.is_hmac() { 1 } else { usize::MAX };
        (self.hashers.iter_mut().take(count)).for_each(|hasher| hasher.update(data));
    }

    pub fn finish(mut self) -> Vec<(Hash, Vec<u8>)> {
        if self.is_hmac() {
            let inner = self.hashers.remove(0).finish();
            self.hashers[0].update(&inner);
        }
        let finish = |hasher: Hasher| (hasher.hash(), hasher.finish());
        self.hashers.into_iter().map(finish).collect()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.sized(&self.auth).u32(self.hashers.len() as u32);
        self.hashers.iter().for_each(|hasher| hasher.write(out));
        out.flag(self.is_safe_to_sign.is_some());
        out.flag(self.is_safe_to_sign == Some(true));
    }

    pub fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            auth: reader.auth()?.to_vec().into(),
            hashers: reader.list(Hash::ALL.len() as u32, Hasher::read)?,
            is_safe_to_sign: reader.flag()?.then_some(reader.flag()?),
        })
    }
}
