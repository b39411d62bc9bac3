#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod error;
mod holding;
mod ledger;
mod machine;
mod pages;
mod tables;

pub use error::Error;
pub use holding::{Holding, holding, scrub_given};
pub use ledger::{Held, Ledger};
pub use machine::{Machine, Mapping, OutOfTables, Vm};
pub use pages::{Clean, Dirty, Given, Lent, Owned, Pages};

#[cfg(test)]
mod interleavings;

#[cfg(not(test))]
use core::sync::atomic::fence;

#[cfg(test)]
use loom::sync::atomic::fence;
