//! What the Raspberry Pi 3's loader, its hypervisor and the tool all know.
#![no_std]

pub mod console;
pub mod emulator;
pub mod handover;
pub mod map;
pub mod peripherals;
pub mod power;
pub mod random;
pub mod ranges;
pub mod settings;

/// The board's name in a signed image.
pub const BOARD: &str = "rpi3";
/// How many cores it has.
pub const CORES: usize = 4;
