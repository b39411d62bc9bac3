//! The library behind `cargo xtask`.
//!
//! Each verb in [`verbs`] is a short file over the crates in `xtask/`, and [`boards`] lists the
//! implementations of the one [`boards::Board`] trait. Those crates are gathered here, so that a
//! program which drives the tool, such as the scenarios' runner, needs one dependency.

pub mod boards;
#[cfg(test)]
mod manual;
pub mod verbs;

pub use ravelin_tool_config as config;
pub use ravelin_tool_embedding as embedding;
pub use ravelin_tool_firmware as build;
pub use ravelin_tool_host::{files, interrupt, private, process, progress, table, workspace};
pub use ravelin_tool_linux as linux;
pub use ravelin_tool_media as card;
pub use ravelin_tool_provision as provision;
pub use ravelin_tool_qemu as qemu;
pub use ravelin_tool_signing as signing;
pub use ravelin_tool_size as size;
pub use ravelin_tool_tee::{attestation, tees, trusted_os};
