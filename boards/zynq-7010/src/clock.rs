//! The kernel's clock and alarm, on the three counters of TTC 1. Guests have the Cortex-A9's own
//! timers, so the kernel cannot trust any of those.
//!
//! The counters have 16 bits. The clock is a fine one, whose wraps a coarse one counts. Times are
//! given in ticks of the Cortex-A9's timers, which is the unit that partitions know.

use core::cell::Cell;

use ravelin_tz_platform::Device;

use crate::Emulation;

/// The counters' registers are interleaved, so each counter starts one word after the last.
const fn counter(number: usize) -> Device {
    // SAFETY: TTC 1 lies in a mebibyte that the kernel maps, and no partition is given it.
    unsafe { Device::at(0xf800_2000 + 4 * number) }
}

const ALARM: Device = counter(0);
const FINE: Device = counter(1);
const COARSE: Device = counter(2);
/// The interrupt of the first counter.
pub const ALARM_INTERRUPT: usize = 69;

const PRESCALER: usize = 0x00;
const CONTROL: usize = 0x0c;
const VALUE: usize = 0x18;
const MATCH: usize = 0x30;
/// Reading it lowers the interrupt.
const EVENTS: usize = 0x54;
const INTERRUPT_ON: usize = 0x60;

const NO_WAVEFORM: u32 = 1 << 5;
const STOP: u32 = NO_WAVEFORM | 1 << 0;
const RESTART: u32 = NO_WAVEFORM | 1 << 4;
const MATCHING: u32 = 1 << 3;
const MATCH_EVENT: u32 = 1 << 1;

/// Each counter divides the TTC's clock by 2 to this power.
const ALARM_SHIFT: u32 = 3;
const FINE_SHIFT: u32 = 4;
const COARSE_SHIFT: u32 = 16;
/// The binary places of the factors that convert between counts and ticks.
const PLACES: u32 = 24;

/// QEMU's TTC runs at 133 MHz, and its Cortex-A9's timers at 100. Under `-icount` it hangs at any
/// match or wrap that does not fall on a whole nanosecond. There, an alarm is a multiple of this
/// many counts, and the clock's counters are restarted long before they wrap.
const QEMU_MEGAHERTZ: u32 = 133;
const RESTART_FROM: u32 = 0x4000;
/// About 3 ms, which is also the longest that a guest's watchdog goes unchecked.
const LONGEST_ALARM: u32 = 370 * QEMU_MEGAHERTZ;

struct Clock {
    ticks: Cell<u64>,
    /// What is left over from the last conversion to ticks.
    fraction: Cell<u32>,
    /// The counters, as last read.
    fine: Cell<u32>,
    coarse: Cell<u32>,
    ticks_per_fine_count: Cell<u32>,
    alarm_counts_per_tick: Cell<u32>,
    millisecond: Cell<u32>,
    is_under_icount: Cell<bool>,
}

// SAFETY: only the kernel uses it, on one core and with interrupts masked.
unsafe impl Sync for Clock {}

static CLOCK: Clock = Clock {
    ticks: Cell::new(0),
    fraction: Cell::new(0),
    fine: Cell::new(0),
    coarse: Cell::new(0),
    ticks_per_fine_count: Cell::new(0),
    alarm_counts_per_tick: Cell::new(0),
    millisecond: Cell::new(0),
    is_under_icount: Cell::new(false),
};

/// Hiding the address keeps the compiler from scattering the fields, at two instructions for each.
#[inline(always)]
fn clock() -> &'static Clock {
    core::hint::black_box(&CLOCK)
}

/// Starts the clock at 0. The Cortex-A9's timers run at `frequency`.
pub fn start(frequency: u32, emulation: u32) {
    // SAFETY: it is the system-control register CLK_621_TRUE, which is mapped, and is only read.
    let is_6_2_1 = unsafe { Device::at(0xf800_01c4) }.read(0) & 1 != 0;
    // The timers have half the processor's clock, and the TTC a sixth or a quarter of it.
    let (per_count, per_tick) = match (emulation == Emulation::None as u32, is_6_2_1) {
        (true, true) => const { factors(3, 1) },
        (true, false) => const { factors(2, 1) },
        (false, _) => const { factors(100, QEMU_MEGAHERTZ as u64) },
    };
    CLOCK.ticks_per_fine_count.set(per_count);
    CLOCK.alarm_counts_per_tick.set(per_tick);
    CLOCK.millisecond.set(frequency / 1000);
    let is_under_icount = emulation == Emulation::QemuWithIcount as u32;
    CLOCK.is_under_icount.set(is_under_icount);
    stop();
    let prescaler = |shift: u32| (shift - 1) << 1 | 1;
    ALARM.write(PRESCALER, prescaler(ALARM_SHIFT));
    FINE.write(PRESCALER, prescaler(FINE_SHIFT));
    COARSE.write(PRESCALER, prescaler(COARSE_SHIFT));
    ALARM.write(INTERRUPT_ON, MATCH_EVENT);
    restart_counters();
}

/// The two factors, where `ticks` take as long as `cycles` of the TTC's clock.
const fn factors(ticks: u64, cycles: u64) -> (u32, u32) {
    (
        ((ticks << (PLACES + FINE_SHIFT)) / cycles) as u32,
        ((cycles << (PLACES - ALARM_SHIFT)) / ticks) as u32,
    )
}

pub fn stop() {
    for counter in [ALARM, FINE, COARSE] {
        counter.write(CONTROL, STOP);
    }
}

fn restart_counters() {
    FINE.write(CONTROL, RESTART);
    COARSE.write(CONTROL, RESTART);
    CLOCK.fine.set(0);
    CLOCK.coarse.set(0);
}

/// The ticks in a millisecond.
pub fn millisecond() -> u32 {
    CLOCK.millisecond.get()
}

/// It must be read before the coarse counter wraps, every half a minute. Every alarm does that.
pub fn now() -> u64 {
    let clock = clock();
    let (coarse, fine) = (COARSE.read(VALUE), FINE.read(VALUE));
    let fine_counts = fine.wrapping_sub(clock.fine.get()) & 0xffff;
    let roughly = (coarse.wrapping_sub(clock.coarse.get()) & 0xffff) << (COARSE_SHIFT - FINE_SHIFT);
    let wraps = roughly.wrapping_sub(fine_counts).wrapping_add(0x8000) & !0xffff;
    let counts = wraps | fine_counts;
    // It is negative only if an emulator was held up between the two readings.
    if counts.cast_signed() >= 0 {
        let scaled = u64::from(counts) * u64::from(clock.ticks_per_fine_count.get());
        let scaled = scaled.wrapping_add(clock.fraction.get().into());
        clock.fraction.set(scaled as u32 % (1 << PLACES));
        clock
            .ticks
            .update(|ticks| ticks.wrapping_add(scaled >> PLACES));
        clock.fine.set(fine);
        clock.coarse.set(coarse);
    }
    clock.ticks.get()
}

/// The clock has just been read.
pub fn set_alarm(ticks: u32) {
    let clock = clock();
    let scaled = u64::from(ticks) * u64::from(clock.alarm_counts_per_tick.get());
    let mut counts = ((scaled >> PLACES) as u32).min(LONGEST_ALARM - 1) + 1;
    if clock.is_under_icount.get() {
        counts = ((counts - 1) / QEMU_MEGAHERTZ + 1) * QEMU_MEGAHERTZ;
        if clock.fine.get() >= RESTART_FROM {
            now();
            restart_counters();
        }
    }
    ALARM.write(CONTROL, STOP);
    ALARM.write(MATCH, counts);
    ALARM.read(EVENTS);
    ALARM.write(CONTROL, RESTART | MATCHING);
}
