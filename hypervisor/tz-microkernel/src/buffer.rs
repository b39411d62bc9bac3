//! A partition's memory, once it has been checked.

use ravelin_cap_ipc::Error;
use ravelin_tz_platform::Range;

/// Bytes that lie wholly in a partition's own memory, or no bytes at any address.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Buffer(Range);

impl Buffer {
    /// Checks a range that a partition names against the memory that it may use. Adding `offset`
    /// turns the partition's addresses into the kernel's.
    #[inline(always)]
    pub(crate) fn check(wanted: Range, allowed: Range, offset: u32) -> Result<Self, Error> {
        if wanted.size != 0 && !allowed.holds(wanted.start, wanted.size) {
            core::hint::cold_path();
            return Err(Error::BadAddress);
        }
        let start = wanted.start.wrapping_add(offset);
        Ok(Self(Range::new(start, wanted.size)))
    }

    /// Where the kernel sees it.
    #[inline(always)]
    pub fn address(self) -> u32 {
        self.0.start
    }

    /// Its size in bytes.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.0.size as usize
    }
}
