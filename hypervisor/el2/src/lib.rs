//! Ravelin's EL2 core. It runs one guest on every core, with no scheduler and no heap, and takes no
//! exit for the guest's interrupts, timers or `wfi`.
//!
//! A board defines `ravelin_main`, which calls [`start`], describes the guest's memory and devices
//! to the [`Builder`], and runs it.
#![no_std]
// On a host, nothing calls what the vectors do.
#![cfg_attr(not(target_os = "none"), allow(dead_code))]

mod abort;
mod board;
mod boot;
mod calls;
mod context;
mod copy;
#[cfg(target_os = "none")]
mod developer_log;
mod enter;
mod exit;
mod holes;
mod inject;
mod kept_log;
mod limiter;
mod log;
mod memory;
mod passive;
mod service;
mod syndrome;
mod system_registers;
mod timer;
mod traps;
mod vcpu;
mod vm;

pub use board::{Board, Entry, Guest};
pub use boot::{Builder, core_entry, start};
pub use context::context_of;
pub use log::{fatal, print};
pub use passive::{Allowance, interrupt_tee, print_for_tee};
pub use timer::arm as arm_timer;
