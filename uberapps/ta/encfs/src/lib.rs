//! The trusted application behind `ravelin encfs`. It makes a store's key, has the micro-TPM seal
//! it, and encrypts and decrypts for Linux, which keeps the files.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(feature = "keys")]
pub mod anchors;
#[cfg(feature = "keys")]
mod cipher;
#[cfg(feature = "keys")]
pub mod data_partition;
#[cfg(feature = "keys")]
pub mod keys;
pub mod protocol;
#[cfg(feature = "keys")]
pub mod recovery;

#[cfg(feature = "keys")]
pub use cipher::Cipher;
