//! Reads a device tree that was written for Xen. Dom0 becomes the guest, which keeps the whole
//! board, and each other domain becomes a TEE.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod board;
mod chosen;
mod dom0;
mod measure;
mod memory;
mod passthrough;
mod ranges;
mod settings;

pub use board::{Devices, console, ram};
pub use chosen::{Chosen, Domain};
pub use dom0::prepare_tree;
pub use measure::{Dom0, measure};
pub use memory::reserved;
pub use passthrough::grant;
pub use ranges::Ranges;
pub use settings::{HarmlessDevice, Settings};

/// The memory that the shim uses after its image, which its header's size covers.
pub const HEAP_SIZE: u64 = 8 << 20;
/// The property of `/chosen` that stands in for a device's secret: 32 bytes.
pub const SECRET_PROPERTY: &str = ravelin_loader::secret::PROPERTY;

/// The key of board.toml that lets Linux have bus masters, for errors and notes to name.
pub const BUS_MASTERS_KEY: &str = "`peripherals.withhold-bus-masters = false`";

/// Why the board cannot boot, and the fix.
pub type Error = alloc::string::String;
