//! The kernel. The hypervisor schedules its threads, so each is straight-line code.
//!
//! A call from Linux goes through `calls`, `session` and `entry` into a TA, whose requests
//! `syscall` serves. All state belongs to a [`Kernel`] or to one of its [`Thread`]s.

/// Logs a line that Linux can read, through the type parameter `M` of the code that uses it.
macro_rules! log {
    ($($argument:tt)*) => { M::log($crate::machine::Log::Kernel, format_args!($($argument)*)) };
}

mod aarch32;
mod account;
mod arguments;
mod calls;
mod claim;
mod config;
mod context;
mod crash;
mod device_key;
mod devices;
mod entry;
mod guest;
mod handles;
mod import;
mod inventory;
mod lease;
mod ledger;
mod program;
mod random;
mod read_ahead;
mod record;
mod rpc;
mod rpmb;
mod runtime;
mod session;
mod sleep_lock;
mod socket_table;
mod sockets;
mod space;
mod spin_lock;
mod stateless;
mod store;
mod stream;
mod supplicant;
mod syscall;
mod ta;
mod ta_file;
mod thread;
mod unwind;
mod usage;
mod user;

pub use self::calls::{Kernel, Usage};
pub use self::config::Config;
pub use self::thread::Thread;
