//! A machine with two cores and two TEEs, which runs the shipped EL2 core on the host.
//!
//! A test plays the guest and the TEEs, one exit at a time. Each core is a coroutine that waits
//! whenever it is inside a TEE or about to zero memory, so the test also chooses how the cores
//! interleave. The [`Machine`] keeps its own record of who holds each page and each token, and
//! compares the hypervisor with it after every step.

mod cores;
mod invariant;
mod machine;
pub mod map;
mod pages;
mod platform;
pub mod probe;
mod threads;

pub use cores::TeeExit;
pub use invariant::{Invariant, Violation};
pub use machine::{Activity, Config, Machine, View, Way};
pub use threads::{CALL_WITH_ARG, FAST_CALL, RETURN_FROM_RPC};
