//! The tick's timer, SysTick.

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m::peripheral::{SCB, SYST};
use cortex_m::register::basepri;

use super::system;

/// The most cycles that it can count.
const LONGEST: u32 = 1 << 24;
/// Fewer cycles than this before a tick are too few to set the timer in.
const MARGIN: u32 = 200;

/// Starts a tick every `period` cycles, if SysTick can count that and leave time for tasks.
pub fn start(period: u32) -> Option<()> {
    let period = Some(period).filter(|period| (500..=LONGEST).contains(period))?;
    let mut timer = system::core().SYST;
    timer.disable_counter();
    // QEMU selects its clock only when this bit changes, whatever it reads as after a reset.
    timer.set_clock_source(SystClkSource::External);
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(period - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    Some(())
}

/// The cycles from one tick to the next.
pub fn period() -> u32 {
    SYST::get_reload() + 1
}

/// Stops the tick, and forgets one that is pending.
pub fn stop() {
    system::core().SYST.disable_counter();
    SCB::clear_pendst();
    system::synchronise();
}

/// Makes the next tick come after `cycles`, and the later ones every `period`.
#[inline(always)]
fn retime(cycles: u32, period: u32) {
    let mut timer = system::core().SYST;
    timer.set_reload(cycles - 1);
    timer.clear_current();
    while SYST::get_current() == 0 {}
    timer.set_reload(period - 1);
}

/// Sleeps until the last of `ticks` more ticks, or until an interrupt is pending. Returns how many
/// ticks passed without an exception, which is fewer than `ticks`. Call it with PRIMASK set, once
/// the tick runs.
pub fn sleep(ticks: u32) -> u32 {
    let period = period();
    let Some(skipped) = ticks.min(LONGEST / period).checked_sub(1) else {
        return 0;
    };
    let left = SYST::get_current();
    if left < MARGIN || SCB::is_pendst_pending() {
        return 0;
    }
    retime(left + skipped * period, period);
    wait_for_interrupt();
    loop {
        let left = SYST::get_current();
        if SCB::is_pendst_pending() {
            return skipped;
        }
        if left % period >= MARGIN {
            retime(left % period, period);
            return skipped.saturating_sub(left / period);
        }
    }
}

/// An interrupt ends `wfi` in spite of PRIMASK, but not in spite of BASEPRI.
fn wait_for_interrupt() {
    let mask = basepri::read();
    // SAFETY: PRIMASK is set, so no handler runs before the caller's mask is back.
    unsafe { basepri::write(0) };
    system::synchronise();
    cortex_m::asm::wfi();
    // SAFETY: this is the value that it had.
    unsafe { basepri::write(mask) };
}
