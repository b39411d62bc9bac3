//! What the three timers have in common (Cortex-A9 MPCore manual, DDI 0407, chapter 4).

use ravelin_hal::{Mmio, UnboundedMmio, register_bitfields};

use crate::clock::Clock;

// SAFETY: the Cortex-A9's private region is in a mebibyte that the kernel maps as device memory.
// The offsets in this module are timers' registers, and a timer cannot reach memory.
const PRIVATE_REGION: UnboundedMmio = unsafe { Mmio::unbounded(0xf8f0_0000) };
pub const GLOBAL: UnboundedMmio = PRIVATE_REGION.at(0x200);
pub const TIMER: UnboundedMmio = PRIVATE_REGION.at(0x600);
pub const WATCHDOG: UnboundedMmio = PRIVATE_REGION.at(0x620);

pub const CONTROL: u32 = 0x08;
/// Reads as 1 once the timer has fired. Writing 1 clears that.
pub const EVENT: u32 = 0x0c;

register_bitfields![u32,
    pub Control [
        ENABLE OFFSET(0) NUMBITS(1) [],
        /// In the global timer.
        COMPARE OFFSET(1) NUMBITS(1) [],
        /// In the private timer and the watchdog.
        RELOAD OFFSET(1) NUMBITS(1) [],
        INTERRUPT OFFSET(2) NUMBITS(1) [],
        /// In the global timer.
        AUTO_INCREMENT OFFSET(3) NUMBITS(1) [],
        /// In the watchdog.
        WATCHDOG_MODE OFFSET(3) NUMBITS(1) [],
        PRESCALER OFFSET(8) NUMBITS(8) [],
    ],
];

/// The ticks in one count of a timer with this control register.
pub fn prescale(control: u32) -> u32 {
    Control::PRESCALER.read(control) + 1
}

/// Divides by [`prescale`], which is nearly always 1. The Cortex-A9 divides in software.
#[inline(never)]
pub fn counts_in(ticks: u64, control: u32) -> u64 {
    match prescale(control) {
        1 => ticks,
        prescale => ticks / u64::from(prescale),
    }
}

/// The time that a guest is given to handle one tick that is made up: 20 µs.
pub fn handling_time(clock: &Clock) -> u32 {
    clock.millisecond() / 50
}

/// How making up a timer's lag went. The greatest of a guest's three decides when to try again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CatchUp {
    /// No lag is left.
    Done,
    /// The guest is not ready for another tick.
    Waiting,
    /// Some lag was made up.
    Advanced,
}
