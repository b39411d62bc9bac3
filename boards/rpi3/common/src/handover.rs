//! What the Pi's loader tells its hypervisor, beyond the boot record that every board has.
//!
//! A card's loader is never updated, so fields are only ever appended. The first release's loader
//! passes the record alone.

use ravelin_uberapp_api::abi::boot::BootRecord;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The boot record and what follows it.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Handover {
    /// Its `size` covers the rest.
    pub record: BootRecord,
    /// What the loader did.
    pub report: Report,
}

/// What the loader did. All zeros stand for a loader that reports nothing.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Report {
    /// 1 if RAM holds nothing of an earlier boot.
    pub has_scrubbed: u32,
    /// Why a card gave no secret: one of this type's constants, or zero.
    pub no_secret: u32,
    /// The first address of the frame buffer's pages, which the loader has zeroed.
    pub frame_buffer_start: u32,
    /// The address after them. Both are zero if there is none.
    pub frame_buffer_end: u32,
    /// 1 if the card has asked for the key in the OTP.
    pub uses_otp: u32,
    /// Zero.
    pub reserved: u32,
}

impl Report {
    /// The card made its secret in the emulator, and this is a board.
    pub const MADE_IN_EMULATOR: u32 = 1;
    /// Both copies of the secret are damaged.
    pub const DAMAGED: u32 = 2;
    /// The secret is bound to another board's OTP.
    pub const OTHER_BOARD: u32 = 3;
    /// The OTP holds other software's data.
    pub const OTP_IN_USE: u32 = 4;
    /// The OTP cannot be read or burned.
    pub const OTP_FAILED: u32 = 5;
}
