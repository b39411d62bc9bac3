#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod algorithm;
mod area;
mod audit;
mod authorize;
mod clock;
mod code;
mod commands;
mod dispatch;
mod entity;
mod handle;
mod hash;
mod index;
mod keygen;
mod lockout;
mod nonces;
mod object;
mod pcr;
mod platform;
mod public;
mod sequence;
mod session;
mod signature;
mod software;
mod state;
mod ticket;
mod tpm;
mod wire;
mod wrap;

pub use algorithm::{Curve, Mode};
pub use area::{PublicArea, PublicKey};
pub use hash::Hash;
pub use platform::{
    Crypto, CryptoError, Direction, Padding, Pcrs, Platform, Point, RsaKey, RsaPrivate, RsaScheme,
    Storage, StorageError,
};
pub use tpm::{Error, Tpm};

/// The most bytes in a command, and in a response.
pub const MAX_MESSAGE_SIZE: usize = 4096;

/// The number of PCRs in each bank.
pub const PCR_COUNT: u32 = 24;

/// Bytes that are wiped when they are dropped.
pub type Secret = zeroize::Zeroizing<alloc::vec::Vec<u8>>;
