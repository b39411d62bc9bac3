//! Passive VMs: TEEs that run only on a core that calls them, until they answer or it is needed.

mod call;
mod manage;
mod run;
mod switch;
mod tee;
mod thread;
mod transfer;

pub use call::{Outcome, call};
pub use manage::manage;
pub use tee::{load, wipe};
pub use transfer::protect;
