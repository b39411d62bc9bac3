//! The watchdog's service.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::call::function;

/// Its number.
pub const SERVICE: u8 = 1;
/// Fills a buffer (arguments 0 and 1) with a [`Status`].
pub const STATUS: u32 = function(SERVICE, 0);
/// Starts or feeds it, with a timeout of argument 0 in milliseconds, brought within the
/// [`Policy`]. Zero keeps the last timeout.
pub const START: u32 = function(SERVICE, 1);
/// Stops it, if the [`Policy`] allows.
pub const STOP: u32 = function(SERVICE, 2);

/// The interface of Linux's `arm_smc_wdt` driver: one function, with the operation in argument 0.
pub mod smc {
    use crate::call::CallError;

    /// What its device-tree node is compatible with.
    pub const COMPATIBLE: &str = "arm,smc-wdt";
    /// The function that the driver calls when its node names none.
    pub const FUNCTION: u32 = 0x8200_3d06;

    /// Returns the shortest and the longest timeout, in seconds.
    pub const INIT: u64 = 0;
    /// Sets the timeout of later feeds to argument 1, in seconds.
    pub const SET_TIMEOUT: u64 = 1;
    /// Starts the watchdog if argument 1 is 1, and stops it if that is 0. A stop that the policy
    /// forbids is logged, and answered with success.
    pub const ENABLE: u64 = 2;
    /// Feeds it.
    pub const PET: u64 = 3;
    /// Returns the whole seconds that are left.
    pub const GET_TIME_LEFT: u64 = 4;

    /// An argument is out of range. The errors have PSCI's numbers.
    pub const INVALID_PARAMETERS: CallError = CallError(-2);
    /// It was not started through this interface.
    pub const DISABLED: CallError = CallError(-8);
}

/// What the image lets the guest do with the watchdog. Each flag is 0 or 1.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub struct Policy {
    /// The time from boot to the first feed. With 0 the watchdog waits for the guest to start it.
    pub boot_timeout_ms: u32,
    /// Shorter timeouts are raised to this.
    pub min_timeout_ms: u32,
    /// Longer timeouts are cut to this, or refused by [`smc`].
    pub max_timeout_ms: u32,
    /// The guest may stop it.
    pub stoppable: u8,
    /// Any other uberapp's refusal, or the core's, resets the board.
    pub reset_on_refusal: u8,
    /// The chip's own watchdog runs too, and resets the board if the hypervisor stops ticking.
    pub hardware: u8,
    /// Zero.
    pub reserved: u8,
}

#[cfg(feature = "defmt")]
impl defmt::Format for Policy {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "{}", defmt::Debug2Format(self));
    }
}

/// The watchdog's state.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Status {
    /// 1 if it is counting down.
    pub running: u32,
    /// The time that a feed buys.
    pub timeout_ms: u32,
    /// The time until it resets the board, if it is running.
    pub remaining_ms: u32,
    /// The image's policy.
    pub policy: Policy,
}
