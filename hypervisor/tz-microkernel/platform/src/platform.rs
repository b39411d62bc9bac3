//! What the kernel needs from a board.

use core::hash::Hash;

use crate::Range;
use crate::config::Boot;

/// A board's addresses and interrupt numbers.
pub struct Layout {
    /// The memory of the kernel, the image and the tasks: whole mebibytes, above the first 32 and
    /// below 1 GiB.
    pub secure: Range,
    /// The start of the gibibyte that holds the guests.
    pub ram: u32,
    /// The first of up to 64 slices, which are pages of on-chip memory.
    pub slices: u32,
    /// An address in each mebibyte of registers that the kernel or the board uses.
    pub devices: &'static [u32],
    /// The interrupt controller's distributor.
    pub distributor: usize,
    /// Its CPU interface.
    pub cpu_interface: usize,
    /// The alarm's interrupt.
    pub alarm: usize,
    /// A bit for each interrupt of the guests' timers. All are from 16 to 31.
    pub timer_interrupts: u32,
    /// Those of them that belong to [`Exposure::private_timer`].
    pub private_timer_interrupts: u32,
}

/// All that the non-secure world may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exposure {
    /// One guest's memory.
    pub memory: Range,
    /// A bit for each slice.
    pub slices: u64,
    /// A bit for each device's gate, numbered by the board.
    pub gates: u32,
    /// The processor's private timer and watchdog.
    pub private_timer: bool,
}

/// A block of registers, as the report of a refused access describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    /// Its name, which is the one in board.toml if it has one there.
    pub name: &'static str,
    /// The address of its first register.
    pub start: u32,
    /// The key of board.toml that grants it to the partition, if any can.
    pub key: Option<&'static str>,
}

/// A serial console.
pub trait Console {
    /// Sends a byte, unless that would mean waiting.
    fn try_print(&mut self, byte: u8) -> bool;
}

/// A board: its timers, its outer cache and its TrustZone controllers.
pub trait Platform: Console {
    /// One guest's timers. The default is their state after a reset.
    type Timers: Clone + Default + Hash;

    /// Its addresses.
    fn layout(&self) -> &'static Layout;

    /// The device that has a register at this physical address, for a guest or a task.
    fn device_at(&self, address: u32, is_guest: bool) -> Option<Device>;

    /// Makes everything secure, and readies the caches and the slices. It is called once,
    /// before the MMU is on.
    fn initialise(&mut self);

    /// Starts the time from 0. It is called once, just before the first alarm is set.
    fn start_clock(&mut self, boot: &Boot);

    /// Stops every timer for good, so that no watchdog cuts the kernel's final messages short.
    fn stop_timers(&mut self);

    /// The time, in ticks of the guests' timers.
    fn now(&mut self) -> u64;

    /// Raises the alarm once, after `ticks` or as late as the hardware can. An earlier one is
    /// cancelled, even if it has rung. [`now`](Self::now) has just been called.
    fn set_alarm(&mut self, ticks: u32);

    /// The resident guest has stopped running.
    fn pause_timers(&mut self, timers: &mut Self::Timers);

    /// It is about to run. The result is that of [`poll_timers`](Self::poll_timers).
    fn resume_timers(&mut self, timers: &mut Self::Timers) -> Option<u32>;

    /// Raises some of the ticks that the running guest has missed. Returns the ticks within
    /// which it must be called again, or `None` if the guest's watchdog has run out.
    fn poll_timers(&mut self, timers: &mut Self::Timers) -> Option<u32>;

    /// Takes a paused guest's timers out of the hardware, and lowers their interrupts.
    fn save_timers(&mut self, timers: &mut Self::Timers);

    /// Puts a guest's timers back, still paused.
    fn restore_timers(&mut self, timers: &mut Self::Timers);

    /// Writes back and empties every data cache.
    fn flush_caches(&mut self);

    /// Lets the non-secure world reach `new` in place of `old`.
    fn expose(&mut self, old: &Exposure, new: &Exposure);

    /// Starts a reset of the board, once the console has sent everything.
    fn request_reset(&mut self);
}
