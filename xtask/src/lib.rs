//! The library behind `cargo xtask`.
//!
//! Each verb in [`verbs`] is a short file over four libraries: [`config`] reads board.toml,
//! [`provision`] obtains tools and guests, [`build`] compiles, and [`qemu`] runs the result.
//! [`boards`] holds what is particular to each board.

pub mod attestation;
pub mod boards;
pub mod build;
pub mod card;
mod compression;
pub mod config;
mod device_secret;
pub mod embedding;
mod excerpt;
pub mod files;
pub mod interrupt;
pub mod linux;
#[cfg(test)]
mod manual;
mod options;
mod overwrite;
pub mod private;
pub mod process;
pub mod provision;
pub mod qemu;
mod release;
pub mod signing;
pub mod size;
pub mod table;
pub mod tees;
pub mod trusted_os;
mod trustzone;
pub mod verbs;
pub mod workspace;
