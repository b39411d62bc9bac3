//! Passive VMs: TEEs that run only on a core that calls them, until they answer or it is needed.

mod allowance;
mod call;
mod interrupt;
mod lines;
mod manage;
mod run;
mod trustzone;

pub use allowance::Allowance;
pub use call::{Outcome, call};
pub use manage::manage;
pub use trustzone::boot as boot_trustzone;
