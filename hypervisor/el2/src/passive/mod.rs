//! Passive VMs: TEEs that run only on a core that calls them, until they answer or it is needed.

mod allowance;
mod call;
mod interrupt;
mod lines;
mod manage;
mod run;
mod switch;
mod tee;
mod thread;
mod token;
mod transfer;
mod trustzone;

pub use allowance::Allowance;
pub use call::{Outcome, call};
pub use interrupt::interrupt_tee;
pub use lines::print_for_tee;
pub use manage::manage;
pub use tee::{all, load, optee, wipe};
pub use transfer::{UNSCRUBBED, protect};
pub use trustzone::boot as boot_trustzone;
