//! The uberapp that installs signed images, and keeps what the loader learned: the measurements
//! and the device's secret. Its calls are those of [`ravelin_uberapp_api::abi::update`].

#![no_std]
#![forbid(unsafe_code)]

mod calls;
mod secret;
mod tee;

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use core::time::Duration;

use ravelin_boot_slots::{Card, Device, Layout, RollbackRecord, Secret, Slot, State, Updater};
use ravelin_signed_image::{Digest, MAX_HEAD_SIZE, Policy, Unverified, digest};
use ravelin_uberapp_api::abi::boot::Provenance;
use ravelin_uberapp_api::abi::call::{CallError, service};
use ravelin_uberapp_api::abi::update::{NO_SLOTS, PIECE_SIZE, SERVICE};
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Reset, Setup, Tee, Uberapp};
use spin::{Mutex, Once};

use crate::secret::Vault;

/// What the uberapp needs from its board.
pub trait Board: Sync {
    /// The board's name in an image.
    const NAME: &'static str;

    /// How long a new image may run unconfirmed before the board reboots. Zero is no limit.
    fn confirm_timeout(&self) -> Duration;

    /// Runs `work` while no guest and no device can see or alter the card's transfers, or answers
    /// [`CallError::BUSY`] without running it. Only one core's work runs at a time.
    fn with_card<R>(
        &self,
        hypervisor: &dyn Hypervisor,
        work: impl FnOnce(&mut dyn Card) -> R,
    ) -> Result<R, CallError>;
}

/// What the loader handed over, apart from the secret.
struct Origin {
    slots: Option<(Layout, Slot)>,
    on_trial: bool,
    device_id: [u8; 16],
    version: u64,
    measurement: Digest,
    head_size: usize,
}

struct Transfer {
    updater: Updater<'static>,
    piece: [u8; PIECE_SIZE],
}

/// The uberapp.
pub struct Update<B> {
    board: B,
    origin: Once<Origin>,
    head: Mutex<[u8; MAX_HEAD_SIZE]>,
    vault: Vault,
    /// The second at which an unconfirmed image is given up; 0 for never.
    deadline: AtomicU64,
    /// Whether the card is known to confirm the running slot. The loader does not tell a confirmed
    /// image from one that stands in for it, so this is false until the card's state has been read.
    is_confirmed: AtomicBool,
    transfer: Mutex<Transfer>,
}

impl<B: Board> Update<B> {
    /// The uberapp for this board.
    pub const fn new(board: B) -> Self {
        Self {
            board,
            origin: Once::new(),
            head: Mutex::new([0; _]),
            vault: Vault::new(),
            deadline: AtomicU64::new(0),
            is_confirmed: AtomicBool::new(false),
            transfer: Mutex::new(Transfer {
                updater: Updater::new(B::NAME, Slot::A),
                piece: [0; _],
            }),
        }
    }

    /// Keeps the measurements and the secret. The core wipes the loader's copy.
    fn inherit(&self, provenance: &Provenance) -> Result<&Origin, Error> {
        let head = Unverified::parse(&provenance.head);
        let head = head.map_err(|_| Error::Other("the loader passed no manifest"))?;
        let slot = match provenance.slot {
            1 => Some(Slot::A),
            2 => Some(Slot::B),
            _ => None,
        };
        if slot.is_some() {
            // The first release's loader reads a slot twice, and passes on a signer that it has not
            // checked. TEEs bind keys to that signer.
            let policy = Policy {
                board: B::NAME,
                keys: &[*head.named_signer()],
                lowest_version: 0,
            };
            let verified = head.verify(&policy);
            verified.map_err(|_| Error::Other("the card gave the loader a damaged signature"))?;
        }
        if provenance.device_id != [0; 16] {
            self.vault.store(&provenance.secret);
        }
        self.head.lock().copy_from_slice(&provenance.head);
        let (updater, measurement) = (
            &mut self.transfer.lock().updater,
            digest(head.signed_bytes()),
        );
        updater.set_running(slot.unwrap_or(Slot::A));
        updater.set_measurement(measurement);
        Ok(self.origin.call_once(|| Origin {
            slots: Layout::new(provenance.slot_size).zip(slot),
            on_trial: provenance.on_trial != 0,
            device_id: provenance.device_id,
            version: head.version(),
            measurement,
            head_size: head.head_size(),
        }))
    }

    /// Wipes the device's secret. It waits for no lock, and runs before every reset.
    pub fn wipe(&self) {
        self.vault.wipe();
    }

    /// Copies the device's secret for another uberapp, which must wipe its copy. False if the
    /// device has none.
    pub fn secret(&self, into: &mut Secret) -> bool {
        self.vault.load(into)
    }

    /// The record by which a TEE detects an old copy of its storage.
    pub fn rollback_record(
        &self,
        hypervisor: &dyn Hypervisor,
    ) -> Result<RollbackRecord, CallError> {
        Ok(*self.state(hypervisor)?.rollback_record())
    }

    /// Replaces that record, atomically under power loss.
    pub fn set_rollback_record(
        &self,
        hypervisor: &dyn Hypervisor,
        record: &RollbackRecord,
    ) -> Result<(), CallError> {
        self.with_device(hypervisor, |device| device.set_rollback_record(record))
    }

    /// Reads the card's state, and notes whether it confirms the running slot.
    fn state(&self, hypervisor: &dyn Hypervisor) -> Result<State, CallError> {
        let state = self.with_device(hypervisor, |device| device.state())?;
        let slots = self.origin.get().and_then(|origin| origin.slots);
        if slots.is_some_and(|(_, running)| running == state.confirmed_slot()) {
            self.is_confirmed.store(true, Relaxed);
        }
        Ok(state)
    }

    fn with_device<R>(
        &self,
        hypervisor: &dyn Hypervisor,
        work: impl FnOnce(&mut Device<&mut dyn Card>) -> Result<R, ravelin_boot_slots::Error>,
    ) -> Result<R, CallError> {
        let slots = self.origin.get().and_then(|origin| origin.slots);
        let (layout, _) = slots.ok_or(NO_SLOTS)?;
        let board = &self.board;
        let result = board.with_card(hypervisor, |card| work(&mut Device::new(card, layout)))?;
        result.map_err(|error| {
            hypervisor.log(format_args!("refused: {error}"));
            calls::code(error)
        })
    }
}

impl<B: Board> Uberapp for Update<B> {
    fn name(&self) -> &'static str {
        "update"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        let timeout = self.board.confirm_timeout();
        if self.inherit(&setup.boot_record().provenance)?.on_trial && !timeout.is_zero() {
            let deadline = setup.now().saturating_add(timeout).as_secs();
            self.deadline.store(deadline.saturating_add(1), Relaxed);
        }
        setup.answer_calls(service(SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        self.answer(hypervisor, call)
    }

    fn tee_call(&self, hypervisor: &dyn Hypervisor, tee: &dyn Tee, call: &Call) -> Reply {
        self.answer_tee(hypervisor, tee, call)
    }

    fn tick(&self, hypervisor: &dyn Hypervisor) {
        let deadline = self.deadline.load(Relaxed);
        let expired = deadline != 0 && hypervisor.now().as_secs() >= deadline;
        if expired && self.deadline.swap(0, Relaxed) != 0 {
            hypervisor.log(format_args!("the new image was not confirmed in time"));
            hypervisor.reset(Reset::Reboot);
        }
    }

    fn before_reset(&self, _: &dyn Hypervisor) {
        self.wipe();
    }
}
