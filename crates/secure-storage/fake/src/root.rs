//! Opens and seals a store's root block, as someone who has the key could.
//!
//! It follows the stored format, version 1, and shares no code with the store.

use std::ops::Range;

use aes_gcm::{AeadInPlace, Aes256Gcm};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::SECRET;

/// The size of a root, in bytes.
pub const SIZE: usize = 426;
/// Where a root holds the base-2 logarithm of the number of its directory's buckets.
pub const DIRECTORY_LEVELS: usize = 45;

const LABEL: Range<usize> = 0..16;
const NONCE: Range<usize> = 16..28;
const TAG: Range<usize> = 28..44;
const ROOT: Range<usize> = TAG.end..TAG.end + SIZE;

fn cipher() -> Aes256Gcm {
    let derive = |key: &[u8], label: &[u8]| {
        let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
        mac.chain_update(label).finalize().into_bytes()
    };
    let storage_key = derive(&SECRET, b"ravelin secure storage");
    aes_gcm::KeyInit::new(&derive(&storage_key, b"metadata"))
}

/// The root that `block` holds, decrypted.
pub fn open(block: &[u8]) -> Vec<u8> {
    let (nonce, tag, mut root) = (&block[NONCE], &block[TAG], block[ROOT].to_vec());
    cipher()
        .decrypt_in_place_detached(nonce.into(), &block[LABEL], &mut root, tag.into())
        .expect("the block is a root that was sealed under SECRET");
    root
}

/// Replaces the root in `block`, with a valid tag.
pub fn reseal(block: &mut [u8], root: &[u8; SIZE]) {
    let mut root = *root;
    let tag = cipher().encrypt_in_place_detached(block[NONCE].into(), &block[LABEL], &mut root);
    block[TAG].copy_from_slice(&tag.unwrap());
    block[ROOT].copy_from_slice(&root);
}
