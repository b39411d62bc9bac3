//! The part of a loader that knows no board: where an image's parts go, and what its guest is told.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod atags;
mod blob;
mod boot_data;
mod error;
pub mod nodes;
mod plan;
pub mod secret;
mod tree;

pub use blob::parse_tree;
pub use boot_data::{BootData, MAX_BOOT_DATA};
pub use error::Error;
pub use plan::{ARM_KERNEL, ARM64_KERNEL, Plan, WORKING_SPACE};
