//! A safe interface to AWS-LC's code for Armv8-A, for a soft-float kernel at EL1.
//!
//! The tool compiles that code from the `aws-lc-sys` crate, and links it in. On the host this crate
//! is empty.

#![no_std]
#![cfg(target_os = "none")]

extern crate alloc;

mod aes;
mod bignum;
mod cpu;
mod curve;
mod ghash;
mod runtime;
mod sha;

pub use self::aes::AesKey;
pub use self::bignum::{invert, power, public_power};
pub use self::curve::{p256_multiply, p256_multiply_base};
pub use self::ghash::Ghash;
pub use self::sha::{Sha1, Sha224, Sha256};

type Block = [u8; 16];

/// Call this once, when there is a heap and before anything else here. With `may_use_instructions`,
/// the Cryptographic Extension is used if the CPU reports it.
pub fn start(may_use_instructions: bool) {
    if may_use_instructions {
        cpu::detect();
    }
    curve::allocate_table();
}
