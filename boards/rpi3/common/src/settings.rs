//! The constants that the tool generates from board.toml.
//!
//! They are data, signed and measured as a part of their own, so a change of policy compiles
//! nothing. Fields are flags and byte-aligned numbers, which leaves no padding.

use ravelin_uberapp_api::abi::wdog::Policy;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromZeros, Immutable, IntoBytes};

/// The hypervisor's policy. It is built together with the hypervisor, so it needs no version.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct Settings {
    /// Whether an access to protected memory aborts the guest.
    pub aborts_on_protected_access: bool,
    /// Whether the image has any TEE.
    pub has_tees: bool,
    /// The guest's peripherals, for [`crate::peripherals::select`].
    pub peripherals: U64,
    /// A bit for each GPIO pin that is kept from the guest.
    pub reserved_pins: U64,
    /// Seconds for which a new image may run unconfirmed; 0 for no limit.
    pub confirm_timeout: U64,
    /// Which guards are on.
    pub guards: Guards,
    /// The card's guarded sectors.
    pub sd: Sd,
    /// Whether the watchdog is in the image.
    pub wdog: bool,
    /// What the guest may do with it.
    pub wdog_policy: Policy,
    /// Whether the tracer is in the image.
    pub ctxtrace: bool,
    /// Whether the secret is meant to be bound to the OTP.
    pub otp: bool,
}

/// Which guards are on.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct Guards {
    /// DMA shadowing.
    pub dma: bool,
    /// The USB guard.
    pub usb: bool,
    /// The VideoCore mailbox guard.
    pub mailbox: bool,
    /// The SD card guard.
    pub sd: bool,
    /// The timer guard.
    pub timer: bool,
}

/// What board.toml says of the card's guarded sectors.
#[derive(Clone, Copy, Debug, FromZeros, IntoBytes, Immutable)]
#[repr(C)]
pub struct Sd {
    /// Whether `protected` takes the place of the card's partition table.
    pub overrides_protected: bool,
    /// How many sectors, from the first, are write-protected.
    pub protected: U32,
    /// The first hidden sector.
    pub hidden_start: U32,
    /// The sector after the last hidden one.
    pub hidden_end: U32,
}
