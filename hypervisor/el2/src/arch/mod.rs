//! The real processor: every system register and all the assembly.
//!
//! It compiles on any host, so that editors and lints see it, but runs only at EL2.

mod boot;
mod controls;
#[cfg(target_os = "none")]
mod developer_log;
mod memory;
#[doc(hidden)]
pub mod processor;
mod registers;
mod stack;
mod switch;
#[doc(hidden)]
pub mod vectors;

pub use boot::{Boot, Started};
pub use controls::{start_timer, stop_timer};
