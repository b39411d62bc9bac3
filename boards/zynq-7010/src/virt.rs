//! QEMU's `virt,secure=on`. It models no caches, and which memory is secure is fixed.

use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Device, Exposure, Layout, Platform, TimerState};

use crate::{Machine, SECURE};

const fn device(address: usize) -> Device {
    // SAFETY: each use below names a block of registers that `LAYOUT` has mapped.
    unsafe { Device::at(address) }
}

const UART: Device = device(0x0904_0000);
const UART_FLAGS: usize = 0x18;
const UART_FULL: u32 = 1 << 5;
const GPIO: Device = device(0x090b_0000);
const GPIO_DIRECTION: usize = 0x400;
const RESET_PIN: u32 = 1 << 1;
const TIMER_ENABLE: u32 = 1;

static LAYOUT: Layout = Layout {
    secure: SECURE,
    ram: Machine::Virt.ram(),
    // Ordinary RAM, in the segment that no guest is given.
    slices: Machine::Virt.ram() + SECURE.start,
    devices: &[0x0800_0000, 0x0900_0000],
    distributor: device(0x0800_0000),
    cpu_interface: device(0x0801_0000),
    // The secure physical timer, and the virtual timer.
    alarm: 29,
    timer_interrupts: 1 << 27,
    private_timer_interrupts: 0,
};

/// The counter when the kernel's clock started.
static ORIGIN: AtomicU64 = AtomicU64::new(0);

pub struct Virt;

impl Platform for Virt {
    fn layout(&self) -> &Layout {
        &LAYOUT
    }

    fn initialise(&self) {}

    fn try_print(&self, byte: u8) -> bool {
        let has_room = UART.read(UART_FLAGS) & UART_FULL == 0;
        if has_room {
            UART.write(0, byte.into());
        }
        has_room
    }

    fn start_clock(&self, _: &Boot) {
        ORIGIN.store(self.now(), Relaxed);
    }

    fn stop_timers(&self) {}

    fn now(&self) -> u64 {
        let (low, high): (u32, u32);
        // SAFETY: it reads CNTPCT.
        unsafe { asm!("isb", "mrrc p15, 0, {}, {}, c14", out(reg) low, out(reg) high) };
        (u64::from(high) << 32 | u64::from(low)).wrapping_sub(ORIGIN.load(Relaxed))
    }

    fn set_alarm(&self, ticks: u32) {
        // SAFETY: it sets the secure physical timer, which is the kernel's.
        unsafe {
            asm!("mcr p15, 0, {}, c14, c2, 0", in(reg) ticks);
            asm!("mcr p15, 0, {}, c14, c2, 1", "isb", in(reg) TIMER_ENABLE);
        }
    }

    // The virtual timer's counter never stops, and it has no periodic mode whose ticks could merge.
    fn pause_timers(&self, _: &mut TimerState) {}

    fn resume_timers(&self, _: &mut TimerState) -> Option<u32> {
        Some(u32::MAX)
    }

    fn tend_timers(&self, _: &mut TimerState) -> Option<u32> {
        Some(u32::MAX)
    }

    fn save_timers(&self, state: &mut TimerState) {
        let (low, high, control): (u32, u32, u32);
        // SAFETY: it reads and stops the virtual timer, which the kernel does not use.
        unsafe {
            asm!("mrrc p15, 3, {}, {}, c14", out(reg) low, out(reg) high);
            asm!("mrc p15, 0, {}, c14, c3, 1", out(reg) control);
            asm!("mcr p15, 0, {}, c14, c3, 1", "isb", in(reg) 0);
        }
        (state[0], state[1], state[2]) = (low.into(), high.into(), control.into());
    }

    fn restore_timers(&self, &mut [low, high, control, ..]: &mut TimerState) {
        // SAFETY: it sets the virtual timer, which the kernel does not use.
        unsafe {
            asm!("mcrr p15, 3, {}, {}, c14", in(reg) low as u32, in(reg) high as u32);
            asm!("mcr p15, 0, {}, c14, c3, 1", in(reg) control as u32);
        }
    }

    fn flush_caches(&self) {}

    fn expose(&self, _: &Exposure, _: &Exposure) {}

    fn reset(&self) -> ! {
        GPIO.write(GPIO_DIRECTION, RESET_PIN);
        // The address selects the pins that a write changes.
        GPIO.write((RESET_PIN << 2) as usize, RESET_PIN);
        loop {
            core::hint::spin_loop();
        }
    }
}
