//! The pin guard: the card's pins, JTAG, and the pins that board.toml reserves.

use ravelin_hal::{GuestAddress, PAGE_SIZE};
use ravelin_rpi3_common::map::GPIO;
use ravelin_sd_guard::PinGuard;
use ravelin_uberapp_api::{Error, Hypervisor, Setup, Trap, Uberapp};

use crate::settings;

pub struct Gpio;

fn guard() -> PinGuard {
    PinGuard::new(settings().reserved_pins.get(), settings().guards.sd)
}

fn trap_writes(hypervisor: &dyn Hypervisor) -> Result<(), Error> {
    let guard = guard();
    let harmless = super::words().filter(|&offset| guard.is_harmless(offset));
    super::trap_writes(hypervisor, GPIO, harmless)
}

impl Uberapp for Gpio {
    fn name(&self) -> &'static str {
        "gpio"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        defmt::debug!("gpio: {:#x}", guard());
        trap_writes(setup)
    }

    fn read_register(&self, _: &dyn Hypervisor, address: GuestAddress) -> u32 {
        guard().read(GPIO, GPIO.offset(address))
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        if let Err(refusal) = guard().write(GPIO, GPIO.offset(address), value) {
            hypervisor.refuse(refusal.reason(), address, value.into());
        }
    }
}

/// Stops the guest from sampling the card's bus, or lets it again.
pub fn hide_card_levels(hidden: bool) -> Result<(), Error> {
    let hypervisor = crate::HYPERVISOR.context_of(&Gpio).ok_or(Error::BadRange)?;
    match hidden {
        true => hypervisor.trap_registers(GPIO.address(0), PAGE_SIZE, Trap::Accesses),
        false => trap_writes(hypervisor),
    }
}
