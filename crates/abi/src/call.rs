//! Hypercalls: fast calls in the SMC Calling Convention's range for vendors' hypervisors.
//!
//! A guest kernel runs `hvc #0` with the function in `w0` (or `r0`) and up to six arguments in
//! the next registers. Register 0 comes back as zero or a [`CallError`], and registers 1 to 3 hold
//! the results; no other changes. Arguments are cut to 32 bits unless the function has [`WIDE`] set.
//! A buffer is a guest-physical address and a length.

use core::fmt;
use core::ops::RangeInclusive;

/// Set in a function to pass 64-bit arguments. It is the same function either way.
pub const WIDE: u32 = 1 << 30;

/// Services from this one to 0xfe are left to users' uberapps.
pub const FIRST_USER_SERVICE: u8 = 0x80;

/// The convention's own call, which answers with its version in register 0.
pub const SMCCC_VERSION: u32 = 0x8000_0000;
/// The convention's query of who answers this range. Registers 0 to 3 come back as [`UID`].
pub const QUERY_UID: u32 = function(0xff, 1);
/// Ravelin's answer to [`QUERY_UID`].
pub const UID: [u32; 4] = [0x7c1e_52a6, 0x4b48_d90f, 0x31e7_6a9d, 0x58c2_04bb];

/// The function for one operation of one service.
pub const fn function(service: u8, operation: u8) -> u32 {
    0x8600_0000 | (service as u32) << 8 | operation as u32
}

/// Every function of one service.
pub const fn service(service: u8) -> RangeInclusive<u32> {
    function(service, 0)..=function(service, u8::MAX)
}

/// Why a call failed: the negative number in register 0. A service adds its own from -256 down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CallError(pub i32);

impl CallError {
    /// Nothing in this image answers the function.
    pub const NOT_SUPPORTED: Self = Self(-1);
    /// An argument is out of range.
    pub const INVALID_ARGUMENT: Self = Self(-3);
    /// A buffer is too small, or is not memory that the guest may use in that way.
    pub const BAD_BUFFER: Self = Self(-4);
    /// Policy forbids it.
    pub const DENIED: Self = Self(-5);
    /// It cannot be done yet: try again.
    pub const BUSY: Self = Self(-6);
    /// It was tried and failed. The log says why.
    pub const FAILED: Self = Self(-7);
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::NOT_SUPPORTED => "nothing in this image answers the call",
            Self::INVALID_ARGUMENT => "an argument is out of range",
            Self::BAD_BUFFER => "a buffer is too small or outside the guest's memory",
            Self::DENIED => "the image's policy forbids it",
            Self::BUSY => "it is busy; try again",
            Self::FAILED => "it failed; the hypervisor's log says why",
            Self(code) => return write!(f, "error {code}"),
        })
    }
}

impl core::error::Error for CallError {}
