//! The STM32L475: its memory map, its devices, and the checked calls that drive DMA and flash.
#![no_std]

pub mod clocks;
#[cfg(target_os = "none")]
pub mod console;
#[cfg(target_os = "none")]
mod developer_log;
pub mod devices;
pub mod dma;
pub mod flash;
pub mod rcc;
pub mod stores;
#[cfg(target_os = "none")]
pub mod system;

use ravelin_kage_abi::Span;
use ravelin_kage_trusted::mpu;

/// The board's name in signed images.
pub const NAME: &str = "stm32l475";
/// The processor's clock as the loader sets it, in hertz.
pub const CLOCK: u32 = 80_000_000;

/// The loader, which verifies the image. Write-protect it on a product.
pub const LOADER: Span = Span::new(0x0800_0000, 64 << 10);
/// The key that the loader trusts, in its last bytes.
pub const LOADER_KEY: u32 = LOADER.end - 32;
/// The flash that a program can be granted. It is in the bank that holds no running code.
pub const FLASH_DATA: Span = Span {
    start: LOADER.end,
    end: MANIFEST.start,
};
/// The signed image's manifest, in the last page of the first bank.
pub const MANIFEST: Span = Span::new(0x0807_f800, FLASH_PAGE);
/// The trusted kernel, which starts the signed part and the second bank.
pub const KERNEL: Span = Span::new(MANIFEST.end, 36 << 10);
/// The program: its description, code, constants and initial data.
pub const PROGRAM: Span = Span {
    start: KERNEL.end,
    end: 0x0810_0000,
};
/// The unit in which flash is erased.
pub const FLASH_PAGE: u32 = 2 << 10;
/// SRAM1, which holds the program's stacks, data and heap.
pub const RAM: Span = Span::new(0x2000_0000, 96 << 10);
/// The stacks' share of [`RAM`] is a multiple of this.
pub const STACKS_STEP: u32 = mpu::stacks_step(RAM);
/// SRAM2, which only trusted code writes. It has no bit-band alias.
pub const PROTECTED_RAM: Span = Span::new(0x1000_0000, 32 << 10);

/// The bytes that start a line of the loader's and of the kernel's `defmt` log on the console.
pub const LOG_MARKS: [u8; 2] = [0x1d, 0x1e];
