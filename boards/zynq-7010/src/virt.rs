//! QEMU's `virt,secure=on`. It models no caches, and which memory is secure is fixed.

use aarch32_cpu::asm::isb;
use aarch32_cpu::register::{CntPct, CntpCtl, CntpTval, CntvCtl, CntvCval};
use ravelin_hal::Mmio;
use ravelin_hal::uart::{Pl011, Transmit};
use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Console, Device, Exposure, Layout, Platform};

use crate::devices;
use crate::machine::{Machine, SECURE};

// SAFETY: the secure PL011 is in a mebibyte of `LAYOUT.devices`, and cannot reach memory.
const UART: Mmio = unsafe { Mmio::new(0x0904_0000) };
// SAFETY: the secure PL061 is in a mebibyte of `LAYOUT.devices`, and cannot reach memory.
const GPIO: Mmio = unsafe { Mmio::new(0x090b_0000) };
const GPIO_DIRECTION: u32 = 0x400;
const RESET_PIN: u32 = 1 << 1;

static LAYOUT: Layout = Layout {
    secure: SECURE,
    ram: Machine::Virt.ram(),
    // Ordinary RAM, in the segment that no guest is given.
    slices: Machine::Virt.ram() + SECURE.start,
    devices: &[0x0800_0000, 0x0900_0000],
    distributor: 0x0800_0000,
    cpu_interface: 0x0801_0000,
    // The secure physical timer, and the virtual timer.
    alarm: 29,
    timer_interrupts: 1 << 27,
    private_timer_interrupts: 0,
};

#[derive(Default)]
pub struct Virt {
    /// The counter when the kernel's clock started.
    origin: u64,
}

/// A guest's virtual timer.
#[derive(Clone, Default, Hash)]
pub struct VirtualTimer {
    compare_value: u64,
    control: u32,
}

impl Console for Virt {
    fn try_print(&mut self, byte: u8) -> bool {
        Pl011(UART).try_put(byte)
    }
}

impl Platform for Virt {
    type Timers = VirtualTimer;

    fn layout(&self) -> &'static Layout {
        &LAYOUT
    }

    fn device_at(&self, address: u32, is_guest: bool) -> Option<Device> {
        devices::at(Machine::Virt, address, is_guest)
    }

    fn initialise(&mut self) {}

    fn start_clock(&mut self, _: &Boot) {
        self.origin = self.now();
    }

    fn stop_timers(&mut self) {}

    fn now(&mut self) -> u64 {
        isb();
        CntPct::read().0.wrapping_sub(self.origin)
    }

    fn set_alarm(&mut self, ticks: u32) {
        CntpTval::write(CntpTval(ticks));
        CntpCtl::write(CntpCtl::new_with_raw_value(0).with_enable(true));
        isb();
    }

    // The virtual timer's counter never stops, and it has no periodic mode whose ticks could merge.
    fn pause_timers(&mut self, _: &mut VirtualTimer) {}

    fn resume_timers(&mut self, _: &mut VirtualTimer) -> Option<u32> {
        Some(u32::MAX)
    }

    fn poll_timers(&mut self, _: &mut VirtualTimer) -> Option<u32> {
        Some(u32::MAX)
    }

    fn save_timers(&mut self, timer: &mut VirtualTimer) {
        timer.compare_value = CntvCval::read().0;
        timer.control = CntvCtl::read().raw_value();
        CntvCtl::write(CntvCtl::new_with_raw_value(0));
        isb();
    }

    fn restore_timers(&mut self, timer: &mut VirtualTimer) {
        CntvCval::write(CntvCval(timer.compare_value));
        CntvCtl::write(CntvCtl::new_with_raw_value(timer.control));
    }

    fn flush_caches(&mut self) {}

    fn expose(&mut self, _: &Exposure, _: &Exposure) {}

    fn request_reset(&mut self) {
        GPIO.write(GPIO_DIRECTION, RESET_PIN);
        // The address selects the pins that a write changes.
        GPIO.write(RESET_PIN << 2, RESET_PIN);
    }
}
