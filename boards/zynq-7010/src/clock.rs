//! The kernel's clock and alarm, on the three counters of TTC 1. Guests have the Cortex-A9's own
//! timers, so the kernel cannot trust any of those.
//!
//! The counters have 16 bits. The clock is a fine one, whose wraps a coarse one counts. Times are
//! given in ticks of the Cortex-A9's timers, which is the unit that partitions know.

use ravelin_hal::{Mmio, Register, UnboundedMmio, register_bitfields};

use crate::machine::Emulation;

/// The counters' registers are interleaved, so each counter starts one word after the last.
const fn counter(number: usize) -> UnboundedMmio {
    // SAFETY: TTC 1 lies in a mebibyte that the kernel maps as device memory, the offsets below are
    // its registers, and it cannot reach memory.
    unsafe { Mmio::unbounded(0xf800_2000 + 4 * number) }
}

const ALARM: UnboundedMmio = counter(0);
const FINE: UnboundedMmio = counter(1);
const COARSE: UnboundedMmio = counter(2);
/// The interrupt of the first counter.
pub const ALARM_INTERRUPT: usize = 69;

register_bitfields![u32,
    Prescaler [
        ENABLE OFFSET(0) NUMBITS(1) [],
        /// Divides by 2 to the power of one more than this.
        EXPONENT OFFSET(1) NUMBITS(4) [],
    ],
    Control [STOP 0, MATCH 3, RESTART 4, NO_WAVEFORM 5],
    Events [MATCH 1],
    ClockRatio [IS_6_2_1 0],
];

const PRESCALER: Register<Prescaler::Register> = Register::at(0x00);
const CONTROL: Register<Control::Register> = Register::at(0x0c);
const VALUE: u32 = 0x18;
const MATCH: u32 = 0x30;
/// Reading it lowers the interrupt.
const EVENTS: Register<Events::Register> = Register::at(0x54);
const INTERRUPT_ENABLE: Register<Events::Register> = Register::at(0x60);
/// Among the system-control registers.
const CLK_621_TRUE: Register<ClockRatio::Register> = Register::at(0x1c4);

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

#[derive(Default)]
pub struct Clock {
    ticks: u64,
    /// What is left over from the last conversion to ticks.
    fraction: u32,
    /// The counters, as last read.
    fine: u32,
    coarse: u32,
    ticks_per_fine_count: u32,
    alarm_counts_per_tick: u32,
    millisecond: u32,
    is_under_icount: bool,
}

/// The two factors, where `ticks` take as long as `cycles` of the TTC's clock.
const fn factors(ticks: u64, cycles: u64) -> (u32, u32) {
    (
        ((ticks << (PLACES + FINE_SHIFT)) / cycles) as u32,
        ((cycles << (PLACES - ALARM_SHIFT)) / ticks) as u32,
    )
}

impl Clock {
    /// Starts the clock at 0. The Cortex-A9's timers run at `frequency`.
    pub fn start(&mut self, frequency: u32, emulation: u32) {
        // SAFETY: the system-control registers are mapped as device memory, and one is only read.
        let slcr = unsafe { Mmio::new(0xf800_0000) };
        let is_6_2_1 = CLK_621_TRUE.read(slcr).is_set(ClockRatio::IS_6_2_1);
        // The timers have half the processor's clock, and the TTC a sixth or a quarter of it.
        (self.ticks_per_fine_count, self.alarm_counts_per_tick) =
            match (emulation == Emulation::None as u32, is_6_2_1) {
                (true, true) => const { factors(3, 1) },
                (true, false) => const { factors(2, 1) },
                (false, _) => const { factors(100, QEMU_MEGAHERTZ as u64) },
            };
        self.millisecond = frequency / 1000;
        self.is_under_icount = emulation == Emulation::QemuWithIcount as u32;
        Self::stop();
        let divide = |shift: u32| Prescaler::ENABLE::SET + Prescaler::EXPONENT.val(shift - 1);
        PRESCALER.write(ALARM, divide(ALARM_SHIFT));
        PRESCALER.write(FINE, divide(FINE_SHIFT));
        PRESCALER.write(COARSE, divide(COARSE_SHIFT));
        INTERRUPT_ENABLE.write(ALARM, Events::MATCH::SET);
        self.restart_counters();
    }

    pub fn stop() {
        for counter in [ALARM, FINE, COARSE] {
            CONTROL.write(counter, Control::NO_WAVEFORM::SET + Control::STOP::SET);
        }
    }

    fn restart_counters(&mut self) {
        let restart = Control::NO_WAVEFORM::SET + Control::RESTART::SET;
        CONTROL.write(FINE, restart);
        CONTROL.write(COARSE, restart);
        (self.fine, self.coarse) = (0, 0);
    }

    /// The ticks in a millisecond.
    pub fn millisecond(&self) -> u32 {
        self.millisecond
    }

    /// It must be read before the coarse counter wraps, every half a minute. Every alarm does that.
    #[inline(never)]
    pub fn now(&mut self) -> u64 {
        let (coarse, fine) = (COARSE.read(VALUE), FINE.read(VALUE));
        let fine_counts = fine.wrapping_sub(self.fine) & 0xffff;
        let roughly = (coarse.wrapping_sub(self.coarse) & 0xffff) << (COARSE_SHIFT - FINE_SHIFT);
        let wraps = roughly.wrapping_sub(fine_counts).wrapping_add(0x8000) & !0xffff;
        let counts = wraps | fine_counts;
        // It is negative only if an emulator was held up between the two readings.
        if counts.cast_signed() >= 0 {
            let scaled = u64::from(counts) * u64::from(self.ticks_per_fine_count);
            let scaled = scaled.wrapping_add(self.fraction.into());
            self.fraction = scaled as u32 % (1 << PLACES);
            self.ticks = self.ticks.wrapping_add(scaled >> PLACES);
            (self.fine, self.coarse) = (fine, coarse);
        }
        self.ticks
    }

    /// The clock has just been read.
    #[inline(never)]
    pub fn set_alarm(&mut self, ticks: u32) {
        let scaled = u64::from(ticks) * u64::from(self.alarm_counts_per_tick);
        let mut counts = ((scaled >> PLACES) as u32).min(LONGEST_ALARM - 1) + 1;
        if self.is_under_icount {
            counts = ((counts - 1) / QEMU_MEGAHERTZ + 1) * QEMU_MEGAHERTZ;
            if self.fine >= RESTART_FROM {
                self.now();
                self.restart_counters();
            }
        }
        let quiet = Control::NO_WAVEFORM::SET;
        CONTROL.write(ALARM, quiet + Control::STOP::SET);
        ALARM.write(MATCH, counts);
        EVENTS.read(ALARM);
        CONTROL.write(ALARM, quiet + Control::RESTART::SET + Control::MATCH::SET);
    }
}
