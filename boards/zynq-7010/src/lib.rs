//! The Zynq-7010's memory map and devices, and its side of the microkernel.
//!
//! The same kernel binary also runs on QEMU's `virt` machine, which enforces secure memory where
//! QEMU's Zynq does not. That is why the secure segment is the fourth: `virt` has its secure RAM
//! there.

#![no_std]

#[cfg(target_os = "none")]
mod board;
#[cfg(target_os = "none")]
mod clock;
#[cfg(any(test, target_os = "none"))]
mod debug;
#[cfg(target_os = "none")]
pub mod developer_log;
pub mod devices;
#[cfg(target_os = "none")]
mod guest_timers;
#[cfg(target_os = "none")]
mod l1_cache;
#[cfg(target_os = "none")]
mod l2_cache;
mod machine;
#[cfg(target_os = "none")]
mod trustzone;
#[cfg(target_os = "none")]
mod virt;
#[cfg(target_os = "none")]
mod zynq;

#[cfg(target_os = "none")]
pub use board::Board;
pub use machine::{
    BOARD, Emulation, KERNEL, KERNEL_FRAME_MARK, LOADER, LOADER_FRAME_MARK, Machine, SECURE,
    SEGMENT_SIZE, SLICES, Trust,
};
