#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

use hmac::digest::KeyInit;
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256, Sha512};
use zeroize::Zeroize;
pub use zeroize::Zeroizing;

/// HMAC-SHA-256, under `parent`, of `label` and then each part of `context`.
#[inline]
pub fn derive_sha256(parent: &[u8], label: &[u8], context: &[&[u8]]) -> Zeroizing<[u8; 32]> {
    derive::<Hmac<Sha256>, 32>(parent, label, context)
}

/// The first `N` bytes of HMAC-SHA-512, under `parent`, of `label` and then each part of `context`.
#[inline]
pub fn derive_sha512<const N: usize>(
    parent: &[u8],
    label: &[u8],
    context: &[&[u8]],
) -> Zeroizing<[u8; N]> {
    const { assert!(N <= 64, "SHA-512 gives 64 bytes") };
    derive::<Hmac<Sha512>, N>(parent, label, context)
}

/// The first `N` bytes of SHA-512 of `label` and then `parent`.
///
/// It is for the labels whose results are already in use. Give a new one to [`derive_sha512`].
pub fn hash_sha512<const N: usize>(parent: &[u8], label: &[u8]) -> Zeroizing<[u8; N]> {
    const { assert!(N <= 64, "SHA-512 gives 64 bytes") };
    truncate(
        &mut Sha512::new_with_prefix(label)
            .chain_update(parent)
            .finalize(),
    )
}

fn derive<M: Mac + KeyInit, const N: usize>(
    parent: &[u8],
    label: &[u8],
    context: &[&[u8]],
) -> Zeroizing<[u8; N]> {
    let mut mac = <M as Mac>::new_from_slice(parent).expect("HMAC takes a key of any length");
    for part in core::iter::once(&label).chain(context) {
        mac.update(part);
    }
    truncate(&mut mac.finalize().into_bytes())
}

/// Keeps the first `N` bytes, and wipes the original.
fn truncate<const N: usize>(whole: &mut [u8]) -> Zeroizing<[u8; N]> {
    let mut key = Zeroizing::new([0; N]);
    key.copy_from_slice(&whole[..N]);
    whole.zeroize();
    key
}
