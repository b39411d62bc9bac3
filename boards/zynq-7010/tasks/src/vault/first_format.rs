//! Reads the vault's format 1: a `secure-storage` store with a block in each 4 KiB of the banks.

use ravelin_secure_storage::{Cursor, Error, Medium, NoAnchor, Owner, Store};

use super::journal::{BANK_SIZE, BANKS, Flash, START};
use super::protocol::{MAX_VALUE, Status};
use super::table::Table;

const BLOCK: usize = 4096;
const MAGIC: [u8; 8] = *b"RVLSTORE";

/// The store's blocks, which are never written.
struct Blocks<'a, F> {
    flash: &'a mut F,
    was_read: [bool; BANKS.len()],
}

impl<'a, F: Flash> Blocks<'a, F> {
    fn new(flash: &'a mut F) -> Self {
        let was_read = [false; _];
        Self { flash, was_read }
    }

    fn open(&mut self, key: &[u8; 32]) -> Result<Store<&mut Self, NoAnchor, BLOCK>, Error> {
        // Only writing needs nonces.
        Store::open(self, NoAnchor, key, |_: &mut [u8]| {})
    }
}

impl<F: Flash> Medium for Blocks<'_, F> {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        let offset = block.saturating_mul(BLOCK as u32);
        let Some(was_read) = self.was_read.get_mut((offset / BANK_SIZE) as usize) else {
            into.fill(0xff);
            return Ok(());
        };
        *was_read = true;
        self.flash.read(START + offset, into).or(Err(Error::Io))
    }

    fn write(&mut self, _: u32, _: &[u8]) -> Result<(), Error> {
        Err(Error::NoSpace)
    }
}

/// Opening writes only if the store's very first write was cut short, and then it holds nothing.
const NEVER_STARTED: Error = Error::NoSpace;

fn status(error: Error) -> Status {
    match error {
        Error::NotFound | NEVER_STARTED => Status::NotFound,
        Error::Io => Status::FlashFailed,
        _ => Status::Damaged,
    }
}

/// Whether either of the store's two roots is there.
pub fn is_present(flash: &mut impl Flash) -> Result<bool, Status> {
    let mut starts = [[0; MAGIC.len()]; 2];
    flash.read(START, &mut starts[0])?;
    flash.read(START + BLOCK as u32, &mut starts[1])?;
    Ok(starts.contains(&MAGIC))
}

/// Reads one secret, and returns its length.
#[inline(never)]
pub fn get(
    flash: &mut impl Flash,
    key: &[u8; 32],
    owner: Owner,
    name: &[u8],
    value: &mut [u8],
) -> Result<usize, Status> {
    let mut blocks = Blocks::new(flash);
    let mut store = blocks.open(key).map_err(status)?;
    store.read(owner, name, 0, value).map_err(status)
}

/// Adds every secret to `table`. Returns a bank that none of them depends on, if there is one.
#[inline(never)]
pub fn export(
    flash: &mut impl Flash,
    key: &[u8; 32],
    table: &mut Table<'_>,
) -> Result<Option<u32>, Status> {
    let mut blocks = Blocks::new(flash);
    match blocks.open(key) {
        Ok(ref mut store) => {
            let (mut cursor, mut buffer) = (Cursor::default(), [0; MAX_VALUE]);
            while let Some(object) = store.list_all(&mut cursor).map_err(status)? {
                let value = match store.read(object.owner(), object.name(), 0, &mut buffer) {
                    Ok(length) => Some(&buffer[..length]),
                    Err(Error::Corrupt) => None,
                    Err(error) => return Err(status(error)),
                };
                table.append(object.owner(), object.name(), value)?;
            }
        }
        Err(NEVER_STARTED) => {}
        Err(error) => return Err(status(error)),
    }
    let unread = blocks.was_read.iter().rposition(|&was_read| !was_read);
    Ok(unread.map(|bank| BANKS[bank]))
}
