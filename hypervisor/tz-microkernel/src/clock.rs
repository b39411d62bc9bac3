//! The time, and the one alarm that the scheduler shares with the running guest's timers.

use ravelin_domain_sched::Timer;
use ravelin_tz_platform::Platform;

#[derive(Clone)]
pub struct Clock {
    pub frequency: u32,
    /// The last reading.
    ticks: u64,
    /// When the scheduler wants the alarm to ring.
    deadline: u32,
    /// The time by which the running guest's timers must be polled. It is not a duration, as that
    /// would start again whenever the alarm is set.
    poll_at: Option<u32>,
}

impl Clock {
    pub fn new(frequency: u32) -> Self {
        Self {
            frequency,
            ticks: 0,
            deadline: 0,
            poll_at: None,
        }
    }

    #[inline(never)]
    pub fn ticks_in(&self, microseconds: u32) -> u32 {
        let per_millisecond = self.frequency / 1000;
        let whole = (microseconds / 1000).saturating_mul(per_millisecond);
        whole.saturating_add(microseconds % 1000 * per_millisecond / 1000)
    }

    #[inline(always)]
    pub fn read(&mut self, board: &mut impl Platform) -> u64 {
        self.ticks = board.now();
        self.ticks
    }

    /// The ticks until the scheduler's deadline, or 0 if it has come.
    #[inline(never)]
    pub fn time_left(&mut self, board: &mut impl Platform) -> u32 {
        self.read(board);
        self.until(self.deadline)
    }

    /// The ticks from the last reading until `time`, or 0 if that has passed.
    #[inline(always)]
    fn until(&self, time: u32) -> u32 {
        let left = time.wrapping_sub(self.ticks as u32);
        left.cast_signed().max(0).cast_unsigned()
    }

    /// Has the running guest's timers polled within `ticks` of the last reading. It is never more
    /// than 1/256 s, because the guest can start its watchdog without the kernel knowing.
    #[inline(always)]
    pub fn poll_within(&mut self, ticks: u32) {
        let ticks = ticks.min(self.frequency >> 8);
        self.poll_at = Some((self.ticks as u32).wrapping_add(ticks));
    }

    /// No guest is running.
    #[inline(always)]
    pub fn stop_polling(&mut self) {
        self.poll_at = None;
    }

    /// Sets the alarm, sooner than asked if the running guest's timers need that. The time has
    /// just been read.
    #[inline(always)]
    pub fn ring_within(&self, board: &mut impl Platform, ticks: u32) {
        board.set_alarm(self.poll_at.map_or(ticks, |at| self.until(at).min(ticks)));
    }

    /// The clock as the scheduler uses it.
    #[inline(always)]
    pub fn timer<'a>(&'a mut self, board: &'a mut impl Platform) -> impl Timer {
        SchedulerTimer { clock: self, board }
    }
}

struct SchedulerTimer<'a, P> {
    clock: &'a mut Clock,
    board: &'a mut P,
}

impl<P: Platform> Timer for SchedulerTimer<'_, P> {
    #[inline(always)]
    fn now(&mut self) -> u32 {
        self.clock.read(self.board) as u32
    }

    /// The scheduler has just read the time.
    #[inline(always)]
    fn set_alarm(&mut self, ticks: u32) {
        self.clock.deadline = (self.clock.ticks as u32).wrapping_add(ticks);
        self.clock.ring_within(self.board, ticks);
    }
}

/// The alarm must ring before a guest's watchdog runs out, however often it is set again.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::FakeBoard;

    /// A tick is a microsecond.
    const FREQUENCY: u32 = 1_000_000;
    /// The low half of the time is about to wrap.
    const START: u64 = u32::MAX as u64 - 500;
    const BUDGET: u32 = 50_000;

    /// When the alarm would ring, after the scheduler sets it at each of `times`.
    fn rings<const N: usize>(prepare: impl FnOnce(&mut Clock), times: [u64; N]) -> [u64; N] {
        let (mut clock, mut board) = (Clock::new(FREQUENCY), FakeBoard::default());
        board.time = START;
        clock.read(&mut board);
        prepare(&mut clock);
        times.map(|time| {
            board.time = START + time;
            clock.read(&mut board);
            clock.timer(&mut board).set_alarm(BUDGET);
            board.alarm_at.unwrap() - START
        })
    }

    #[test]
    fn setting_the_alarm_again_does_not_put_a_watchdog_off() {
        let found = rings(|clock| clock.poll_within(2000), [0, 900, 1999, 2100]);
        assert_eq!(found, [2000, 2000, 2000, 2100]);
    }

    #[test]
    fn watchdog_that_starts_unseen_is_found_within_4_ms() {
        let found = rings(|clock| clock.poll_within(u32::MAX), [0, 2900]);
        assert_eq!(found, [3906; 2]);
    }

    #[test]
    fn guest_that_has_stopped_does_not_shorten_the_alarm() {
        let run_and_stop = |clock: &mut Clock| {
            clock.poll_within(2000);
            clock.stop_polling();
        };
        assert_eq!(rings(run_and_stop, [100]), [50_100]);
    }
}
