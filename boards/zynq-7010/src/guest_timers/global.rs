//! A guest's global timer. It runs on while its guest is resident, and its counter is moved to the
//! present when the guest returns from a switch.

use super::common::{CONTROL, CatchUp, Control, EVENT, GLOBAL, counts_in, handling_time, prescale};
use crate::clock::Clock;

const COUNTER: u32 = 0x00;
const COMPARATOR: u32 = 0x10;
const INCREMENT: u32 = 0x18;
/// The most ticks by which reading the counter and reading the kernel's clock may differ.
const JITTER: u32 = 4096;

#[derive(Clone, Default, Hash)]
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
    /// The event flag was set when the guest stopped running.
    was_raised: bool,
    /// The hardware is yet to be given this state.
    must_start: bool,
}

#[inline(never)]
fn read_64(offset: u32) -> u64 {
    let high_before = GLOBAL.read(offset + 4);
    let (low, high) = (GLOBAL.read(offset), GLOBAL.read(offset + 4));
    let low = if high == high_before {
        low
    } else {
        GLOBAL.read(offset)
    };
    u64::from(high) << 32 | u64::from(low)
}

fn write_64(offset: u32, value: u64) {
    GLOBAL.write(offset, value as u32);
    GLOBAL.write(offset + 4, (value >> 32) as u32);
}

impl Global {
    fn is_periodic(&self) -> bool {
        let periodic = Control::ENABLE::SET + Control::COMPARE::SET + Control::AUTO_INCREMENT::SET;
        periodic.matches_all(self.control) && self.increment != 0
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
            self.due = read_64(COMPARATOR);
            self.was_raised = GLOBAL.read(EVENT) != 0;
            if self.was_raised {
                // The event may have come just after the first reading.
                self.due = read_64(COMPARATOR);
            }
        }
    }

    /// Turns every event since the pause, and one that was raised then, into lag.
    #[inline(never)]
    fn collect_events(&mut self) {
        let mut due = self.due;
        for _ in 0..2 {
            GLOBAL.write(EVENT, 1);
            due = read_64(COMPARATOR);
            if GLOBAL.read(EVENT) == 0 {
                break;
            }
        }
        let raised = if self.was_raised { self.increment } else { 0 };
        let passed = due.saturating_sub(self.due).saturating_add(raised.into());
        (self.due, self.lag, self.was_raised) = (due, self.lag.saturating_add(passed), false);
    }

    /// Says whether there is lag to make up.
    #[inline(always)]
    pub fn resume(&mut self, clock: &mut Clock) -> bool {
        if self.must_start {
            self.start(clock);
        }
        if !self.is_periodic() {
            return false;
        }
        self.collect_events();
        self.lag != 0
    }

    pub fn save(&mut self, clock: &mut Clock) {
        let now = clock.now();
        self.counter = read_64(COUNTER);
        GLOBAL.write(CONTROL, 0);
        if self.is_periodic() {
            self.collect_events();
        }
        self.due = read_64(COMPARATOR);
        let error = self.counter.abs_diff(self.counter_at(now));
        if error > u64::from(JITTER >> prescale(self.control).ilog2()) {
            self.anchor = [self.counter, now];
        }
    }

    /// The timer starts only when the guest resumes. By then the interrupt controller is the
    /// guest's, and cannot miss an edge.
    pub fn restore(&mut self) {
        self.must_start = true;
    }

    #[inline(never)]
    fn start(&mut self, clock: &mut Clock) {
        self.must_start = false;
        if Control::ENABLE.is_set(self.control) {
            self.counter = self.counter.max(self.counter_at(clock.now()));
        }
        if self.is_periodic()
            && let Some(overdue) = self.counter.checked_sub(self.due)
        {
            let period = u64::from(self.increment);
            let missed = (overdue - overdue % period).saturating_add(period);
            self.due = self.due.wrapping_add(missed);
            self.lag = self.lag.saturating_add(missed);
        }
        write_64(COUNTER, self.counter);
        write_64(COMPARATOR, self.due);
        GLOBAL.write(INCREMENT, self.increment);
        GLOBAL.write(CONTROL, self.control);
    }

    pub fn catch_up(&mut self, clock: &Clock) -> CatchUp {
        if self.lag != 0 {
            self.read_settings();
        }
        if self.lag == 0 {
            return CatchUp::Done;
        }
        let (period, due) = (u64::from(self.increment), read_64(COMPARATOR));
        if !Control::INTERRUPT.is_set(self.control) {
            // Nothing says that the guest will ever clear the flag, so it is set just once.
            self.lag = period;
        } else {
            // A tick that is raised just before the timer's own would merge with it.
            let clearance = handling_time(clock) >> prescale(self.control).ilog2();
            let left = due.saturating_sub(read_64(COUNTER));
            if GLOBAL.read(EVENT) != 0 || left < clearance.min(self.increment / 4).into() {
                return CatchUp::Waiting;
            }
        }
        // No write can set the flag. The last event recurs if the comparator steps back to it.
        GLOBAL.write(CONTROL, Control::COMPARE::CLEAR.modify(self.control));
        write_64(COMPARATOR, due.saturating_sub(period));
        GLOBAL.write(CONTROL, self.control);
        self.lag = self.lag.saturating_sub(period);
        CatchUp::Advanced
    }
}
