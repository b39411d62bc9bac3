//! The Zynq as the kernel's platform.

use aarch32_cpu::asm::isb;
use aarch32_cpu::register::Actlr;
use ravelin_hal::uart::{Cadence, Transmit};
use ravelin_hal::{Mmio, Register, register_bitfields};
use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Console, Device, Exposure, Layout, Platform};

use crate::clock::{ALARM_INTERRUPT, Clock};
use crate::guest_timers::{self, Timers};
use crate::machine::{Machine, SECURE, SLICES};
use crate::{devices, l1_cache, l2_cache, trustzone};

static LAYOUT: Layout = Layout {
    secure: SECURE,
    ram: Machine::Zynq.ram(),
    slices: 0xfffc_0000,
    devices: &[
        0xe000_0000,
        0xe020_0000,
        0xf800_0000,
        0xf890_0000,
        0xf8f0_0000,
    ],
    distributor: 0xf8f0_1000,
    cpu_interface: 0xf8f0_0100,
    alarm: ALARM_INTERRUPT,
    timer_interrupts: guest_timers::INTERRUPTS,
    private_timer_interrupts: guest_timers::PRIVATE_INTERRUPTS,
};

// SAFETY: all three are in mebibytes of `LAYOUT.devices`. A UART cannot reach memory, and the
// snoop control unit's tags are invalidated only while the data cache is off.
const DEVICES: [Mmio; 3] = unsafe {
    [
        Mmio::new(0xe000_0000),
        Mmio::new(0xe000_1000),
        Mmio::new(0xf8f0_0000),
    ]
};
const UART0: Mmio = DEVICES[0];
const UART1: Mmio = DEVICES[1];
const SCU: Mmio = DEVICES[2];
const PSS_RST_CTRL: usize = 0xf800_0200;

register_bitfields![u32,
    ScuControl [ENABLE 0],
    /// The Cortex-A9's ACTLR.
    AuxiliaryControl [SMP 6],
];

const SCU_CONTROL: Register<ScuControl::Register> = Register::at(0x00);
const SCU_INVALIDATE: u32 = 0x0c;
const EVERY_WAY_OF_EVERY_CORE: u32 = 0xffff;
/// Far longer than the console takes to send its FIFO.
const MAX_CONSOLE_POLLS: usize = 10_000_000;

pub struct Zynq {
    clock: Clock,
    console: Cadence<Mmio>,
}

impl Zynq {
    /// With the UART of this number as the console.
    pub fn new(console: u32) -> Self {
        Self {
            clock: Clock::default(),
            console: Cadence(if console == 0 { UART0 } else { UART1 }),
        }
    }
}

impl Console for Zynq {
    fn try_print(&mut self, byte: u8) -> bool {
        self.console.try_put(byte)
    }
}

impl Platform for Zynq {
    type Timers = Timers;

    fn layout(&self) -> &'static Layout {
        &LAYOUT
    }

    fn device_at(&self, address: u32, is_guest: bool) -> Option<Device> {
        devices::at(Machine::Zynq, address, is_guest)
    }

    fn initialise(&mut self) {
        l2_cache::disable();
        trustzone::initialise();
        // SAFETY: the MMU is off, and the slices are on-chip memory that holds no Rust object.
        let slices = unsafe { Mmio::unbounded(LAYOUT.slices as usize) };
        for offset in (0..u32::from(SLICES) << 12).step_by(4) {
            slices.write(offset, 0);
        }

        // SAFETY: the boot loader leaves the data cache off, and the kernel is yet to turn it on.
        unsafe { l1_cache::invalidate() };
        SCU.write(SCU_INVALIDATE, EVERY_WAY_OF_EVERY_CORE);
        SCU_CONTROL.modify(SCU, ScuControl::ENABLE::SET);
        // SAFETY: joining the SCU's coherency only lets shareable memory be cached.
        unsafe { Actlr::write(Actlr(AuxiliaryControl::SMP::SET.value)) };
        isb();
        l2_cache::enable();

        self.stop_timers();
    }

    fn start_clock(&mut self, boot: &Boot) {
        self.clock.start(boot.timer_frequency, boot.emulation);
    }

    fn stop_timers(&mut self) {
        Clock::stop();
        Timers::clear_hardware();
    }

    fn now(&mut self) -> u64 {
        self.clock.now()
    }

    fn set_alarm(&mut self, ticks: u32) {
        self.clock.set_alarm(ticks);
    }

    fn pause_timers(&mut self, timers: &mut Timers) {
        timers.pause(&mut self.clock);
    }

    fn resume_timers(&mut self, timers: &mut Timers) -> Option<u32> {
        timers.resume(&mut self.clock)
    }

    fn poll_timers(&mut self, timers: &mut Timers) -> Option<u32> {
        timers.poll(&self.clock)
    }

    fn save_timers(&mut self, timers: &mut Timers) {
        timers.save(&mut self.clock);
    }

    fn restore_timers(&mut self, timers: &mut Timers) {
        timers.restore();
    }

    fn flush_caches(&mut self) {
        l1_cache::flush();
        l2_cache::flush();
    }

    fn expose(&mut self, old: &Exposure, new: &Exposure) {
        trustzone::expose(old, new);
    }

    fn request_reset(&mut self) {
        (0..MAX_CONSOLE_POLLS).any(|_| self.console.is_idle());
        trustzone::write_unlocked(&[(PSS_RST_CTRL, 1)]);
    }
}
