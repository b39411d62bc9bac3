//! The kernel on a fake machine, for the exhaustive checks and the fuzzer.
//!
//! A [`Simulation`] plays the partitions and the devices, one [`Step`] at a time. The machine
//! records what the kernel does to the hardware, a ledger works out who should hold which
//! capability, and every [`Invariant`] is checked against those two.

mod board;
mod gic;
mod invariant;
mod ledger;
mod machine;
mod simulation;
mod systems;

#[cfg(test)]
pub(crate) use board::FakeBoard;
pub use invariant::Invariant;
pub use ledger::Held;
pub use simulation::{Simulation, Step};
pub use systems::{Role, boot, configure, interrupt_of};
