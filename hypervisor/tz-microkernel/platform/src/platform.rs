//! What the kernel needs from a board.

use crate::Range;
use crate::config::Boot;

/// A block of device registers.
#[derive(Clone, Copy)]
pub struct Device(usize);

impl Device {
    /// The registers at `address`.
    ///
    /// # Safety
    /// Every offset that is used must be a mapped register, and no write may undo Rust's guarantees.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    /// Reads a register.
    #[inline(always)]
    pub fn read(self, offset: usize) -> u32 {
        // SAFETY: promised to `at`.
        unsafe { (self.0.wrapping_add(offset) as *const u32).read_volatile() }
    }

    /// Writes a register.
    #[inline(always)]
    pub fn write(self, offset: usize, value: u32) {
        // SAFETY: promised to `at`.
        unsafe { (self.0.wrapping_add(offset) as *mut u32).write_volatile(value) }
    }

    /// Reads one byte of a register.
    #[inline(always)]
    pub fn read_byte(self, offset: usize) -> u8 {
        // SAFETY: promised to `at`.
        unsafe { (self.0.wrapping_add(offset) as *const u8).read_volatile() }
    }

    /// Writes one byte of a register.
    #[inline(always)]
    pub fn write_byte(self, offset: usize, value: u8) {
        // SAFETY: promised to `at`.
        unsafe { (self.0.wrapping_add(offset) as *mut u8).write_volatile(value) }
    }
}

/// A board's addresses.
pub struct Layout {
    /// The memory of the kernel, the image and the tasks: whole mebibytes, above the first 32 and
    /// below 1 GiB.
    pub secure: Range,
    /// The start of the gibibyte that holds the guests.
    pub ram: u32,
    /// The first of up to 64 slices.
    pub slices: u32,
    /// An address in each mebibyte of registers that the kernel or the platform uses.
    pub devices: &'static [u32],
    /// The interrupt controller's distributor.
    pub distributor: Device,
    /// Its CPU interface.
    pub cpu_interface: Device,
    /// The alarm's interrupt.
    pub alarm: usize,
    /// A bit for each interrupt of the guests' timers. All are from 16 to 31.
    pub timer_interrupts: u32,
    /// Those of them that belong to [`Exposure::private_timer`].
    pub private_timer_interrupts: u32,
}

/// All that the non-secure world may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// What a board remembers of a guest's timers. All zeros is the state after a reset.
pub type TimerState = [u64; 15];

/// A board.
pub trait Platform: Sync {
    /// Its addresses.
    fn layout(&self) -> &Layout;

    /// Makes everything secure, and readies the caches and the slices. It is called once,
    /// before the MMU is on.
    fn initialise(&self);

    /// Sends a byte to the console, unless that would mean waiting.
    fn try_print(&self, byte: u8) -> bool;

    /// Starts the time from 0. It is called once, just before the first alarm is set.
    fn start_clock(&self, boot: &Boot);

    /// Stops every timer for good, so that none cuts the kernel's last words short.
    fn stop_timers(&self);

    /// The time, in ticks of the guests' timers.
    fn now(&self) -> u64;

    /// Raises the alarm once, after `ticks` or as late as the hardware can. An earlier one is
    /// cancelled, even if it has rung.
    fn set_alarm(&self, ticks: u32);

    /// The resident guest has stopped running.
    fn pause_timers(&self, state: &mut TimerState);

    /// It is about to run. The result is that of [`tend_timers`](Self::tend_timers).
    fn resume_timers(&self, state: &mut TimerState) -> Option<u32>;

    /// Makes up some of the ticks that the running guest has missed. Returns the ticks within
    /// which it must be called again, or `None` if the guest's watchdog has run out.
    fn tend_timers(&self, state: &mut TimerState) -> Option<u32>;

    /// Takes a paused guest's timers out of the hardware, and lowers their interrupts.
    fn save_timers(&self, state: &mut TimerState);

    /// Puts a guest's timers back, still paused.
    fn restore_timers(&self, state: &mut TimerState);

    /// Writes back and empties every data cache.
    fn flush_caches(&self);

    /// Lets the non-secure world reach `new` in place of `old`.
    fn expose(&self, old: &Exposure, new: &Exposure);

    /// Resets the board, once the console has sent everything.
    fn reset(&self) -> !;
}
