#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod borrow;
mod emmc;
mod pins;
mod policy;
mod reset;
mod sdhost;
mod split_read;

pub use borrow::BorrowError;
pub use emmc::{EMMC_INSPECTED, write_emmc};
pub use pins::PinGuard;
pub use policy::Policy;
pub use reset::{RESET_STATUS, write_reset_status};
pub use sdhost::{Port, SdHostGuard};

/// Why a guest's write did not reach the device as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Refusal {
    /// A write or an erase of protected sectors.
    Protected,
    /// An address that is not on the card that was there at boot.
    OffCard,
    /// A command, or an argument, outside the allow-list.
    Command,
    /// A command written while another was on the bus.
    Overlap,
    /// A register that no driver needs, or one that starts DMA.
    Register,
    /// A change to a pin of the card or to a reserved one.
    LockedPin,
    /// A pin function that exposes JTAG or SDHOST.
    PinFunction,
    /// Another boot partition.
    BootPartition,
}

impl Refusal {
    /// A few words for a log.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::Protected => "write to protected sectors",
            Self::OffCard => "address beyond the card found at boot",
            Self::Command => "card command not allowed",
            Self::Overlap => "card command during another",
            Self::Register => "register not allowed",
            Self::LockedPin => "change to a locked pin",
            Self::PinFunction => "JTAG or SDHOST pin function",
            Self::BootPartition => "change of boot partition",
        }
    }
}
