//! A guest's global timer. It runs on while its guest is resident, and its counter is moved to the
//! present when the guest returns from a switch.

use zerocopy::{FromBytes, IntoBytes};

use super::{
    CONTROL, CatchUp, ENABLE, EVENT, GLOBAL, INTERRUPT, counts_in, handling_time, prescale,
};
use crate::clock;

const COUNTER: usize = 0x00;
const COMPARATOR: usize = 0x10;
const INCREMENT: usize = 0x18;
const COMPARE: u32 = 1 << 1;
const PERIODIC: u32 = ENABLE | COMPARE | 1 << 3;
/// The most ticks by which reading the counter and reading the kernel's clock may differ.
const JITTER: u32 = 4096;

#[derive(FromBytes, IntoBytes)]
#[repr(C)]
pub struct Global {
    counter: u64,
    /// A value of the counter, and the kernel's time at that value. Keeping them across switches
    /// stops the time that each switch takes from adding up as drift.
    anchor: [u64; 2],
    /// The comparator, as of the last event that `lag` accounts for.
    due: u64,
    /// Whole periods whose ticks the guest has not had, in counts.
    lag: u64,
    increment: u32,
    control: u32,
    /// Not zero if the event flag was set when the guest stopped running.
    was_raised: u32,
    /// Not zero if the hardware is yet to be given this state.
    must_start: u32,
}

#[inline(never)]
fn read_pair(offset: usize) -> u64 {
    let high_before = GLOBAL.read(offset + 4);
    let (low, high) = (GLOBAL.read(offset), GLOBAL.read(offset + 4));
    let low = if high == high_before {
        low
    } else {
        GLOBAL.read(offset)
    };
    u64::from(high) << 32 | u64::from(low)
}

fn write_pair(offset: usize, value: u64) {
    GLOBAL.write(offset, value as u32);
    GLOBAL.write(offset + 4, (value >> 32) as u32);
}

impl Global {
    fn is_periodic(&self) -> bool {
        self.control & PERIODIC == PERIODIC && self.increment != 0
    }

    /// A guest that has reprogrammed the timer is owed nothing from before.
    fn read_settings(&mut self) {
        let settings = (GLOBAL.read(CONTROL), GLOBAL.read(INCREMENT));
        if settings != (self.control, self.increment) {
            (self.control, self.increment) = settings;
            self.lag = 0;
        }
    }

    #[inline(never)]
    fn counter_at(&self, time: u64) -> u64 {
        let [counter, since] = self.anchor;
        counter.wrapping_add(counts_in(time.wrapping_sub(since), self.control))
    }

    #[inline(always)]
    pub fn pause(&mut self) {
        self.read_settings();
        if self.is_periodic() {
            self.due = read_pair(COMPARATOR);
            self.was_raised = GLOBAL.read(EVENT);
            if self.was_raised != 0 {
                // The event may have come just after the first reading.
                self.due = read_pair(COMPARATOR);
            }
        }
    }

    /// Turns every event since the pause, and one that was raised then, into lag.
    #[inline(never)]
    fn collect_events(&mut self) {
        let mut due = self.due;
        for _ in 0..2 {
            GLOBAL.write(EVENT, 1);
            due = read_pair(COMPARATOR);
            if GLOBAL.read(EVENT) == 0 {
                break;
            }
        }
        let raised = if self.was_raised != 0 {
            self.increment
        } else {
            0
        };
        let passed = due.saturating_sub(self.due).saturating_add(raised.into());
        (self.due, self.lag, self.was_raised) = (due, self.lag.saturating_add(passed), 0);
    }

    /// Says whether there is lag to make up.
    #[inline(always)]
    pub fn resume(&mut self) -> bool {
        if self.must_start != 0 {
            self.start();
        }
        if !self.is_periodic() {
            return false;
        }
        self.collect_events();
        self.lag != 0
    }

    pub fn save(&mut self) {
        let now = clock::now();
        self.counter = read_pair(COUNTER);
        GLOBAL.write(CONTROL, 0);
        if self.is_periodic() {
            self.collect_events();
        }
        self.due = read_pair(COMPARATOR);
        let error = self.counter.abs_diff(self.counter_at(now));
        if error > u64::from(JITTER >> prescale(self.control).ilog2()) {
            self.anchor = [self.counter, now];
        }
    }

    /// The timer starts only when the guest resumes. By then the interrupt controller is the
    /// guest's, and cannot miss an edge.
    pub fn restore(&mut self) {
        self.must_start = 1;
    }

    #[inline(never)]
    fn start(&mut self) {
        self.must_start = 0;
        if self.control & ENABLE != 0 {
            self.counter = self.counter.max(self.counter_at(clock::now()));
        }
        if self.is_periodic()
            && let Some(overdue) = self.counter.checked_sub(self.due)
        {
            let period = u64::from(self.increment);
            let missed = (overdue - overdue % period).saturating_add(period);
            self.due = self.due.wrapping_add(missed);
            self.lag = self.lag.saturating_add(missed);
        }
        write_pair(COUNTER, self.counter);
        write_pair(COMPARATOR, self.due);
        GLOBAL.write(INCREMENT, self.increment);
        GLOBAL.write(CONTROL, self.control);
    }

    pub(super) fn catch_up(&mut self) -> CatchUp {
        if self.lag != 0 {
            self.read_settings();
        }
        if self.lag == 0 {
            return CatchUp::Done;
        }
        let (period, due) = (u64::from(self.increment), read_pair(COMPARATOR));
        if self.control & INTERRUPT == 0 {
            // Nothing says that the guest will ever clear the flag, so it is set just once.
            self.lag = period;
        } else {
            // A tick that is raised just before the timer's own would merge with it.
            let clearance = handling_time() >> prescale(self.control).ilog2();
            let left = due.saturating_sub(read_pair(COUNTER));
            if GLOBAL.read(EVENT) != 0 || left < clearance.min(self.increment / 4).into() {
                return CatchUp::Waiting;
            }
        }
        // No write can set the flag. The last event recurs if the comparator steps back to it.
        GLOBAL.write(CONTROL, self.control & !COMPARE);
        write_pair(COMPARATOR, due.saturating_sub(period));
        GLOBAL.write(CONTROL, self.control);
        self.lag = self.lag.saturating_sub(period);
        CatchUp::Advanced
    }
}
