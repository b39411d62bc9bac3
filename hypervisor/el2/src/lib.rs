//! Ravelin's EL2 core. It runs one guest on every core, with no scheduler and no heap, and takes no
//! exit for the guest's interrupts, timers or `wfi`.
//!
//! A [`Hypervisor`] owns all the state and makes every decision. It reaches the machine only through
//! its [`Platform`], so the code that ships also runs on the host, over `ravelin-el2-fake`.
//!
//! A board implements [`Platform`], with [`armv8_processor!`] for the processor's half, and keeps
//! its hypervisor in a `static`. [`exceptions!`] sends the processor's exceptions there. The board's
//! [`entry!`] function calls [`arch::Boot::start`], describes the guest's devices to the [`Builder`],
//! and calls [`arch::Started::run`].
//!
//! The modules are listed from the bottom up: each uses only those above it in this file.
#![no_std]

// Plain data and decoding.
mod debug;

mod sync;

mod physical;

pub mod pstate;

pub mod syndrome;

mod gate;

mod vcpu;

pub mod thread;

mod system_registers;

mod limiter;

mod kept_log;

mod claims;

mod traps;

mod vm;

// The machine, and the state that needs it.
mod platform;

mod log;

mod copy;

mod inject;

mod tee;

mod hypervisor;

// What changes that state.
mod pages;

mod shutdown;

mod context;

mod timer;

pub mod psci;

// The ways in: calls, faults, and the boot.
mod passive;

mod calls;

mod service;

mod abort;

mod exit;

mod builder;

// The real processor.
pub mod arch;

pub use builder::{Builder, Loaded};
pub use hypervisor::Hypervisor;
pub use passive::Allowance;
pub use physical::{Physical, Room};
pub use platform::{Entry, FaultAddress, Guest, Platform, TeeState, ThreadRun};
pub use system_registers::GuestRegister;
pub use vcpu::{Frame, Vcpu};
pub use vm::Space;
