#![doc = include_str!("../README.md")]
#![no_std]

mod call;
mod hypervisor;
mod uberapp;

pub use call::{Call, Reply};
pub use hypervisor::{Error, Hypervisor, Reset, Setup, SystemRegister, Trap};
pub use ravelin_abi as abi;
pub use ravelin_hal::{
    Access, Denied, GuestAddress, GuestMemory, HostAddress, Mmio, PAGE_SIZE, Permissions, Registers,
};
pub use uberapp::{Refusal, Tee, Uberapp};
