//! Kage-M's trusted kernel, for a Cortex-M4F with eight MPU regions.
//!
//! All code runs privileged, but hardened code stores only with unprivileged instructions, so the
//! MPU keeps it out of the RAM that holds this kernel's data, every shadow stack and every saved
//! context. It enters the kernel through gates, which mask interrupts and change stacks.
//!
//! [`scheduler`], [`stacks`] and [`mpu`] are plain logic and run on the host too.
#![no_std]

#[cfg(target_os = "none")]
pub mod machine;
pub mod mpu;
pub mod scheduler;
pub mod stacks;
mod violation;

pub use violation::Violation;
