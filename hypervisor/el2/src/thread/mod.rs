//! A TEE's thread: a virtual CPU that any core may run, one at a time.

mod saved;
mod states;
#[cfg(test)]
mod tests;
mod token;

pub use saved::Saved;
pub(crate) use saved::{FloatingPoint, SystemRegisters};
pub(crate) use states::{Held, Idle, InCall, Stop, Stopped, wipe_all};
pub use states::{Status, Thread};
pub use token::{Pause, Token};
