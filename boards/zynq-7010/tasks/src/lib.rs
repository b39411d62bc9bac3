//! What the stock tasks share.

#![no_std]

pub mod qspi;
pub mod vault;

use ravelin_tz_sdk::{Capability, Error};

/// A device's registers, mapped for as long as the task runs.
pub struct Registers(*mut [u8]);

impl Registers {
    /// Maps the device that board.toml gives the task under `name`.
    pub fn map(name: &str) -> Result<Self, Error> {
        Capability::look_up(name)?.map().map(Self)
    }

    /// Reads the register at `offset`.
    pub fn read(&self, offset: usize) -> u32 {
        // SAFETY: the register is aligned and inside the mapping.
        unsafe { self.register(offset).read_volatile() }
    }

    /// Writes the register at `offset`.
    pub fn write(&self, offset: usize, value: u32) {
        // SAFETY: the register is aligned and inside the mapping.
        unsafe { self.register(offset).write_volatile(value) }
    }

    fn register(&self, offset: usize) -> *mut u32 {
        assert!(offset.is_multiple_of(4) && offset < self.0.len());
        self.0.cast::<u32>().wrapping_byte_add(offset)
    }
}
