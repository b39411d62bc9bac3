//! The alarm must ring before a guest's watchdog runs out, however often it is set again.

#[expect(dead_code)]
#[path = "../src/clock.rs"]
mod clock;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clock::Clock;
use ravelin_domain_sched::Timer;
use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Device, Exposure, Layout, Platform, Range, TimerState};

/// A tick is a microsecond.
const FREQUENCY: u32 = 1_000_000;
/// The low half of the time is about to wrap.
const START: u64 = u32::MAX as u64 - 500;
const BUDGET: u32 = 50_000;

// SAFETY: the clock uses no register.
const UNUSED: Device = unsafe { Device::at(0) };
static LAYOUT: Layout = Layout {
    secure: Range::new(0, 0),
    ram: 0,
    slices: 0,
    devices: &[],
    distributor: UNUSED,
    cpu_interface: UNUSED,
    alarm: 0,
    timer_interrupts: 0,
    private_timer_interrupts: 0,
};

#[derive(Default)]
struct Board {
    elapsed: AtomicU64,
    rings_at: AtomicU64,
}

#[rustfmt::skip]
impl Platform for Board {
    fn layout(&self) -> &Layout { &LAYOUT }
    fn now(&self) -> u64 { START + self.elapsed.load(Relaxed) }
    fn set_alarm(&self, ticks: u32) {
        self.rings_at.store(self.elapsed.load(Relaxed) + u64::from(ticks), Relaxed);
    }
    fn initialise(&self) { unreachable!() }
    fn try_print(&self, _: u8) -> bool { unreachable!() }
    fn start_clock(&self, _: &Boot) { unreachable!() }
    fn stop_timers(&self) { unreachable!() }
    fn pause_timers(&self, _: &mut TimerState) { unreachable!() }
    fn resume_timers(&self, _: &mut TimerState) -> Option<u32> { unreachable!() }
    fn tend_timers(&self, _: &mut TimerState) -> Option<u32> { unreachable!() }
    fn save_timers(&self, _: &mut TimerState) { unreachable!() }
    fn restore_timers(&self, _: &mut TimerState) { unreachable!() }
    fn flush_caches(&self) { unreachable!() }
    fn expose(&self, _: &Exposure, _: &Exposure) { unreachable!() }
    fn reset(&self) -> ! { unreachable!() }
}

/// When the alarm would ring, after the scheduler sets it at each of `times`.
fn rings<const N: usize>(prepare: impl FnOnce(&mut Clock), times: [u64; N]) -> [u64; N] {
    let board: &Board = Box::leak(Box::default());
    let mut clock = Clock::new(board, FREQUENCY);
    clock.now();
    prepare(&mut clock);
    times.map(|time| {
        board.elapsed.store(time, Relaxed);
        clock.now();
        clock.set_alarm(BUDGET);
        board.rings_at.load(Relaxed)
    })
}

#[test]
fn setting_the_alarm_again_does_not_put_a_watchdog_off() {
    let found = rings(|clock| clock.tend_within(2000), [0, 900, 1999, 2100]);
    assert_eq!(found, [2000, 2000, 2000, 2100]);
}

#[test]
fn watchdog_that_starts_unseen_is_found_within_4_ms() {
    let found = rings(|clock| clock.tend_within(u32::MAX), [0, 2900]);
    assert_eq!(found, [3906; 2]);
}

#[test]
fn guest_that_has_stopped_does_not_shorten_the_alarm() {
    let run_and_stop = |clock: &mut Clock| {
        clock.tend_within(2000);
        clock.stop_tending();
    };
    assert_eq!(rings(run_and_stop, [100]), [50_100]);
}
