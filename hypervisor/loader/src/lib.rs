//! The part of a loader that knows no board: where an image's parts go, what its guest is told,
//! and the record for its hypervisor. The tool checks device trees with the same code.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod atags;
mod blob;
mod boot_data;
mod display;
mod error;
pub mod nodes;
mod plan;
mod record;
pub mod secret;
mod tree;

pub use blob::{MAX_TREE, TreeError, parse_tree, tree_size};
pub use boot_data::{BootData, MAX_BOOT_DATA};
pub use display::FrameBuffer;
pub use error::Error;
pub use plan::{ARM_KERNEL, ARM64_KERNEL, Plan, WORKING_SPACE};
pub use record::{Loaded, tee_placement};
