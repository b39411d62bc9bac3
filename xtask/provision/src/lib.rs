//! Obtains compilers, QEMU and guests: the ordinary way first, then into a per-user cache.

mod cache;
mod crates;
mod debian;
pub mod freertos;
mod host_programs;
mod qemu;
mod rust;
mod source;
mod system;
mod system_packages;
pub mod trusted_firmware;

pub use cache::{cache_dir, cached};
pub use crates::crate_source;
pub use debian::{DebianRoot, debian, debian_latest};
pub use host_programs::HostPrograms;
pub use qemu::qemu;
pub use rust::{RustTarget, rust_source, rust_source_names, rust_target};
pub use source::debian_source;
pub use system::{Gcc, system_program};
pub use system_packages::system_packages;
