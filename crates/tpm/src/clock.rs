//! `Time`, which starts at each power-on, and `Clock`, which goes on from its stored value.

use alloc::vec::Vec;

use crate::code::Result;
use crate::tpm::Tpm;
use crate::wire::Writer;

/// A report is never in a later period of this many milliseconds than the stored clock is.
pub(crate) const STORE_PERIOD: u64 = 1 << 22;

/// The platform's milliseconds in 30,000 of the clock's, before any adjustment.
const NOMINAL_RATE: i32 = 30_000;
const MOST_ADJUSTMENT: i32 = 5_000;

pub(crate) struct Clock {
    origin: u64,
    /// `Time` at the start of this command. No client can change its rate.
    pub time: u64,
    /// `Clock` at the start of this command.
    pub now: u64,
    adjustment: i32,
    remainder: u64,
}

impl Clock {
    pub fn new(origin: u64, now: u64) -> Self {
        Self {
            origin,
            time: 0,
            now,
            adjustment: 0,
            remainder: 0,
        }
    }

    pub fn advance(&mut self, milliseconds: u64) {
        let elapsed = (milliseconds.saturating_sub(self.origin)).saturating_sub(self.time);
        let scaled = (elapsed.saturating_mul(NOMINAL_RATE as u64)).saturating_add(self.remainder);
        let rate = (NOMINAL_RATE - self.adjustment) as u64;
        self.time += elapsed;
        self.now = self.now.saturating_add(scaled / rate);
        self.remainder = scaled % rate;
    }

    pub fn speed_up(&mut self, step: i32) {
        self.adjustment = (self.adjustment + step).clamp(-MOST_ADJUSTMENT, MOST_ADJUSTMENT);
    }

    /// Whether `now` is above all that can have been reported while `stored` was stored.
    pub fn has_crossed(stored: u64, now: u64) -> bool {
        now / STORE_PERIOD > stored / STORE_PERIOD
    }
}

/// `TPMS_CLOCK_INFO`.
#[derive(Clone, Copy)]
pub(crate) struct ClockInfo {
    clock: u64,
    pub reset_count: u32,
    pub restart_count: u32,
    is_safe: bool,
}

impl ClockInfo {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.u64(self.clock).u32(self.reset_count);
        out.u32(self.restart_count).flag(self.is_safe);
    }
}

impl Tpm {
    /// The clock, for a client to see. It is stored first if the next start could not otherwise
    /// tell whether its clock is safe.
    pub(crate) fn report_clock(&mut self) -> Result<ClockInfo> {
        let clock = self.clock.now;
        if self.state.is_orderly || Clock::has_crossed(self.state.clock, clock) {
            self.commit(|state| (state.clock, state.is_orderly) = (clock, false))?;
        }
        Ok(ClockInfo {
            clock,
            reset_count: self.state.reset_count,
            restart_count: 0,
            is_safe: self.state.is_clock_safe,
        })
    }

    /// `TPMS_TIME_INFO`.
    pub(crate) fn report_time(&mut self, out: &mut Vec<u8>) -> Result {
        self.report_clock()?.write(out.u64(self.clock.time));
        Ok(())
    }
}
