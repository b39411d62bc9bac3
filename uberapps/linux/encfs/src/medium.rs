//! The disk and the cipher together, and the room that is kept for a full disk.

use std::io::{Error, ErrorKind, Result};

use ravelin_encfs::protocol::Seal;

use crate::{Disk, Name};

/// Whatever holds the store's key. `messages` is cut into as many equal ones as there are seals.
pub trait Cipher: Send {
    /// Encrypts in place, and fills in the seals.
    fn encrypt(&mut self, messages: &mut [u8], seals: &mut [Seal]) -> Result<()>;
    /// Decrypts in place, or gives [`damaged`].
    fn decrypt(&mut self, messages: &mut [u8], seals: &[Seal]) -> Result<()>;
}

/// The error for bytes that are missing or not authentic.
pub fn damaged() -> Error {
    Error::new(ErrorKind::InvalidData, "the store is damaged")
}

/// Whether the store's bytes are to blame, and not the disk or the TA.
pub fn is_damage(error: &Error) -> bool {
    use ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    matches!(error.kind(), InvalidData | NotFound | UnexpectedEof)
}

/// Turns damage into `None`.
pub fn if_intact<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_damage(&error) => Ok(None),
        result => result.map(Some),
    }
}

pub fn is_full(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// More than the largest commit takes.
pub const RESERVE: u64 = 1 << 20;
const RESERVE_STEP: u64 = 32 << 10;

pub struct Medium {
    pub disk: Box<dyn Disk>,
    pub cipher: Box<dyn Cipher>,
    reserve: u64,
    /// After a failed sync, the disk's contents are unknown. Nothing more may be built on them.
    failure: Option<Error>,
}

impl Medium {
    pub fn new(mut disk: Box<dyn Disk>, cipher: Box<dyn Cipher>) -> Result<Self> {
        let reserve = disk.length(Name::Reserve)?.unwrap_or(0).min(RESERVE);
        Ok(Self {
            disk,
            cipher,
            reserve: reserve - reserve % RESERVE_STEP,
            failure: None,
        })
    }

    pub fn read(&mut self, name: Name, offset: u64, into: &mut [u8]) -> Result<()> {
        if_intact(self.disk.read(name, offset, into))?.ok_or_else(damaged)
    }

    pub fn sync(&mut self, names: &[Name]) -> Result<()> {
        self.disk.sync(names).inspect_err(|error| self.fail(error))
    }

    /// Stops all changes, and keeps the first cause.
    pub fn fail(&mut self, error: &Error) {
        self.failure.get_or_insert_with(|| copy(error));
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.as_ref().map(copy)
    }

    /// Runs `step`, and while the disk is full gives it some of the reserve and runs it again.
    pub fn with_reserve<T>(&mut self, mut step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match step(self) {
                Err(error) if is_full(&error) && self.reserve > 0 && self.failure.is_none() => {
                    self.reserve -= RESERVE_STEP;
                    self.disk.set_length(Name::Reserve, self.reserve)?;
                    // A journalling file system reuses the blocks only after this.
                    self.sync(&[Name::Reserve])?;
                }
                result => return result,
            }
        }
    }

    /// Fails unless the reserve holds `least` bytes, or can be made to.
    pub fn refill_reserve(&mut self, least: u64) -> Result<()> {
        while self.reserve < least {
            let filler = vec![0xff; RESERVE_STEP as usize];
            if let Err(error) = self.disk.write(Name::Reserve, self.reserve, &filler) {
                // Part of a step would be room that no commit can have.
                let _ = self.disk.set_length(Name::Reserve, self.reserve);
                return Err(error);
            }
            self.reserve += RESERVE_STEP;
        }
        Ok(())
    }
}

fn copy(error: &Error) -> Error {
    Error::new(error.kind(), error.to_string())
}
