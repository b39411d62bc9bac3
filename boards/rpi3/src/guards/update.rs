//! Updates: the uberapp's way to the card, and what happens when a new image fails.

use core::fmt;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use ravelin_arch::cache;
use ravelin_boot_slots::Card;
use ravelin_rpi3_common::{BOARD, console, power};
use ravelin_sd_guard::BorrowError;
use ravelin_uberapp_api::abi::boot::BootRecord;
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::{Hypervisor, Reset};
use ravelin_update::{Board, Update};

use super::sd;
use super::tee_keys::TEE_KEYS;
use crate::settings;

/// The update uberapp, which also keeps the device's secret and the TEE's rollback record.
pub static UPDATE: Update<Pi> = Update::new(Pi);

/// Kept apart from the uberapp, because the core can fail before any uberapp starts.
static ON_TRIAL: AtomicBool = AtomicBool::new(false);

/// The board, as the update uberapp sees it.
pub struct Pi;

impl Board for Pi {
    const NAME: &'static str = BOARD;

    fn confirm_timeout(&self) -> Duration {
        Duration::from_secs(settings().confirm_timeout.get())
    }

    fn with_card<R>(
        &self,
        hypervisor: &dyn Hypervisor,
        work: impl FnOnce(&mut dyn Card) -> R,
    ) -> Result<R, CallError> {
        sd::borrow_card(work).map_err(|error| match error {
            BorrowError::Busy => CallError::BUSY,
            _ => {
                hypervisor.log(format_args!("the card failed, or guards.sd is off"));
                CallError::FAILED
            }
        })
    }
}

/// Notes whether this boot is a new image's trial. It needs no MMU.
pub fn note_trial(record: &BootRecord) {
    let on_trial = record.provenance.on_trial != 0;
    ON_TRIAL.store(on_trial, Relaxed);
    if on_trial && !settings().wdog {
        // Nothing would feed the watchdog that the loader started.
        power::stop_watchdog();
    }
}

/// Whether the loader started the chip's watchdog, which must then be fed for this whole boot.
pub fn inherits_watchdog() -> bool {
    ON_TRIAL.load(Relaxed) && power::is_watchdog_running()
}

/// Wipes the secret and the TEEs' random seed.
/// A new image that fails resets the board at once, so that the last good one boots.
pub fn before_fatal(reason: fmt::Arguments<'_>) {
    UPDATE.wipe();
    TEE_KEYS.wipe();
    flush(&UPDATE);
    flush(&TEE_KEYS);
    if ON_TRIAL.load(Relaxed) {
        let text = format_args!("the new image failed, so the board restarts: {reason}");
        ravelin_arch::console::print(console::try_put, text);
        power::reset(Reset::Reboot);
    }
}

/// What was wiped only in the cache would survive a reset.
fn flush<T>(value: &T) {
    let start = core::ptr::from_ref(value).addr() as u64;
    cache::flush(start..start + size_of::<T>() as u64);
}
