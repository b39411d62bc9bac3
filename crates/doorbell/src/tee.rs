//! Calling TEEs, and lending them a page.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU8;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{self, LEND, MAX_TEES, STATUS, TAKE_BACK, TeeStatus};

use crate::{Doorbell, Error};

const PAGE: usize = 4096;

#[repr(align(4096))]
struct Page([AtomicU8; PAGE]);

/// A page that a TEE shares until this is dropped. A program that is killed leaves it lent.
pub struct LentPage {
    page: Box<Page>,
    doorbell: Doorbell,
    /// The TEE's index, the address and the size.
    loan: [u64; 3],
}

impl Doorbell {
    /// Every TEE, in the order of their indices.
    pub fn tees(&mut self) -> Result<Vec<TeeStatus>, Error> {
        let each = (0..MAX_TEES as u64)
            .map(|index| self.fetch(STATUS, &[index]).map(|(status, _)| status));
        each.take_while(|it| !matches!(it, Err(Error::Call(CallError::INVALID_ARGUMENT))))
            .collect()
    }

    /// Calls a TEE with up to five arguments. It takes no lock, so calls on several cores run at
    /// once, and Linux schedules and signals the caller meanwhile as usual.
    pub fn call_tee(&self, index: u8, arguments: &[usize]) -> Result<[usize; 3], Error> {
        let mut registers = [tee::call(index) as usize, 0, 0, 0, 0, 0];
        registers
            .get_mut(1..=arguments.len())
            .ok_or(Error::TooLarge)?
            .copy_from_slice(arguments);
        match self.mapping.call(registers) {
            [0, results @ ..] => Ok(results),
            [status, ..] => Err(Error::Call(CallError(status as i32))),
        }
    }
}

impl LentPage {
    /// Lends a zeroed page, for reading and writing, to the TEE with this index.
    pub fn new(index: u8) -> Result<Self, Error> {
        let page = Box::new(Page([const { AtomicU8::new(0) }; PAGE]));
        let loan = [
            index.into(),
            physical_address(&page).map_err(Error::Memory)?,
            PAGE as u64,
        ];
        let mut doorbell = Doorbell::open()?;
        doorbell.call(LEND, &[loan[0], loan[1], loan[2], 1])?;
        Ok(Self {
            page,
            doorbell,
            loan,
        })
    }

    /// Its bytes, which the TEE may change at any time.
    pub fn bytes(&self) -> &[AtomicU8] {
        &self.page.0
    }

    /// Where the TEE sees it.
    pub fn address(&self) -> u64 {
        self.loan[1]
    }
}

impl Drop for LentPage {
    fn drop(&mut self) {
        let _ = self.doorbell.call(TAKE_BACK, &self.loan);
    }
}

/// Locks a page in RAM, and finds it.
fn physical_address(page: &Page) -> io::Result<u64> {
    const FRAME: u64 = (1 << 55) - 1;
    let start = page.0.as_ptr();
    // SAFETY: neither call changes the page's contents.
    let size = unsafe {
        if libc::mlock(start.cast(), PAGE) != 0 {
            return Err(io::Error::last_os_error());
        }
        libc::sysconf(libc::_SC_PAGESIZE) as u64
    };
    let (address, mut entry) = (start.addr() as u64, [0; 8]);
    File::open("/proc/self/pagemap")?.read_exact_at(&mut entry, address / size * 8)?;
    match u64::from_ne_bytes(entry) & FRAME {
        0 => Err(io::ErrorKind::PermissionDenied.into()),
        frame => Ok(frame * size + address % size),
    }
}
