//! What every part of Ravelin's tool needs from the machine that it runs on: files, other programs
//! and the Cargo workspace.

mod byte_size;
pub mod compression;
pub mod excerpt;
pub mod files;
pub mod interrupt;
pub mod overwrite;
pub mod private;
pub mod process;
pub mod progress;
pub mod table;
pub mod workspace;

pub use byte_size::Size;
