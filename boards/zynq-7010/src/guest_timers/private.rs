//! A guest's private timer, or its watchdog, which has the same registers. It stops whenever its
//! guest does, and then catches up by skipping ahead.
//!
//! In watchdog mode the hardware would reset the whole board. So in that mode it counts only its
//! guest's own time, and the kernel steps in just before it runs out.

use ravelin_hal::UnboundedMmio;

use super::common::{CONTROL, CatchUp, Control, EVENT, counts_in, prescale};
use crate::clock::Clock;

const LOAD: u32 = 0x00;
const COUNTER: u32 = 0x04;
const DISABLE: u32 = 0x14;
/// Only these two writes to `DISABLE` end watchdog mode.
const DISABLE_KEYS: [u32; 2] = [0x1234_5678, 0x8765_4321];
/// With fewer ticks left, the event could come between reading the counter and writing it.
const TOO_CLOSE: u64 = 256;
/// Silicon raises an event within a few cycles, and an emulator when its host lets it.
const MAX_POLLS: u32 = 1_000_000;

#[derive(Clone, Default, Hash)]
pub struct Private {
    /// The ticks by which it is behind real time.
    lag: u64,
    load: u32,
    counter: u32,
    control: u32,
    event: u32,
}

#[inline(never)]
fn stop(timer: UnboundedMmio, control: u32) {
    if Control::WATCHDOG_MODE.is_set(timer.read(CONTROL)) {
        DISABLE_KEYS
            .into_iter()
            .for_each(|key| timer.write(DISABLE, key));
    }
    let stopped = Control::ENABLE::CLEAR + Control::WATCHDOG_MODE::CLEAR;
    timer.write(CONTROL, stopped.modify(control));
}

pub fn clear(timer: UnboundedMmio) {
    stop(timer, 0);
    timer.write(EVENT, 1);
}

/// The ticks until a watchdog is taken to have run out, or `None` if it has.
pub fn until_expiry(timer: UnboundedMmio, clock: &Clock) -> Option<u32> {
    margin(timer, timer.read(CONTROL), clock)
}

/// The last millisecond is the kernel's, because it cannot be preempted and may be late.
#[inline(never)]
fn margin(timer: UnboundedMmio, control: u32, clock: &Clock) -> Option<u32> {
    if !(Control::ENABLE::SET + Control::WATCHDOG_MODE::SET).matches_all(control) {
        return Some(u32::MAX);
    }
    let left = timer.read(COUNTER).saturating_mul(prescale(control));
    left.checked_sub(clock.millisecond())
}

impl Private {
    pub fn is_enabled(&self) -> bool {
        Control::ENABLE.is_set(self.control)
    }

    /// A guest that has reprogrammed the timer is owed nothing from before.
    #[inline(always)]
    fn read_control(&mut self, timer: UnboundedMmio) {
        let control = timer.read(CONTROL);
        if control != self.control {
            (self.control, self.lag) = (control, 0);
        }
    }

    /// Says whether it was running.
    #[inline(always)]
    pub fn pause(&mut self, timer: UnboundedMmio) -> bool {
        self.read_control(timer);
        if self.is_enabled() {
            stop(timer, self.control);
        }
        self.is_enabled()
    }

    /// Leaves a watchdog that has run out stopped, and returns false.
    pub fn resume(&self, timer: UnboundedMmio, clock: &Clock) -> bool {
        let may_run = margin(timer, self.control, clock).is_some();
        if may_run {
            timer.write(CONTROL, self.control);
        }
        may_run
    }

    pub fn fall_behind(&mut self, ticks: u64) {
        if (Control::ENABLE::SET + Control::WATCHDOG_MODE::CLEAR).matches_all(self.control) {
            self.lag = self.lag.saturating_add(ticks);
        }
    }

    pub fn save(&mut self, timer: UnboundedMmio) {
        (self.load, self.counter) = (timer.read(LOAD), timer.read(COUNTER));
        self.event = timer.read(EVENT);
    }

    /// The timer is clear, and stays stopped.
    #[inline(never)]
    pub fn restore(&self, timer: UnboundedMmio) {
        if self.event != 0 {
            // No write can set the flag, but counting down from 1 does.
            let interrupt = Control::INTERRUPT.val(Control::INTERRUPT.read(self.control));
            timer.write(LOAD, 1);
            timer.write(CONTROL, (interrupt + Control::ENABLE::SET).value);
            (0..MAX_POLLS).any(|_| timer.read(EVENT) != 0);
            timer.write(CONTROL, interrupt.value);
        }
        timer.write(LOAD, self.load);
        timer.write(COUNTER, self.counter);
        timer.write(CONTROL, Control::ENABLE::CLEAR.modify(self.control));
    }

    #[inline(never)]
    pub fn catch_up(&mut self, timer: UnboundedMmio) -> CatchUp {
        if self.lag != 0 {
            self.read_control(timer);
        }
        let prescale = u64::from(prescale(self.control));
        if self.lag < prescale {
            return CatchUp::Done;
        }
        let interrupts = (Control::RELOAD::SET + Control::INTERRUPT::SET).matches_all(self.control);
        let period = (u64::from(timer.read(LOAD)) + 1) * prescale;
        if !interrupts && self.lag > period {
            // Nobody counts its events, so one of them will do.
            self.lag = period + self.lag % period;
        }
        let behind = counts_in(self.lag, self.control).min(u32::MAX.into()) as u32;

        let counter = timer.read(COUNTER);
        let is_close = counter < 2 || u64::from(counter) * prescale < TOO_CLOSE;
        let must_wait = is_close || (interrupts && timer.read(EVENT) != 0);
        if !must_wait {
            let skipped = behind.min(counter - 1);
            timer.write(COUNTER, counter - skipped);
            self.lag = self.lag.saturating_sub(u64::from(skipped) * prescale);
        }
        if !Control::RELOAD.is_set(self.control) {
            self.lag = 0;
        }
        match must_wait {
            _ if self.lag < prescale => CatchUp::Done,
            true => CatchUp::Waiting,
            false => CatchUp::Advanced,
        }
    }
}
