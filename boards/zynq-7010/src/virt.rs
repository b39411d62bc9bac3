//! QEMU's `virt,secure=on`. It models no caches, and which memory is secure is fixed.

use core::arch::asm;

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
};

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

    fn now(&self) -> u32 {
        let low;
        // SAFETY: it reads CNTPCT.
        unsafe { asm!("isb", "mrrc p15, 0, {}, {}, c14", out(reg) low, out(reg) _) };
        low
    }

    fn set_alarm(&self, ticks: u32) {
        // SAFETY: it sets the secure physical timer, which is the kernel's.
        unsafe {
            asm!("mcr p15, 0, {}, c14, c2, 0", in(reg) ticks);
            asm!("mcr p15, 0, {}, c14, c2, 1", "isb", in(reg) TIMER_ENABLE);
        }
    }

    fn save_timer(&self) -> TimerState {
        let (left, control);
        // SAFETY: it reads and stops the virtual timer, which the kernel does not use.
        unsafe {
            asm!("mrc p15, 0, {}, c14, c3, 0", out(reg) left);
            asm!("mrc p15, 0, {}, c14, c3, 1", out(reg) control);
            asm!("mcr p15, 0, {}, c14, c3, 1", "isb", in(reg) 0);
        }
        [left, control, 0, 0, 0, 0]
    }

    fn restore_timer(&self, &[left, control, ..]: &TimerState) {
        // SAFETY: it sets the virtual timer, which the kernel does not use.
        unsafe {
            asm!("mcr p15, 0, {}, c14, c3, 0", in(reg) left);
            asm!("mcr p15, 0, {}, c14, c3, 1", in(reg) control);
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
