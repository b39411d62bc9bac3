//! The SD card, which the loader has to itself.

use ravelin_boot_slots::{Card, CardError, Sector};
use ravelin_rpi3_common::map::{GPIO, SDHOST};
use ravelin_sd_card::{self as driver, Host};

pub struct SdCard {
    card: driver::Card,
}

fn host() -> Host<impl ravelin_hal::Registers, impl FnMut() -> u64> {
    Host::new(SDHOST, || ravelin_arch::now().as_micros() as u64)
}

impl SdCard {
    pub fn open() -> Result<Self, driver::Error> {
        driver::route_pins(GPIO);
        let card = host().initialise()?;
        Ok(Self { card })
    }

    /// A slot is given up for one failed transfer, so each is tried again on a card that is reset.
    fn retry(
        &mut self,
        mut transfer: impl FnMut(&driver::Card) -> Result<(), driver::Error>,
    ) -> Result<(), CardError> {
        let outcome = transfer(&self.card).or_else(|error| {
            defmt::debug!("resetting the card after {}", defmt::Debug2Format(&error));
            *self = Self::open()?;
            transfer(&self.card)
        });
        outcome.map_err(|_| CardError)
    }
}

impl Card for SdCard {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        self.retry(|card| host().read(card, first, into.as_flattened_mut()))
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        self.retry(|card| host().write(card, first, from.as_flattened()))
    }
}
