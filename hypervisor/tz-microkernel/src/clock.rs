//! The time, and the one alarm that the scheduler shares with the running guest's timers.

use ravelin_domain_sched::Timer;
use ravelin_tz_platform::Platform;

pub struct Clock {
    platform: &'static dyn Platform,
    /// The alarm's interrupt.
    pub interrupt: usize,
    pub frequency: u32,
    /// The last reading.
    pub ticks: u64,
    /// When the scheduler wants the alarm to ring.
    deadline: u32,
    /// The time by which the running guest's timers must be tended. It is not a duration, as that
    /// would start again whenever the alarm is set.
    tend_at: u64,
}

impl Clock {
    pub fn new(platform: &'static dyn Platform, frequency: u32) -> Self {
        Self {
            platform,
            interrupt: platform.layout().alarm,
            frequency,
            ticks: 0,
            deadline: 0,
            tend_at: u64::MAX,
        }
    }

    #[inline(never)]
    pub fn ticks_in(&self, microseconds: u32) -> u32 {
        let per_millisecond = self.frequency / 1000;
        let whole = (microseconds / 1000).saturating_mul(per_millisecond);
        whole.saturating_add(microseconds % 1000 * per_millisecond / 1000)
    }

    /// The ticks until the scheduler's deadline, or 0 if it has come.
    #[inline(never)]
    pub fn time_left(&mut self) -> u32 {
        let left = self.deadline.wrapping_sub(self.now());
        left.cast_signed().max(0).cast_unsigned()
    }

    /// Has the running guest's timers tended within `ticks` of the last reading. It is never more
    /// than 1/256 s, because the guest can start its watchdog without the kernel knowing.
    #[inline(always)]
    pub fn tend_within(&mut self, ticks: u32) {
        self.tend_at = self
            .ticks
            .wrapping_add(ticks.min(self.frequency >> 8).into());
    }

    /// No guest is running.
    #[inline(always)]
    pub fn stop_tending(&mut self) {
        self.tend_at = u64::MAX;
    }

    /// Sets the alarm, sooner than asked if the running guest's timers need that. The time has
    /// just been read.
    #[inline(always)]
    pub fn ring_within(&self, ticks: u32) {
        let patience = self.tend_at.saturating_sub(self.ticks);
        self.platform.set_alarm(patience.min(ticks.into()) as u32);
    }
}

impl Timer for Clock {
    #[inline(always)]
    fn now(&mut self) -> u32 {
        self.ticks = self.platform.now();
        self.ticks as u32
    }

    /// The scheduler has just read the time.
    fn set_alarm(&mut self, ticks: u32) {
        self.deadline = (self.ticks as u32).wrapping_add(ticks);
        self.ring_within(ticks);
    }
}
