#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "alloc")]
mod builder;
mod checker;
mod encryption;
mod error;
mod head;
mod image;
mod keys;
mod layout;
mod manifest;
mod part;
mod root;

#[cfg(feature = "alloc")]
pub use builder::{Builder, NewPart};
pub use checker::Checker;
pub use encryption::EncryptionKey;
pub use error::Error;
pub use head::Head;
pub use image::Image;
pub use keys::{MAX_KEYS, PublicKey, SecretKey, Signature, attach_signature, key_list, sign};
pub use layout::{ALIGNMENT, FORMAT, MAX_HEAD_SIZE, MAX_PARTS};
pub use manifest::{Manifest, Policy, Unverified};
pub use part::{Kind, Part};
pub use root::Root;

/// A SHA-512 hash.
pub type Digest = [u8; 64];

/// Hashes `bytes` as a manifest does.
pub fn digest(bytes: &[u8]) -> Digest {
    <sha2::Sha512 as sha2::Digest>::digest(bytes).into()
}
