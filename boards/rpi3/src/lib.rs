//! Ravelin on the Raspberry Pi 3: the EL2 core, wired to the board's guards and uberapps.
//!
//! A binary is one use of [`board!`].
#![no_std]

mod cores;
mod guards;
mod handover;
mod scrub;
mod secret;

use core::fmt;
use core::ops::Range;

pub use guards::sd::borrow_card;
pub use guards::update::UPDATE;
use ravelin_el2::arch::Boot;
#[doc(hidden)]
pub use ravelin_el2::entry;
use ravelin_el2::{Entry, Guest, Hypervisor, Platform};
pub use ravelin_rpi3_common::map;
use ravelin_rpi3_common::settings::Settings;
use ravelin_rpi3_common::{CORES, console, peripherals, power};
pub use ravelin_sd_guard::BorrowError;
pub use ravelin_uberapp_api as api;
use ravelin_uberapp_api::{GuestAddress, Reset, Uberapp};

static HYPERVISOR: Hypervisor<Pi> = Hypervisor::new(Pi);

ravelin_el2::exceptions!(HYPERVISOR: Pi);

struct Pi;

impl Platform for Pi {
    const HAS_TICK: bool = true;
    const HAS_PSCI: bool = false;
    const DEVICES: Range<u64> = map::DEVICES;
    const DOORBELL: GuestAddress = map::DOORBELL;

    fn print(&self, text: fmt::Arguments<'_>) {
        ravelin_arch::console::print_raw(console::try_put, text);
    }

    fn release_core(&self, core: usize, address: u64) {
        cores::release(core, address);
    }

    fn prepare_core(&self, core: usize, guest: &Guest) -> Entry {
        cores::prepare(core, guest)
    }

    fn before_fatal(&self, reason: fmt::Arguments<'_>) {
        guards::update::before_fatal(reason);
    }

    fn reset(&self, kind: Reset) -> ! {
        power::reset(kind)
    }

    ravelin_el2::armv8_processor!();
}

/// Makes this binary the board's hypervisor, with these `&'static` uberapps after the board's own.
#[macro_export]
macro_rules! board {
    ($($uberapp:expr),* $(,)?) => {
        $crate::entry!(|boot| {
            static UBERAPPS: &[&dyn $crate::api::Uberapp] = &[$($uberapp),*];
            $crate::main(boot, UBERAPPS)
        });
    };
}

#[doc(hidden)]
pub fn main(boot: Boot, uberapps: &[&'static dyn Uberapp]) -> ! {
    console::choose();
    guards::update::note_trial(boot.record());
    let mut guest = boot.start(&HYPERVISOR, CORES, settings().aborts_on_protected_access);
    cores::finish_release();
    handover::accept(&mut guest);
    for peripheral in peripherals::select(settings().peripherals.get()) {
        guest.pass_device(peripheral.range.clone());
    }
    guest.share_code(map::PARKING, cores::parking_page());
    guest.run(guards::enabled().chain(uberapps.iter().copied()))
}

/// The constants from board.toml.
#[inline]
fn settings() -> &'static Settings {
    unsafe extern "C" {
        /// The loader puts the image's verified configuration here, and EL2 maps it read-only.
        #[link_name = "__settings"]
        safe static SETTINGS: Settings;
    }
    &SETTINGS
}
