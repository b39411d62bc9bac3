//! What the kernel needs from a board.

use crate::Range;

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
}

/// A guest's timer while another guest has the hardware. All zeros is the state after a reset.
pub type TimerState = [u32; 6];

/// A board. Its alarm is interrupt 29, and its guests' timer interrupt 27.
pub trait Platform: Sync {
    /// Its addresses.
    fn layout(&self) -> &Layout;

    /// Makes everything secure, and readies the caches, the clock and the slices. It is called
    /// once, before the MMU is on.
    fn initialise(&self);

    /// Sends a byte to the console, unless that would mean waiting.
    fn try_print(&self, byte: u8) -> bool;

    /// The time, in ticks that count up and wrap.
    fn now(&self) -> u32;

    /// Raises the alarm once, after `ticks`. An earlier one is cancelled, even if it has rung.
    fn set_alarm(&self, ticks: u32);

    /// Stops the guests' timer, lowers its interrupt and returns its state.
    fn save_timer(&self) -> TimerState;

    /// Lets the guests' timer go on from `state`.
    fn restore_timer(&self, state: &TimerState);

    /// Writes back and empties every data cache.
    fn flush_caches(&self);

    /// Lets the non-secure world reach `new` in place of `old`.
    fn expose(&self, old: &Exposure, new: &Exposure);

    /// Resets the board, once the console has sent everything.
    fn reset(&self) -> !;
}
