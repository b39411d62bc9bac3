#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod card;
mod host;
mod mbr;
pub mod protocol;

pub use card::Card;
pub use host::{Host, TRANSFER_DIVIDER, route_pins};
pub use mbr::{Partition, boot_partition, partitions};

/// The size of a sector, in bytes.
pub const SECTOR_SIZE: usize = 512;

/// Why the card could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// No card answered.
    NoCard,
    /// The card or the controller did not finish in time.
    Timeout,
    /// The card reported an error, or a checksum on the bus was wrong.
    Failed,
    /// The buffer is not whole sectors, or they are not all on the card.
    OutOfRange,
}
