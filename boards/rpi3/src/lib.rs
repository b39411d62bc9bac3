//! Ravelin on the Raspberry Pi 3: the EL2 core, wired to the board's guards and uberapps.
//!
//! A binary is one use of [`board!`].
#![no_std]

mod cores;
mod guards;
mod handover;
mod scrub;
mod secret;

pub use guards::sd::borrow_card;
pub use guards::update::UPDATE;
use ravelin_el2::Board;
pub use ravelin_rpi3_common::map;
use ravelin_rpi3_common::settings::Settings;
use ravelin_rpi3_common::{CORES, console, peripherals, power};
pub use ravelin_sd_guard::BorrowError;
pub use ravelin_uberapp_api as api;
use ravelin_uberapp_api::Uberapp;
use ravelin_uberapp_api::abi::boot::BootRecord;

static PI: Board = Board {
    has_tick: true,
    devices: map::DEVICES,
    doorbell: map::DOORBELL,
    try_put: console::try_put,
    release_core: Some(cores::release),
    system_register: |_, _| None,
    prepare_core: cores::prepare,
    reset: power::reset,
    before_fatal: guards::update::before_fatal,
};

ravelin_el2::around_tees!(|_| 0, |_| {});

/// Makes this binary the board's hypervisor, with these `&'static` uberapps after the board's own.
#[macro_export]
macro_rules! board {
    ($($uberapp:expr),* $(,)?) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn ravelin_main(record: *mut $crate::api::abi::boot::BootRecord) -> ! {
            static UBERAPPS: &[&dyn $crate::api::Uberapp] = &[$($uberapp),*];
            // SAFETY: the core's entry code calls this once, with the loader's record.
            unsafe { $crate::main(record, UBERAPPS) }
        }
    };
}

/// # Safety
/// Only [`board!`] calls it.
#[doc(hidden)]
pub unsafe fn main(record: *mut BootRecord, uberapps: &[&'static dyn Uberapp]) -> ! {
    console::choose();
    // SAFETY: the loader wrote the record, and the reference ends before the core takes it.
    guards::update::note_trial(unsafe { &*record });
    // SAFETY: only the console has been touched, and `PI` describes this board.
    let guest =
        unsafe { ravelin_el2::start(&PI, record, CORES, settings().aborts_on_protected_access) };
    cores::finish_release();
    // SAFETY: the core has started and keeps no reference to the record, and `run` comes later.
    unsafe { handover::accept(record) };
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
