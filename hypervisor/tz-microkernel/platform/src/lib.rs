//! What Ravelin's TrustZone microkernel needs from a board and from its loader.

#![no_std]

pub mod config;
mod platform;
mod range;

pub use platform::{Device, Exposure, Layout, Platform, TimerState};
pub use range::Range;
