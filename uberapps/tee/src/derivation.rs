//! The keys that come from the one that the hypervisor gives this TEE. Stored data depends on them.

use zeroize::Zeroizing;

/// A key for one purpose. No label may be a prefix of another.
pub fn key(root: &[u8; 32], label: &[u8], context: &[&[u8]]) -> Zeroizing<[u8; 32]> {
    ravelin_kdf::derive_sha256(root, label, context)
}

/// The key of `ravelin.db`, or with an epoch, of that epoch's `ravelin-N.db`.
pub fn store_key(root: &[u8; 32], epoch: Option<u32>) -> Zeroizing<[u8; 32]> {
    match epoch {
        Some(epoch) => key(root, b"storage", &[&epoch.to_le_bytes()]),
        None => key(root, b"storage", &[]),
    }
}
