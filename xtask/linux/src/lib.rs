//! Linux as a guest: its kernel, its device tree and the initramfs that the tool makes for it.

mod cpio;
mod device_tree;
mod devices;
mod early;
mod exec;
mod gzip;
mod initramfs;
mod kernel;
mod modules;
mod packages;
pub mod serial;
mod stock;

pub use cpio::Archive;
pub use device_tree::read_device_tree;
pub use devices::Devices;
pub use early::early_system;
pub use exec::{ExecDecoder, ExecOutput};
pub use gzip::{InitramfsContents, compress_initramfs};
pub use initramfs::{Initramfs, SHELL_BANNER};
pub use kernel::{Kernel, KernelFormat, unpacker};
pub use serial::Access;
pub use stock::StockKernel;
