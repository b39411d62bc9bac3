//! What the build tells the kernel about the program. It is part of the signed image.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The most interrupt lines that a board can have.
pub const INTERRUPTS: usize = 82;
/// Peripherals are granted in blocks of this size.
pub const PERIPHERAL_SIZE: u32 = 1 << 10;
/// One MPU region covers a window of eight peripherals.
pub const WINDOW_SIZE: u32 = 8 * PERIPHERAL_SIZE;

/// A range of addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Span {
    /// The first address.
    pub start: u32,
    /// The address after the last.
    pub end: u32,
}

impl Span {
    /// `size` bytes from `start`.
    pub const fn new(start: u32, size: u32) -> Self {
        Self {
            start,
            end: start + size,
        }
    }

    /// Its size in bytes.
    pub const fn size(self) -> u32 {
        self.end - self.start
    }

    /// Whether some address lies in both.
    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// Whether it holds all `size` bytes at `address`.
    pub fn holds(self, address: u32, size: u32) -> bool {
        (self.start..=self.end).contains(&address) && size <= self.end - address
    }
}

/// Granted peripherals that share an MPU region.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Window {
    /// A multiple of [`WINDOW_SIZE`].
    pub base: u32,
    /// One bit for each peripheral in it.
    pub granted: u32,
}

/// A function's entry in the table that reports use.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Symbol {
    /// Where it starts.
    pub address: u32,
    /// Where its name is, counted from the start of the table. A zero byte ends the name.
    pub name: u32,
}

/// The program's layout and policy. It is linked with the kernel that reads it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Program {
    /// Each interrupt's handler, or zero. The dispatcher relies on this being first.
    pub handlers: [u32; INTERRUPTS],
    /// The function that prepares the untrusted kernel and calls `main`.
    pub entry: u32,
    /// `vApplicationStackOverflowHook`, or zero.
    pub overflow_hook: u32,
    /// All that may be executed, the kernel included.
    pub code: Span,
    /// The whole image in flash.
    pub image: Span,
    /// The symbols, sorted by address. Their names follow.
    pub symbols: Span,
    /// The addresses of the functions at which a task may be created once the scheduler runs.
    pub task_functions: Span,
    /// The board's RAM for untrusted code: stacks first, then data and heap.
    pub ram: Span,
    /// The part of [`Self::ram`] for data and heap. The stacks lie below it.
    pub data: Span,
    /// The size of the stack on which `main` runs.
    pub main_stack: u32,
    /// The size of the stack that interrupt handlers share.
    pub handler_stack: u32,
    /// Nonzero if every stack may be written from anywhere.
    pub shared_stacks: u32,
    /// Nonzero if a violation resets the device instead of halting it.
    pub reset_on_violation: u32,
    /// The peripherals that hardened code may write.
    pub windows: [Window; 16],
    /// The flash that the program may erase and write.
    pub flash_data: Span,
    /// The bits to set in each of the board's clock enable registers. A DMA controller is granted
    /// if its clock is.
    pub clocks: [u32; 8],
    /// A bit for each of the board's devices whose stores the kernel checks and performs.
    pub checked: u32,
    /// The external oscillator's frequency in hertz, or zero if there is none.
    pub hse: u32,
}

impl Program {
    /// The window that grants all `size` bytes at `address`, which lie in one peripheral.
    pub fn window(&self, address: u32, size: u32) -> Option<&Window> {
        let bit = 1 << (address % WINDOW_SIZE / PERIPHERAL_SIZE);
        let base = address - address % WINDOW_SIZE;
        let in_one = size <= PERIPHERAL_SIZE - address % PERIPHERAL_SIZE;
        (self.windows.iter())
            .find(|window| in_one && window.base == base && window.granted & bit != 0)
    }

    /// Whether every task may write these bytes, so that the kernel or a device may do it for one.
    pub fn may_write(&self, address: u32, size: u32) -> bool {
        self.data.holds(address, size) || self.window(address, size).is_some()
    }

    /// Whether these bytes lie wholly in the program's RAM, its image or its granted flash.
    pub fn owns(&self, address: u32, size: u32) -> bool {
        [self.ram, self.image, self.flash_data]
            .iter()
            .any(|span| span.holds(address, size))
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn writes_are_allowed_only_wholly_inside_data_or_one_granted_peripheral() {
        let mut program = Program::new_zeroed();
        program.data = Span::new(0x2000_8000, 0x1_0000);
        program.windows[0] = Window {
            base: 0x4001_2000,
            granted: 1 << 6,
        };
        assert!(program.may_write(0x2000_8000, 0x1_0000));
        assert!(program.may_write(0x4001_3828, 4));
        for (address, size) in [
            (0x2000_7fff, 2),
            (0x2001_7fff, 2),
            (0x2000_8000, u32::MAX),
            (0x4001_3bfe, 4),
            (0x4001_3400, 4),
            (0x2210_0000, 4),
            (0, 4),
        ] {
            assert!(!program.may_write(address, size), "{address:#x}");
        }
    }
}
