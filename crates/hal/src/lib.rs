#![doc = include_str!("../README.md")]
#![no_std]
#![deny(unsafe_code)]

mod bus;
#[allow(unsafe_code, reason = "the one place that touches a device")]
mod mmio;
mod register;
pub mod uart;

pub use bus::{BusAddress, BusMap};
pub use mmio::{Mmio, UnboundedMmio};
pub use register::Register;
pub use tock_registers::fields::{Field, FieldValue};
pub use tock_registers::{LocalRegisterCopy, register_bitfields};

/// The size of the smallest page, in bytes.
pub const PAGE_SIZE: u64 = 4096;

/// A physical address as a guest sees it, before stage-2 translation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct GuestAddress(pub u64);

/// A physical address on the CPU's bus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct HostAddress(pub u64);

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Access {
    /// It reads.
    Read,
    /// It writes.
    Write,
}

/// What may be done with a page. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Permissions(u8);

impl Permissions {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// Reading.
    pub const READ: Self = Self(1);
    /// Writing.
    pub const WRITE: Self = Self(2);
    /// Fetching instructions.
    pub const EXECUTE: Self = Self(4);
    /// Reading and writing.
    pub const READ_WRITE: Self = Self(3);
    /// Reading and fetching instructions.
    pub const READ_EXECUTE: Self = Self(5);
    /// Everything.
    pub const ALL: Self = Self(7);

    /// Whether these allow all that `other` does.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl core::ops::BitOr for Permissions {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl From<Access> for Permissions {
    #[inline]
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::READ,
            Access::Write => Self::WRITE,
        }
    }
}

/// A block of 32-bit device registers, addressed by byte offset.
pub trait Registers {
    /// Reads the register at `offset`.
    fn read(&mut self, offset: u32) -> u32;

    /// Writes the register at `offset`.
    fn write(&mut self, offset: u32, value: u32);
}

impl<R: Registers + ?Sized> Registers for &mut R {
    fn read(&mut self, offset: u32) -> u32 {
        (**self).read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        (**self).write(offset, value);
    }
}

/// A range is not all RAM that the guest may use in that way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Denied;

/// The RAM of a guest whose addresses equal the host's, as they must where it drives bus masters.
///
/// The guest can change its RAM at any time: copy once, then check the copy.
pub trait GuestMemory {
    /// Whether all `length` bytes from `start` are RAM that the guest may access in this way.
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool;

    /// Copies from guest RAM, seeing what a device would, however the guest caches it.
    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied>;

    /// Copies to guest RAM, visibly to the guest however it caches it.
    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied>;
}
