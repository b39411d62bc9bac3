//! One platform for both machines, so that one kernel binary runs on either.

use ravelin_tz_platform::config::Boot;
use ravelin_tz_platform::{Console, Device, Exposure, Layout, Platform};

use crate::guest_timers::Timers;
use crate::machine::Machine;
use crate::virt::{Virt, VirtualTimer};
use crate::zynq::Zynq;

/// The drivers of the machine that the firmware runs on.
pub struct Board(Drivers);

enum Drivers {
    Zynq(Zynq),
    Virt(Virt),
}

/// A guest's timers on either machine.
#[derive(Clone, Default, Hash)]
pub struct GuestTimers {
    zynq: Timers,
    virt: VirtualTimer,
}

impl Board {
    /// With the UART of this number as the console. `virt` has no choice of console.
    pub fn new(machine: Machine, console: u32) -> Self {
        Self(match machine {
            Machine::Zynq => Drivers::Zynq(Zynq::new(console)),
            Machine::Virt => Drivers::Virt(Virt::default()),
        })
    }
}

/// Defines methods that pass their arguments on to the machine's own.
macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline(always)]
        fn $name(&mut self, $($argument: $kind),*) $(-> $result)? {
            match &mut self.0 {
                Drivers::Zynq(zynq) => zynq.$name($($argument),*),
                Drivers::Virt(virt) => virt.$name($($argument),*),
            }
        }
    )*};
}

/// The same, for methods that take a guest's timers.
macro_rules! forward_timers {
    ($(fn $name:ident $(-> $result:ty)?;)*) => {$(
        #[inline(always)]
        fn $name(&mut self, timers: &mut GuestTimers) $(-> $result)? {
            match &mut self.0 {
                Drivers::Zynq(zynq) => zynq.$name(&mut timers.zynq),
                Drivers::Virt(virt) => virt.$name(&mut timers.virt),
            }
        }
    )*};
}

impl Console for Board {
    #[inline(never)]
    fn try_print(&mut self, byte: u8) -> bool {
        match &mut self.0 {
            Drivers::Zynq(zynq) => zynq.try_print(byte),
            Drivers::Virt(virt) => virt.try_print(byte),
        }
    }
}

impl Platform for Board {
    type Timers = GuestTimers;

    fn layout(&self) -> &'static Layout {
        match &self.0 {
            Drivers::Zynq(zynq) => zynq.layout(),
            Drivers::Virt(virt) => virt.layout(),
        }
    }

    fn device_at(&self, address: u32, is_guest: bool) -> Option<Device> {
        match &self.0 {
            Drivers::Zynq(zynq) => zynq.device_at(address, is_guest),
            Drivers::Virt(virt) => virt.device_at(address, is_guest),
        }
    }

    forward! {
        fn initialise();
        fn start_clock(boot: &Boot);
        fn stop_timers();
        fn now() -> u64;
        fn set_alarm(ticks: u32);
        fn flush_caches();
        fn expose(old: &Exposure, new: &Exposure);
        fn request_reset();
    }

    forward_timers! {
        fn pause_timers;
        fn resume_timers -> Option<u32>;
        fn poll_timers -> Option<u32>;
        fn save_timers;
        fn restore_timers;
    }
}
