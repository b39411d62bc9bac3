#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod boot;
mod device;
mod error;
mod layout;
pub mod otp;
mod record;
mod roots;
mod secret;
mod state;
mod updater;

pub use boot::{Booted, Loader};
pub use device::Device;
pub use error::Error;
pub use layout::{Layout, Slot};
pub use roots::Roots;
pub use secret::{Secret, is_emulators, mark_as_emulators};
pub use state::{RollbackRecord, State, Trial};
pub use updater::Updater;

/// The size of a sector, in bytes.
pub const SECTOR_SIZE: usize = 512;

/// One sector's bytes.
pub type Sector = [u8; SECTOR_SIZE];

/// The card did not complete a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CardError;

/// A card, addressed by sector.
pub trait Card {
    /// Reads consecutive sectors.
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError>;

    /// Writes consecutive sectors, and succeeds only once they would survive a power cut.
    ///
    /// A write that fails may leave anything in the 4 MiB erase units that it touches.
    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError>;
}

impl<C: Card + ?Sized> Card for &mut C {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        (**self).read(first, into)
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        (**self).write(first, from)
    }
}
