//! The Cortex-A9's three timers, of which every guest has a copy that follows real time.
//!
//! A guest programs them directly. A timer has one event flag, so the periods that pass while its
//! guest does not run would merge into one tick. The kernel keeps that time as the timer's *lag*,
//! and makes it up when the guest is back: it raises one more tick each time that it finds the
//! last one acknowledged.

mod common;
mod global;
mod private;

use common::{CONTROL, CatchUp, EVENT, GLOBAL, TIMER, WATCHDOG, handling_time};
use global::Global;
use private::Private;

use crate::clock::Clock;

/// The private timer's and the watchdog's.
pub const PRIVATE_INTERRUPTS: u32 = 1 << 29 | 1 << 30;
/// Those, and the global timer's.
pub const INTERRUPTS: u32 = 1 << 27 | PRIVATE_INTERRUPTS;

/// One guest's timers. The default is their state after a reset.
#[derive(Clone, Default, Hash)]
pub struct Timers {
    global: Global,
    timer: Private,
    watchdog: Private,
    paused_at: u64,
    /// The time between attempts to catch up. It grows while the guest acknowledges nothing.
    interval: u32,
    /// The watchdog has run out.
    has_expired: bool,
}

impl Timers {
    /// Stops all three, whatever they were doing.
    pub fn clear_hardware() {
        GLOBAL.write(CONTROL, 0);
        GLOBAL.write(EVENT, 1);
        private::clear(TIMER);
        private::clear(WATCHDOG);
    }

    pub fn pause(&mut self, clock: &mut Clock) {
        self.global.pause();
        if self.timer.pause(TIMER) | self.watchdog.pause(WATCHDOG) {
            self.paused_at = clock.now();
        }
    }

    pub fn resume(&mut self, clock: &mut Clock) -> Option<u32> {
        let is_behind = self.global.resume(clock);
        if self.timer.is_enabled() || self.watchdog.is_enabled() {
            self.timer.resume(TIMER, clock);
            self.has_expired |= !self.watchdog.resume(WATCHDOG, clock);
            let absence = clock.now().wrapping_sub(self.paused_at);
            self.timer.fall_behind(absence);
            self.watchdog.fall_behind(absence);
        } else if !is_behind && !self.has_expired {
            return Some(u32::MAX);
        }
        self.interval = 0;
        self.poll(clock)
    }

    pub fn save(&mut self, clock: &mut Clock) {
        self.global.save(clock);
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
    pub fn poll(&mut self, clock: &Clock) -> Option<u32> {
        let until_expiry = private::until_expiry(WATCHDOG, clock).filter(|_| !self.has_expired)?;
        let private = (self.timer.catch_up(TIMER)).max(self.watchdog.catch_up(WATCHDOG));
        self.interval = match self.global.catch_up(clock).max(private) {
            CatchUp::Done => return Some(until_expiry),
            CatchUp::Waiting => self.interval.saturating_mul(2).min(clock.millisecond()),
            CatchUp::Advanced => 0,
        }
        .max(handling_time(clock));
        Some(self.interval.min(until_expiry))
    }
}
