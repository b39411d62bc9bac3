//! What the hypervisor remembers of the store, and so which kind of storage the device has.

use ravelin_abi::call::CallError;
use ravelin_abi::trusted_os::{
    READ_ROLLBACK_RECORD, READ_STORE_MARK, ROLLBACK_RECORD_SIZE, SLOT_STATE, WRITE_ROLLBACK_RECORD,
    WRITE_STORE_MARK,
};
use ravelin_secure_storage::{Anchor, Error, Mark};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::sync::SpinLock;
use crate::thread::Thread;
use crate::{cpu, hypervisor, random, system};

/// How long Linux may keep the card from the hypervisor, in milliseconds.
const CARD_PATIENCE: u64 = 30_000;

/// The storage that a device has. Nothing that Linux does changes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It has none, for this reason.
    None(&'static str),
    /// The hypervisor keeps the store's mark in memory, until the board resets.
    PerBoot,
    /// The card has a rollback record.
    Anchored,
}

/// This device's storage. It never waits for Linux.
pub fn kind() -> Kind {
    static KIND: SpinLock<Option<Kind>> = SpinLock::new(None);
    *KIND.lock().get_or_insert_with(|| {
        let system = system::get();
        let slot = hypervisor::exchange(SLOT_STATE, &mut []);
        if system::store_key(None).is_err() {
            Kind::None("it has no secret")
        } else if random::fill(&mut [0]).is_err() {
            Kind::None("it has no random numbers")
        } else if !matches!(slot, Ok(0) | Err(CallError::NOT_SUPPORTED)) {
            Kind::Anchored
        } else if system.allows_storage_rollback || system.is_emulated {
            Kind::PerBoot
        } else {
            Kind::None(
                "it cannot detect an older store after a reboot, and board.toml does not set \
                 trusted-os.allow-storage-rollback",
            )
        }
    })
}

/// The card's rollback record, which is all zeros on a new card.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Record {
    mark: [u8; 24],
    epoch: u32,
    /// Zero in the first format, which is the only one.
    format: u32,
    reserved: [u8; ROLLBACK_RECORD_SIZE - 32],
}

impl Record {
    fn read() -> Result<Self, Error> {
        let mut record = Self::new_zeroed();
        exchange(READ_ROLLBACK_RECORD, record.as_mut_bytes())?;
        if record.format != 0 {
            return Err(Error::Unsupported);
        }
        Ok(record)
    }
}

fn exchange(function: u32, buffer: &mut [u8]) -> Result<(), Error> {
    let deadline = cpu::now() + CARD_PATIENCE;
    loop {
        match hypervisor::exchange(function, buffer) {
            Ok(_) => return Ok(()),
            Err(CallError::BUSY) if cpu::now() < deadline => Thread::current().sleep(1),
            Err(error) => {
                log!("storage: the hypervisor cannot reach the rollback record: {error:?}");
                return Err(Error::Io);
            }
        }
    }
}

/// The `store-epoch` that the card's store has reached.
pub fn card_epoch() -> Result<u32, Error> {
    Ok(Record::read()?.epoch)
}

/// Where the hypervisor keeps the store's mark.
pub enum MarkKeeper {
    /// On the card. Each new mark is recorded with this epoch.
    Card { epoch: u32 },
    /// In its own memory, which outlasts a restart of the TEE.
    Memory,
}

impl Anchor for MarkKeeper {
    fn load(&mut self) -> Result<Option<Mark>, Error> {
        match self {
            Self::Card { .. } => Ok(Some(Mark(Record::read()?.mark))),
            Self::Memory => {
                let mut mark = Mark::BLANK;
                exchange(READ_STORE_MARK, &mut mark.0)?;
                Ok((mark != Mark::BLANK).then_some(mark))
            }
        }
    }

    fn store(&mut self, mut mark: Mark) -> Result<(), Error> {
        match *self {
            Self::Card { epoch } => {
                let mut record = Record {
                    mark: mark.0,
                    epoch,
                    ..Record::new_zeroed()
                };
                exchange(WRITE_ROLLBACK_RECORD, record.as_mut_bytes())
            }
            Self::Memory => exchange(WRITE_STORE_MARK, &mut mark.0),
        }
    }
}
