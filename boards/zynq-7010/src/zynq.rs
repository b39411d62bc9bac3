//! The Zynq's console, timers and caches.

use core::arch::asm;

use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Device, Exposure, Layout, Platform, TimerState};

use crate::guest_timers::{self, Timers};
use crate::{Machine, SECURE, SLICES, cache, clock, trustzone};

const fn device(address: usize) -> Device {
    // SAFETY: each use below names a block of registers that `LAYOUT` has mapped.
    unsafe { Device::at(address) }
}

const SCU: Device = device(0xf8f0_0000);
const L2: Device = device(0xf8f0_2000);
const PSS_RST_CTRL: usize = 0xf800_0200;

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
    distributor: device(0xf8f0_1000),
    cpu_interface: device(0xf8f0_0100),
    alarm: clock::ALARM_INTERRUPT,
    timer_interrupts: guest_timers::INTERRUPTS,
    private_timer_interrupts: guest_timers::PRIVATE_INTERRUPTS,
};

mod uart {
    pub const CONTROL: usize = 0x00;
    pub const STATUS: usize = 0x2c;
    pub const FIFO: usize = 0x30;
    pub const ENABLE_BOTH: u32 = 1 << 2 | 1 << 4;
    pub const DISABLE_TRANSMIT: u32 = 1 << 5;
    pub const EMPTY: u32 = 1 << 3;
    pub const FULL: u32 = 1 << 4;
    pub const SENDING: u32 = 1 << 11;
}

mod l2 {
    pub const CONTROL: usize = 0x100;
    pub const AUXILIARY: usize = 0x104;
    pub const TAG_LATENCY: (usize, u32) = (0x108, 0x111);
    pub const DATA_LATENCY: (usize, u32) = (0x10c, 0x121);
    pub const SYNC: usize = 0x730;
    pub const DISCARD_WAYS: usize = 0x77c;
    pub const CLEAN_WAYS: usize = 0x7bc;
    pub const FLUSH_WAYS: usize = 0x7fc;
    pub const ALL_WAYS: u32 = 0xff;
    /// Uncached accesses bypass the cache, and both kinds of prefetch are on.
    pub const WANTED: u32 = 1 << 22 | 0b11 << 28;
    /// Guests could lock lines in, and handle the cache's interrupt.
    pub const UNWANTED: u32 = 0b11 << 26;
}

const SCU_INVALIDATE: usize = 0x0c;
const ACTLR_SMP: u32 = 1 << 6;
/// Far longer than the console takes to send its FIFO.
const CONSOLE_PATIENCE: usize = 10_000_000;

pub struct Zynq {
    console: Device,
}

pub static WITH_UART0: Zynq = Zynq {
    console: device(0xe000_0000),
};
pub static WITH_UART1: Zynq = Zynq {
    console: device(0xe000_1000),
};

#[inline(never)]
fn operate_on_l2(register: usize) {
    let wait_for = |register| while L2.read(register) & l2::ALL_WAYS != 0 {};
    // A guest may have started any of these, and starting a second is an error.
    for operation in [l2::DISCARD_WAYS, l2::CLEAN_WAYS, l2::FLUSH_WAYS] {
        wait_for(operation);
    }
    L2.write(register, l2::ALL_WAYS);
    wait_for(register);
    L2.write(l2::SYNC, 0);
}

impl Platform for Zynq {
    fn layout(&self) -> &Layout {
        &LAYOUT
    }

    fn initialise(&self) {
        if L2.read(l2::CONTROL) != 0 {
            operate_on_l2(l2::FLUSH_WAYS);
            L2.write(l2::CONTROL, 0);
        }
        trustzone::initialise();
        let slices = device(LAYOUT.slices as usize);
        (0..usize::from(SLICES) << 12)
            .step_by(4)
            .for_each(|offset| slices.write(offset, 0));

        // SAFETY: the data cache is off until the kernel turns it on, and joining the SCU's
        // coherency only lets shareable memory be cached.
        unsafe {
            cache::discard_data();
            SCU.write(SCU_INVALIDATE, 0xffff);
            SCU.write(0, SCU.read(0) | 1);
            asm!("mcr p15, 0, {}, c1, c0, 1", "isb", in(reg) ACTLR_SMP, options(nostack));
        }
        L2.write(l2::TAG_LATENCY.0, l2::TAG_LATENCY.1);
        L2.write(l2::DATA_LATENCY.0, l2::DATA_LATENCY.1);
        L2.write(
            l2::AUXILIARY,
            L2.read(l2::AUXILIARY) & !l2::UNWANTED | l2::WANTED,
        );
        operate_on_l2(l2::DISCARD_WAYS);
        L2.write(l2::CONTROL, 1);

        self.stop_timers();
    }

    fn try_print(&self, byte: u8) -> bool {
        // The baud rate is the one that the boot loader set.
        if self.console.read(uart::CONTROL) & uart::DISABLE_TRANSMIT != 0 {
            self.console.write(uart::CONTROL, uart::ENABLE_BOTH);
        }
        let has_room = self.console.read(uart::STATUS) & uart::FULL == 0;
        if has_room {
            self.console.write(uart::FIFO, byte.into());
        }
        has_room
    }

    fn start_clock(&self, boot: &Boot) {
        clock::start(boot.timer_frequency, boot.emulation);
    }

    fn stop_timers(&self) {
        clock::stop();
        Timers::clear_hardware();
    }

    fn now(&self) -> u64 {
        clock::now()
    }

    fn set_alarm(&self, ticks: u32) {
        clock::set_alarm(ticks);
    }

    fn pause_timers(&self, state: &mut TimerState) {
        Timers::of(state).pause();
    }

    fn resume_timers(&self, state: &mut TimerState) -> Option<u32> {
        Timers::of(state).resume()
    }

    fn tend_timers(&self, state: &mut TimerState) -> Option<u32> {
        Timers::of(state).tend()
    }

    fn save_timers(&self, state: &mut TimerState) {
        Timers::of(state).save();
    }

    fn restore_timers(&self, state: &mut TimerState) {
        Timers::of(state).restore();
    }

    fn flush_caches(&self) {
        cache::flush_data();
        operate_on_l2(l2::FLUSH_WAYS);
    }

    fn expose(&self, old: &Exposure, new: &Exposure) {
        trustzone::expose(old, new);
    }

    fn reset(&self) -> ! {
        let is_idle =
            |_| self.console.read(uart::STATUS) & (uart::EMPTY | uart::SENDING) == uart::EMPTY;
        (0..CONSOLE_PATIENCE).any(is_idle);
        trustzone::unlocked(&[(PSS_RST_CTRL, 1)]);
        loop {
            core::hint::spin_loop();
        }
    }
}
