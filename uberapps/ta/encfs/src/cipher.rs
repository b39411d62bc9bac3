//! AES-256-GCM under a store's key, with nonces that no caller can choose.

use aes_gcm::{AeadInPlace, Aes256Gcm, KeyInit};
use ravelin_optee_abi::{Error, Result};
use sha2::{Digest, Sha256};

use crate::protocol::Seal;

/// An open store's key.
pub struct Cipher {
    aes: Aes256Gcm,
    /// Its low 96 bits are the next nonce.
    counter: u128,
    store_id: [u8; 32],
}

impl Cipher {
    /// Nonces count up from `start`, which must be fresh and random. Nothing is stored, so no
    /// rollback or power cut can bring one back.
    pub fn new(key: &[u8; 32], start: [u8; 16]) -> Self {
        Self {
            aes: Aes256Gcm::new(key.into()),
            counter: u128::from_le_bytes(start),
            store_id: Sha256::new_with_prefix(b"ravelin encfs anchor 1")
                .chain_update(key)
                .finalize()
                .into(),
        }
    }

    /// Names the store's anchor. Every copy of a store has the same one, whatever its header.
    pub fn store_id(&self) -> [u8; 32] {
        self.store_id
    }

    /// Encrypts in place.
    pub fn encrypt(&mut self, message: &mut [u8]) -> Result<Seal> {
        let [nonce @ .., _, _, _, _] = self.counter.to_le_bytes();
        self.counter = self.counter.wrapping_add(1);
        let tag = self
            .aes
            .encrypt_in_place_detached(&nonce.into(), &[], message);
        let tag = tag.or(Err(Error::BAD_PARAMETERS))?.into();
        Ok(Seal { nonce, tag })
    }

    /// Decrypts in place, or gives `MAC_INVALID`.
    pub fn decrypt(&self, message: &mut [u8], seal: &Seal) -> Result {
        self.aes
            .decrypt_in_place_detached(&seal.nonce.into(), &[], message, &seal.tag.into())
            .or(Err(Error::MAC_INVALID))
    }
}
