//! The guest's calls.

use core::sync::atomic::Ordering::Relaxed;

use ravelin_boot_slots::{Error, Trial};
use ravelin_signed_image::{self as image};
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::update::{self, Status};
use ravelin_uberapp_api::{Call, Hypervisor, Reply};
use zerocopy::FromZeros;

use crate::{Board, Origin, Transfer, Update};

impl<B: Board> Update<B> {
    pub(crate) fn answer(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let origin = self.origin.get().ok_or(CallError::NOT_SUPPORTED)?;
        let result = match call.function {
            update::STATUS => {
                call.copy_out(hypervisor, &self.status(hypervisor, origin)?)?;
                0
            }
            update::MANIFEST => {
                call.copy_out(hypervisor, &self.head.lock()[..origin.head_size])?;
                origin.head_size as u64
            }
            update::BEGIN..=update::CONFIRM => self.change(hypervisor, call)?,
            _ => return Err(CallError::NOT_SUPPORTED),
        };
        Ok([result, 0, 0])
    }

    fn change(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Result<u64, CallError> {
        // Waiting would hold a second core at EL2 for as long as the card takes.
        let mut transfer = self.transfer.try_lock().ok_or(CallError::BUSY)?;
        let Transfer { updater, piece } = &mut *transfer;
        let [size, _, offset, ..] = call.arguments;
        match call.function {
            update::BEGIN => self.with_device(hypervisor, |device| updater.begin(device, size))?,
            update::WRITE => {
                let (sectors, []) = call.copy_in(hypervisor, piece)?.as_chunks() else {
                    return Err(CallError::BAD_BUFFER);
                };
                self.with_device(hypervisor, |device| updater.write(device, offset, sectors))?;
            }
            update::FINISH => {
                let version = self.with_device(hypervisor, |device| updater.finish(device))?;
                hypervisor.log(format_args!("installed version {version}"));
                return Ok(version);
            }
            _ => {
                let changed = self.with_device(hypervisor, |device| updater.confirm(device))?;
                self.deadline.store(0, Relaxed);
                self.is_confirmed.store(true, Relaxed);
                if changed {
                    hypervisor.log(format_args!("confirmed the running image"));
                }
                return Ok(changed.into());
            }
        }
        Ok(0)
    }

    fn status(&self, hypervisor: &dyn Hypervisor, origin: &Origin) -> Result<Status, CallError> {
        let mut status = Status {
            measurement: origin.measurement,
            version: origin.version,
            device_id: origin.device_id,
            ..Status::new_zeroed()
        };
        let Some((layout, slot)) = origin.slots else {
            return Ok(status);
        };
        let state = self.state(hypervisor)?;
        let confirmed = state.confirmed_slot() == slot;
        status.slot = slot as u32 + 1;
        status.confirmed = confirmed.into();
        status.other_slot = match state.trial() {
            Trial::Ready if confirmed => Status::READY,
            Trial::Started | Trial::Failed if confirmed => Status::FAILED,
            _ => Status::IDLE,
        };
        status.lowest_version = state.lowest_version();
        status.slot_size = layout.slot_size();
        let deadline = self.deadline.load(Relaxed);
        status.seconds_to_confirm = deadline.saturating_sub(hypervisor.now().as_secs());
        status.key_count = state.keys().len() as u32;
        status.keys[..state.keys().len()].copy_from_slice(state.keys());
        Ok(status)
    }
}

/// The guest's name for an error. The log has the details.
pub(crate) fn code(error: Error) -> CallError {
    match error {
        Error::Image(error) => match error {
            image::Error::NotAnImage | image::Error::UnknownFormat(_) => update::NOT_AN_IMAGE,
            image::Error::Unsigned => update::UNSIGNED,
            image::Error::UntrustedKey => update::UNTRUSTED,
            image::Error::WrongBoard => update::WRONG_BOARD,
            image::Error::TooOld { .. } => update::TOO_OLD,
            _ => update::DAMAGED,
        },
        Error::NotProduction => update::NOT_PRODUCTION,
        Error::NeedsOtp => update::NEEDS_OTP,
        Error::SameVersion => update::SAME_VERSION,
        Error::ForEmulator => update::FOR_EMULATOR,
        Error::TooLarge => update::TOO_LARGE,
        Error::Unconfirmed => update::UNCONFIRMED,
        Error::OutOfOrder => update::OUT_OF_ORDER,
        _ => CallError::FAILED,
    }
}
