//! A microkernel for Armv7-A's monitor mode, with one core.
//!
//! A partition is a guest or a task. Guests take turns in the non-secure world, and tasks run in
//! secure user mode. The kernel is one loop on one stack with interrupts masked: choose a
//! partition, run it, handle its trap.
//!
//! [`Kernel`] makes every decision, in safe code over its own state, and reaches the machine only
//! through [`Arch`]. The module `armv7` implements that for the processor, given a board's
//! `Platform`. The module `fake` implements it for tests on the host.

#![no_std]
#![deny(unsafe_code)]

#[cfg(feature = "fake")]
extern crate alloc;

// Each module uses only those above it, and those of its own group that it names.

// The machine, as the kernel sees it.
mod arch;
mod buffer;
mod frame;
mod gic;

// Parts of the kernel's state.
mod clock;
mod guest_gic;
mod log;
mod partition;
mod system;

// Operations on that state, some of which IPC calls back into.
mod fpu;
mod host;
mod memory;
mod routing;
mod switch;

// Operations that involve IPC too.
mod calls;
mod interrupts;
mod kernel;
mod lifecycle;
mod main_loop;

#[cfg(all(target_arch = "arm", target_os = "none"))]
#[allow(unsafe_code)]
pub mod armv7;
#[cfg(feature = "fake")]
pub mod fake;

pub use arch::{Arch, CACHED_RAM, MemoryType, Trap, UNCACHED_RAM, Window};
pub use buffer::Buffer;
pub use frame::Frame;
pub use gic::{Bits, Controls, Gic, InterruptSet};
pub use kernel::Kernel;
