//! What the hypervisor remembers of the store: the mark that tells its latest state from older ones.

use ravelin_abi::call::CallError;
use ravelin_abi::trusted_os::{
    READ_ROLLBACK_RECORD, READ_STORE_MARK, ROLLBACK_RECORD_SIZE, WRITE_ROLLBACK_RECORD,
    WRITE_STORE_MARK,
};
use ravelin_secure_storage::{Error, Mark};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::rpc::Channel;
use crate::machine::Machine;

/// How long Linux may keep the card from the hypervisor, in milliseconds.
const CARD_TIMEOUT: u64 = 30_000;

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
    fn read(channel: &Channel<impl Machine>) -> Result<Self, Error> {
        let mut record = Self::new_zeroed();
        call(channel, READ_ROLLBACK_RECORD, record.as_mut_bytes())?;
        if record.format != 0 {
            return Err(Error::Unsupported);
        }
        Ok(record)
    }
}

/// Makes a hypercall, sleeping on `channel` while the card is busy.
fn call<M: Machine>(channel: &Channel<M>, function: u32, buffer: &mut [u8]) -> Result<(), Error> {
    let deadline = M::now() + CARD_TIMEOUT;
    loop {
        match M::hypercall(function, buffer) {
            Ok(_) => return Ok(()),
            Err(CallError::BUSY) if M::now() < deadline => channel.sleep(1),
            Err(error) => {
                log!("storage: the hypervisor cannot reach the rollback record: {error:?}");
                return Err(Error::Io);
            }
        }
    }
}

/// The `store-epoch` that the card's store has reached.
pub fn card_epoch(channel: &Channel<impl Machine>) -> Result<u32, Error> {
    Ok(Record::read(channel)?.epoch)
}

/// Where the hypervisor keeps the store's mark.
#[derive(Clone, Copy)]
pub enum MarkLocation {
    /// On the card. Each new mark is recorded with this epoch.
    Card { epoch: u32 },
    /// In its own memory, which outlasts a restart of the TEE.
    Memory,
}

impl MarkLocation {
    /// As [`ravelin_secure_storage::Anchor::load`].
    pub fn load(self, channel: &Channel<impl Machine>) -> Result<Option<Mark>, Error> {
        match self {
            Self::Card { .. } => Ok(Some(Mark(Record::read(channel)?.mark))),
            Self::Memory => {
                let mut mark = Mark::BLANK;
                call(channel, READ_STORE_MARK, &mut mark.0)?;
                Ok((mark != Mark::BLANK).then_some(mark))
            }
        }
    }

    pub fn store(self, channel: &Channel<impl Machine>, mut mark: Mark) -> Result<(), Error> {
        match self {
            Self::Card { epoch } => {
                let mut record = Record {
                    mark: mark.0,
                    epoch,
                    ..Record::new_zeroed()
                };
                call(channel, WRITE_ROLLBACK_RECORD, record.as_mut_bytes())
            }
            Self::Memory => call(channel, WRITE_STORE_MARK, &mut mark.0),
        }
    }
}
