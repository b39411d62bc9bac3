//! The trusted OS's dealings with Linux, on the host.
//!
//! The files that read Linux's bytes are compiled as they are. What they call, which is the
//! processor, the hypervisor and the TAs, has stand-ins here that check what they are given.

#[cfg(test)]
mod formats;
pub mod linux;
#[cfg(test)]
mod reading_ahead;
mod stand_ins;

macro_rules! log {
    ($($argument:tt)*) => { drop(format!($($argument)*)) };
}

#[allow(dead_code)]
#[path = "../../../../uberapps/tee/src/kernel"]
pub mod modules {
    pub mod arguments;
    pub mod calls;
    pub mod guest;
    pub mod inventory;
    pub mod read_ahead;
    pub mod record;
    pub mod rpc;
    pub mod store;
    pub mod supplicant;

    pub use super::stand_ins::*;
}
