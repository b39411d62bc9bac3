//! The Zynq's console, timers and caches.

use core::arch::asm;

use ravelin_tz_platform::{Device, Exposure, Layout, Platform, TimerState};

use crate::{Machine, SECURE, SLICES, cache, trustzone};

const fn device(address: usize) -> Device {
    // SAFETY: each use below names a block of registers that `LAYOUT` has mapped.
    unsafe { Device::at(address) }
}

const UART: Device = device(0xe000_1000);
const SCU: Device = device(0xf8f0_0000);
const GUEST_TIMER: Device = device(0xf8f0_0200);
const ALARM: Device = device(0xf8f0_0600);
/// The private watchdog, used as a plain timer.
const CLOCK: Device = device(0xf8f0_0620);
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

/// The private timer and watchdog, and in part the global timer.
mod timer {
    pub const LOAD: usize = 0x00;
    pub const COUNTER: usize = 0x04;
    pub const CONTROL: usize = 0x08;
    pub const STATUS: usize = 0x0c;
    pub const ENABLE: u32 = 1 << 0;
    pub const RELOAD: u32 = 1 << 1;
    pub const INTERRUPT: u32 = 1 << 2;
}

mod global {
    pub const COUNTER: [usize; 2] = [0x00, 0x04];
    pub const COMPARATOR: [usize; 2] = [0x10, 0x14];
    pub const INCREMENT: usize = 0x18;
    pub const AUTO_INCREMENT: u32 = 1 << 3;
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

pub struct Zynq;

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

        GUEST_TIMER.write(timer::CONTROL, 0);
        CLOCK.write(timer::LOAD, u32::MAX);
        CLOCK.write(timer::CONTROL, timer::ENABLE | timer::RELOAD);
    }

    fn try_print(&self, byte: u8) -> bool {
        // The baud rate is the one that the boot loader set.
        if UART.read(uart::CONTROL) & uart::DISABLE_TRANSMIT != 0 {
            UART.write(uart::CONTROL, uart::ENABLE_BOTH);
        }
        let has_room = UART.read(uart::STATUS) & uart::FULL == 0;
        if has_room {
            UART.write(uart::FIFO, byte.into());
        }
        has_room
    }

    fn now(&self) -> u32 {
        !CLOCK.read(timer::COUNTER)
    }

    fn set_alarm(&self, ticks: u32) {
        ALARM.write(timer::CONTROL, 0);
        ALARM.write(timer::STATUS, 1);
        ALARM.write(timer::LOAD, ticks);
        ALARM.write(timer::CONTROL, timer::ENABLE | timer::INTERRUPT);
    }

    fn save_timer(&self) -> TimerState {
        let read = |offsets: [usize; 2]| offsets.map(|offset| GUEST_TIMER.read(offset));
        let control = GUEST_TIMER.read(timer::CONTROL);
        let high_before = GUEST_TIMER.read(global::COUNTER[1]);
        let [low, high] = read(global::COUNTER);
        let low = if high == high_before { low } else { 0 };
        GUEST_TIMER.write(timer::CONTROL, 0);

        let [due_low, due_high] = read(global::COMPARATOR);
        let mut due = u64::from(due_high) << 32 | u64::from(due_low);
        let increment = GUEST_TIMER.read(global::INCREMENT);
        // The event flag cannot be set by a write, so step back to the event and let it recur.
        if GUEST_TIMER.read(timer::STATUS) != 0 && control & global::AUTO_INCREMENT != 0 {
            due = due.saturating_sub(increment.into());
        }
        GUEST_TIMER.write(timer::STATUS, 1);
        [
            low,
            high,
            due as u32,
            (due >> 32) as u32,
            increment,
            control,
        ]
    }

    fn restore_timer(&self, state: &TimerState) {
        let ([low, high], [due_low, due_high]) = (global::COUNTER, global::COMPARATOR);
        let offsets = [
            low,
            high,
            due_low,
            due_high,
            global::INCREMENT,
            timer::CONTROL,
        ];
        for (offset, &value) in offsets.into_iter().zip(state) {
            GUEST_TIMER.write(offset, value);
        }
    }

    fn flush_caches(&self) {
        cache::flush_data();
        operate_on_l2(l2::FLUSH_WAYS);
    }

    fn expose(&self, old: &Exposure, new: &Exposure) {
        trustzone::expose(old, new);
    }

    fn reset(&self) -> ! {
        let is_idle = |_| UART.read(uart::STATUS) & (uart::EMPTY | uart::SENDING) == uart::EMPTY;
        (0..CONSOLE_PATIENCE).any(is_idle);
        trustzone::unlocked(&[(PSS_RST_CTRL, 1)]);
        loop {
            core::hint::spin_loop();
        }
    }
}
