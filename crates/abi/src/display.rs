//! An image's request for a frame buffer.
//!
//! It is a part of its own and not a change to the device tree, because a loader ignores a part
//! that it does not know.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, little_endian::U32};

/// The start of the display part. Fields are only ever appended.
///
/// The part is not copied. Its load address names [`Request::SCRATCH_SIZE`] bytes of the
/// hypervisor's memory that the hypervisor never uses, in which the loader talks to the firmware.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Request {
    /// In pixels, or zero for the monitor's own size.
    #[cfg_attr(feature = "defmt", defmt(Display2Format))]
    pub width: U32,
    /// Likewise.
    #[cfg_attr(feature = "defmt", defmt(Display2Format))]
    pub height: U32,
}

impl Request {
    /// The size of the memory at the part's load address, and its alignment.
    pub const SCRATCH_SIZE: u64 = 256;
}
