#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod descriptor;
mod editor;
mod space;

pub use descriptor::{MAIR_EL2, Memory, Regime};
pub use editor::{Editor, Error};
pub use space::{AddressSpace, Mapping, Mmu};
