//! The parts of the trusted OS that touch no hardware. The rest is in `src/kernel`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod crypto;
pub mod derivation;
pub mod elf;
pub mod key;
pub mod numbers;
pub mod trust;
