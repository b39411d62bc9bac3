//! The two machines, their memory map, and the settings that the tool gives the loader.

use ravelin_tz_platform::Range;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The board's name in a signed image.
pub const BOARD: &str = "zynq-7010";
/// The unit in which DDR is secure or not.
pub const SEGMENT_SIZE: u32 = 64 << 20;
/// The segment that is always secure.
pub const SECURE: Range = Range::new(3 * SEGMENT_SIZE, SEGMENT_SIZE);
/// The kernel's code and data.
pub const KERNEL: Range = Range::new(0x0e00_0000, 2 << 20);
/// The loader's, and the record that it hands to the kernel.
pub const LOADER: Range = Range::new(KERNEL.end(), 1 << 20);
/// How many slices of on-chip memory there are.
pub const SLICES: u8 = 64;

/// What the firmware runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Machine {
    /// A Zynq-7000, or QEMU's model of one.
    Zynq,
    /// QEMU's `virt,secure=on` with a Cortex-A15.
    Virt,
}

impl Machine {
    /// The address of segment 0.
    pub const fn ram(self) -> u32 {
        match self {
            Self::Zynq => 0,
            Self::Virt => 0x4000_0000,
        }
    }

    /// Where the signed image must be put before the loader starts.
    pub const fn image(self) -> Range {
        match self {
            Self::Zynq => Range::new(SECURE.start, KERNEL.start - SECURE.start),
            Self::Virt => Range::new(0x0e80_0000, 8 << 20),
        }
    }

    /// The memory that tasks are given.
    pub const fn tasks(self) -> Range {
        let end = match self {
            Self::Zynq => SECURE.end(),
            Self::Virt => self.image().start,
        };
        Range::new(LOADER.end(), end - LOADER.end())
    }
}

/// What stands in for the board, as far as the kernel's clock must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Emulation {
    /// Nothing: it is a real board.
    None,
    /// QEMU, whose timers have rates of their own.
    Qemu,
    /// QEMU with `-icount`.
    QemuWithIcount,
}

/// What the tool writes into the loader, at the symbol `TRUST`.
#[derive(Clone, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Trust {
    /// Older images are refused.
    pub lowest_version: u64,
    /// A [`Machine`].
    pub machine: u32,
    /// The frequency of the private and global timers.
    pub timer_frequency: u32,
    /// The key that must have signed the image.
    pub public_key: [u8; 32],
    /// Decrypts the image, and is the root of each partition's `image_secret`.
    pub encryption_key: [u8; 32],
    /// The root of each partition's `secret`. All zeros means that there is none.
    pub device_secret: [u8; 32],
    /// The number of the console's UART.
    pub console: u32,
    /// An [`Emulation`].
    pub emulation: u32,
}

/// On the console, this byte starts a `defmt` frame of the loader's.
pub const LOADER_FRAME_MARK: u8 = 0x1d;
/// And this one, a frame of the kernel's.
pub const KERNEL_FRAME_MARK: u8 = 0x1e;
