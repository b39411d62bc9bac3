//! A table whose every change is in flash before it is acknowledged.

use ravelin_secure_storage::Owner;

use super::first_format;
use super::journal::{BANK_SIZE, BANKS, BORROWED_BANK, Flash, Head, Journal, START, commit_size};
use super::protocol::{Request, Status};
use super::table::{TABLE_SIZE, Table};
use super::wear::Wear;

/// A chore: the first format is still in flash, under a key that other devices may have.
const ERASE_FIRST_FORMAT: u32 = 1 << 0;
/// A chore: the borrowed bank is yet to be left blank, as it was found.
const RETURN_BORROWED_BANK: u32 = 1 << 1;

/// The task's secrets.
#[derive(Clone, Copy)]
pub struct Keys {
    /// From the device's own secret, if it has one. Everything is written under this.
    pub device: Option<[u8; 32]>,
    /// From the image's encryption key. It opens the first format.
    pub image: [u8; 32],
}

#[derive(Clone, Copy)]
enum Contents {
    /// No vault has been written yet.
    Nothing,
    Journal(Head),
    /// It could not be converted, for this reason, and so can only be read.
    FirstFormat(Status),
}

/// The vault.
pub struct FlashVault<'a, F> {
    journal: Journal<F>,
    keys: Keys,
    table: Table<'a>,
    /// `None` at first and after a failure, when only the flash knows what it holds.
    contents: Option<Contents>,
    wear: Wear,
}

impl<'a, F: Flash> FlashVault<'a, F> {
    /// The flash is first read at the first request.
    pub fn new(flash: F, keys: Keys, memory: &'a mut [u8; TABLE_SIZE]) -> Self {
        Self {
            journal: Journal(flash),
            keys,
            table: Table::new(memory),
            contents: None,
            wear: Wear::new(),
        }
    }

    /// Gives the seconds since boot, with which clients earn the right to write more.
    pub fn set_time(&mut self, seconds: u64) {
        self.wear.set_time(seconds);
    }

    /// Does a request, and returns how much of `answer` it filled. A change that fails with
    /// [`Status::FlashFailed`], or meets a power cut, happened in full or not at all.
    pub fn handle(
        &mut self,
        owner: Owner,
        request: Request<'_>,
        answer: &mut [u8],
    ) -> Result<usize, Status> {
        let contents = self.contents.map_or_else(|| self.open(), Ok)?;
        self.contents = Some(contents);
        match (contents, request) {
            (Contents::FirstFormat(_), Request::Get(name)) => {
                first_format::get(&mut self.journal.0, &self.keys.image, owner, name, answer)
            }
            (Contents::FirstFormat(reason), _) => Err(reason),
            (_, Request::Get(_)) => self.table.handle(owner, request, answer),
            (Contents::Journal(head), Request::Put(name, value))
                if head.has_both_copies && self.table.holds(owner, name, value) =>
            {
                Ok(0)
            }
            // A removal is charged but never refused, so a secret can always be withdrawn.
            (_, Request::Put(..)) if !self.wear.allows(owner) => Err(Status::TooOften),
            _ => {
                self.table.handle(owner, request, answer)?;
                self.contents = None;
                let mut head = match contents {
                    Contents::Journal(head) => head,
                    _ => self.claim_flash()?,
                };
                self.wear.charge(owner, commit_size(&self.table));
                self.commit(&mut head)?;
                self.contents = Some(Contents::Journal(head));
                Ok(0)
            }
        }
    }

    fn key(&self) -> Result<[u8; 32], Status> {
        self.keys.device.ok_or(Status::NoDeviceSecret)
    }

    fn commit(&mut self, head: &mut Head) -> Result<(), Status> {
        self.journal.commit(head, &self.key()?, &mut self.table)
    }

    fn open(&mut self) -> Result<Contents, Status> {
        self.table.length = 0;
        let mut head = if let Some(newest) = self.journal.find_newest()? {
            self.journal.load(newest, &self.key()?, &mut self.table)?
        } else if first_format::is_present(&mut self.journal.0)? {
            match self.convert() {
                Ok(head) => head,
                Err(reason) => return Ok(Contents::FirstFormat(reason)),
            }
        } else {
            return self.key().map(|_| Contents::Nothing);
        };
        if head.chores != 0 && self.do_chores(&mut head).is_err() {
            // A flash that cannot be changed can still be read.
            let newest = self.journal.find_newest()?.ok_or(Status::FlashFailed)?;
            head = self.journal.load(newest, &self.key()?, &mut self.table)?;
        }
        Ok(Contents::Journal(head))
    }

    /// The first snapshot makes every bank the vault's, so none may hold anything else.
    fn claim_flash(&mut self) -> Result<Head, Status> {
        for bank in BANKS {
            if !self.journal.is_free(bank)? && !self.journal.is_filled(bank, BANK_SIZE, 0)? {
                return Err(Status::FlashInUse);
            }
        }
        self.journal.begin(START, 0)
    }

    /// Writes the first format's secrets as a snapshot, and changes nothing that they depend on.
    fn convert(&mut self) -> Result<Head, Status> {
        self.key()?;
        let unused = first_format::export(&mut self.journal.0, &self.keys.image, &mut self.table)?;
        let mut head = match unused {
            Some(bank) => self.journal.begin(bank, ERASE_FIRST_FORMAT)?,
            None if self.journal.is_free(BORROWED_BANK)? => {
                let chores = ERASE_FIRST_FORMAT | RETURN_BORROWED_BANK;
                self.journal.begin(BORROWED_BANK, chores)?
            }
            None => return Err(Status::FlashInUse),
        };
        self.commit(&mut head).map(|()| head)
    }

    /// Each step can be repeated after a power cut.
    fn do_chores(&mut self, head: &mut Head) -> Result<(), Status> {
        if head.bank() == BORROWED_BANK {
            self.journal.advance(head)?;
            self.commit(head)?;
        }
        let is_borrowed = head.chores & RETURN_BORROWED_BANK != 0;
        let banks = BANKS
            .into_iter()
            .chain(is_borrowed.then_some(BORROWED_BANK));
        for bank in banks.filter(|&bank| bank != head.bank()) {
            self.journal.erase(bank)?;
        }
        head.chores = 0;
        self.commit(head)
    }
}
