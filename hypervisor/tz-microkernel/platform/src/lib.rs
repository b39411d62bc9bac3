//! What Ravelin's TrustZone microkernel needs from a board and from its loader.

#![no_std]

pub mod config;
mod platform;
mod range;

pub use platform::{Console, Device, Exposure, Layout, Platform};
pub use range::Range;
