//! The Cortex-A9's three timers, of which every guest has a copy that follows real time.
//!
//! A guest programs them directly. A timer has one event flag, so the periods that pass while its
//! guest does not run would merge into one tick. The kernel keeps that time as the timer's *lag*,
//! and makes it up when the guest is back: it raises one more tick each time that it finds the
//! last one acknowledged.

mod global;
mod private;

use global::Global;
use private::Private;
use ravelin_tz_platform::{Device, TimerState};
use zerocopy::{FromBytes, IntoBytes};

use crate::clock;

/// The private timer's and the watchdog's.
pub const PRIVATE_INTERRUPTS: u32 = 1 << 29 | 1 << 30;
/// Those, and the global timer's.
pub const INTERRUPTS: u32 = 1 << 27 | PRIVATE_INTERRUPTS;

// SAFETY: these are the three timers' registers, in a mebibyte that the kernel maps.
const GLOBAL: Device = unsafe { Device::at(0xf8f0_0200) };
// SAFETY: as above.
const TIMER: Device = unsafe { Device::at(0xf8f0_0600) };
// SAFETY: as above.
const WATCHDOG: Device = unsafe { Device::at(0xf8f0_0620) };

// All three have these two registers.
const CONTROL: usize = 0x08;
const EVENT: usize = 0x0c;
const ENABLE: u32 = 1 << 0;
const INTERRUPT: u32 = 1 << 2;

/// The ticks in one count of a timer with this control register.
fn prescale(control: u32) -> u32 {
    (control >> 8 & 0xff) + 1
}

/// Divides by [`prescale`], which is nearly always 1. The Cortex-A9 divides in software.
#[inline(never)]
fn counts_in(ticks: u64, control: u32) -> u64 {
    match prescale(control) {
        1 => ticks,
        prescale => ticks / u64::from(prescale),
    }
}

/// The time that a guest is given to handle one tick that is made up: 20 µs.
fn handling_time() -> u32 {
    clock::millisecond() / 50
}

/// How making up a timer's lag went. The greatest of a guest's three decides when to try again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CatchUp {
    Done,
    Waiting,
    Advanced,
}

/// One guest's timers. All zeros is the state after a reset.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Timers {
    global: Global,
    timer: Private,
    watchdog: Private,
    paused_at: u64,
    /// The time between attempts to catch up. It grows while the guest acknowledges nothing.
    interval: u32,
    /// Not zero once the watchdog has run out.
    has_expired: u32,
}

impl Timers {
    pub fn of(state: &mut TimerState) -> &mut Self {
        zerocopy::transmute_mut!(state)
    }

    /// Stops all three, whatever they were doing.
    pub fn clear_hardware() {
        GLOBAL.write(CONTROL, 0);
        GLOBAL.write(EVENT, 1);
        private::clear(TIMER);
        private::clear(WATCHDOG);
    }

    pub fn pause(&mut self) {
        self.global.pause();
        if self.timer.pause(TIMER) | self.watchdog.pause(WATCHDOG) {
            self.paused_at = clock::now();
        }
    }

    pub fn resume(&mut self) -> Option<u32> {
        let is_behind = self.global.resume();
        if self.timer.is_enabled() || self.watchdog.is_enabled() {
            self.timer.resume(TIMER);
            self.has_expired |= u32::from(!self.watchdog.resume(WATCHDOG));
            let absence = clock::now().wrapping_sub(self.paused_at);
            self.timer.fall_behind(absence);
            self.watchdog.fall_behind(absence);
        } else if !is_behind && self.has_expired == 0 {
            return Some(u32::MAX);
        }
        self.interval = 0;
        self.tend()
    }

    pub fn save(&mut self) {
        self.global.save();
        self.timer.save(TIMER);
        self.watchdog.save(WATCHDOG);
        Self::clear_hardware();
    }

    pub fn restore(&mut self) {
        self.global.restore();
        self.timer.restore(TIMER);
        self.watchdog.restore(WATCHDOG);
    }

    #[inline(never)]
    pub fn tend(&mut self) -> Option<u32> {
        let until_expiry = private::until_expiry(WATCHDOG).filter(|_| self.has_expired == 0)?;
        let private = (self.timer.catch_up(TIMER)).max(self.watchdog.catch_up(WATCHDOG));
        self.interval = match self.global.catch_up().max(private) {
            CatchUp::Done => return Some(until_expiry),
            CatchUp::Waiting => self.interval.saturating_mul(2).min(clock::millisecond()),
            CatchUp::Advanced => 0,
        }
        .max(handling_time());
        Some(self.interval.min(until_expiry))
    }
}
