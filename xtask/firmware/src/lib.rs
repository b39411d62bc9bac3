//! Compiles firmware and guest programs, and reads the results.

mod binutils;
mod cross;
mod elf;
mod linux;

pub use cross::Firmware;
pub use elf::{Elf, Segment};
pub use linux::LinuxArch;

/// The Rust target of the Armv8-A boards.
pub const AARCH64: &str = "aarch64-unknown-none-softfloat";
/// The Rust target of the Armv7-A boards.
pub const ARMV7A: &str = "armv7a-none-eabi";
/// The Rust target of the Cortex-M4F boards.
pub const THUMBV7EM: &str = "thumbv7em-none-eabihf";
