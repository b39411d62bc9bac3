//! The Zynq-7010's memory map and devices, and its side of the microkernel.
//!
//! The same kernel binary also runs on QEMU's `virt` machine, which enforces secure memory where
//! QEMU's Zynq does not. That is why the secure segment is the fourth: `virt` has its secure RAM
//! there.

#![no_std]

#[cfg(target_os = "none")]
mod cache;
#[cfg(target_os = "none")]
mod clock;
#[cfg(any(test, target_os = "none"))]
mod debug;
pub mod devices;
#[cfg(target_os = "none")]
mod guest_timers;
#[cfg(target_os = "none")]
mod trustzone;
#[cfg(target_os = "none")]
mod virt;
#[cfg(target_os = "none")]
mod zynq;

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

    /// Its drivers, with the UART of this number as the console. `virt` has no choice of console.
    #[cfg(target_os = "none")]
    pub fn platform(self, console: u32) -> &'static dyn ravelin_tz_platform::Platform {
        match self {
            Self::Zynq if console == 0 => &zynq::WITH_UART0,
            Self::Zynq => &zynq::WITH_UART1,
            Self::Virt => &virt::Virt,
        }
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
