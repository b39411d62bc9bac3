//! The board's own uberapps: each guard's crate, joined to the Pi's addresses and to board.toml.

mod bus;
mod dma;
mod gpio;
mod mailbox;
pub mod sd;
mod services;
mod tee_keys;
mod timer;
pub mod update;
mod usb;

use ravelin_hal::{GuestAddress, PAGE_SIZE};
use ravelin_rpi3_common::peripherals;
use ravelin_uberapp_api::{Error, Hypervisor, Mmio, Trap, Uberapp};

use crate::{map, settings};

/// Those that board.toml turns on, in the order in which they start.
pub fn enabled() -> impl Iterator<Item = &'static dyn Uberapp> {
    let on = settings().guards;
    let all: [(bool, &dyn Uberapp); _] = [
        (on.dma, &dma::Dma),
        (on.usb && is_the_guests(map::USB.address(0)), &usb::Usb),
        (on.mailbox, &mailbox::Mailbox),
        (on.sd, &sd::Sd),
        (on.sd || settings().reserved_pins != 0, &gpio::Gpio),
        (on.timer, &timer::Timer),
        (true, &update::UPDATE),
        (settings().wdog, services::wdog()),
        (settings().ctxtrace, &services::CTXTRACE),
        (settings().has_tees, &tee_keys::TEE_KEYS),
    ];
    all.into_iter()
        .filter_map(|(on, uberapp)| on.then_some(uberapp))
}

/// Whether board.toml leaves the guest the peripheral that has this register.
fn is_the_guests(register: GuestAddress) -> bool {
    let mut granted = peripherals::select(settings().peripherals.get());
    granted.any(|peripheral| peripheral.range.contains(&register.0))
}

/// The offset of each register in a page.
fn words() -> impl Iterator<Item = u32> {
    (0..PAGE_SIZE as u32).step_by(4)
}

/// Traps all writes to a device's first page but the `harmless` ones, which keep the short path.
fn trap_writes(
    hypervisor: &dyn Hypervisor,
    device: Mmio,
    harmless: impl IntoIterator<Item = u32>,
) -> Result<(), Error> {
    hypervisor.trap_registers(device.address(0), PAGE_SIZE, Trap::Writes)?;
    let mut harmless = harmless.into_iter();
    harmless.try_for_each(|at| hypervisor.trap_registers(device.address(at), 4, Trap::Nothing))
}
