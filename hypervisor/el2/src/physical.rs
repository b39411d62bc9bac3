//! RAM that the hypervisor may read and write as plain bytes.

use core::ops::Range;

/// A range of RAM that belongs to a VM, and holds none of the hypervisor's values.
#[derive(Clone, Copy, Debug)]
pub struct Physical {
    start: u64,
    length: u64,
}

impl Physical {
    /// # Safety
    /// - EL2 maps these bytes at their own addresses as RAM, writable unless the result is only read.
    /// - While the result is in use, any Rust reference that covers them is to atomics, or the
    ///   result is only read.
    #[inline]
    pub(crate) unsafe fn new(start: u64, length: u64) -> Self {
        Self { start, length }
    }

    /// Its addresses.
    #[inline]
    pub fn range(self) -> Range<u64> {
        self.start..self.start + self.length
    }

    /// Its size in bytes.
    #[inline]
    pub fn length(self) -> u64 {
        self.length
    }

    /// Its first `length` bytes and the rest, if it has that many.
    pub(crate) fn split(self, length: u64) -> Option<(Self, Self)> {
        let rest = Self {
            length: self.length.checked_sub(length)?,
            start: self.start + length,
        };
        Some((Self { length, ..self }, rest))
    }
}

/// RAM that is handed over for good, to hold values of the hypervisor's.
pub struct Room(Physical);

impl Room {
    /// # Safety
    /// No VM maps this memory, and no other [`Physical`] that covers it is used again.
    pub(crate) unsafe fn new(memory: Physical) -> Self {
        Self(memory)
    }

    /// Its memory, which is now the caller's alone.
    pub fn into_memory(self) -> Physical {
        self.0
    }
}
