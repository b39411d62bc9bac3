//! Obtains compilers, QEMU and guests: the ordinary way first, then into a per-user cache.

mod cache;
mod crates;
mod debian;
pub mod freertos;
mod qemu;
mod rust;
mod system;
pub mod trusted_firmware;

pub use cache::{cache_dir, cached};
pub use crates::crate_source;
pub use debian::{DebianRoot, debian};
pub use qemu::qemu;
pub use rust::{RustTarget, rust_source, rust_source_names, rust_target};
pub use system::{Gcc, system_program};
