//! Deterministic encryption of parts.
//!
//! A part's salt is a MAC of its plaintext, and its ChaCha20 key is a MAC of the salt, so two
//! different plaintexts never share a key stream. The signed hash covers the ciphertext: anyone
//! can verify an image, and nothing is decrypted before it is authenticated.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use ravelin_kdf::derive_sha512;

/// The secret that a device and its image's builder share.
pub type EncryptionKey = [u8; 32];

#[cfg(feature = "alloc")]
const SALT_LABEL: &[u8] = b"ravelin part salt\0";
const KEY_LABEL: &[u8] = b"ravelin part key\0";

#[cfg(feature = "alloc")]
pub(crate) fn salt(key: &EncryptionKey, plaintext: &[u8]) -> [u8; 24] {
    *derive_sha512(key, SALT_LABEL, &[plaintext])
}

/// One part's key stream.
pub(crate) struct Cipher {
    stream: ChaCha20,
    /// Tells a wrong key from the right one, without a second pass over the part.
    pub key_check: [u8; 8],
}

impl Cipher {
    pub fn new(key: &EncryptionKey, salt: &[u8; 24]) -> Self {
        let derived = derive_sha512::<40>(key, KEY_LABEL, &[salt]);
        let (key, check) = derived.split_at(32);
        Self {
            stream: ChaCha20::new(key.into(), &[0; 12].into()),
            key_check: core::array::from_fn(|i| check[i]),
        }
    }

    pub fn apply(mut self, bytes: &mut [u8]) {
        self.stream.apply_keystream(bytes);
    }
}
