//! Linux's memory. Any of it may change or vanish at any time, so it is only ever copied.

use alloc::vec::Vec;
use core::ops::Range;

use ravelin_abi::tee::payload::BASE;
use ravelin_optee_abi::message::{self, PAGES_PER_LIST, Parameter};
use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;

use crate::heap::{self, PAGE};
use crate::{cpu, system};

/// Where the kernel sees Linux's address 0.
pub const WINDOW: u64 = 32 << 30;
pub const WINDOW_SIZE: u64 = 8 << 30;
/// Our own memory is in here, whatever range Linux's RAM spans.
const PRIVATE: Range<u64> = BASE..1 << 32;

fn locate(address: u64, length: usize) -> Result<*mut u8> {
    let ram = &system::get().guest;
    let end = address.saturating_add(length as u64);
    let is_ram =
        ram.start <= address && end <= ram.end && (end <= PRIVATE.start || address >= PRIVATE.end);
    is_ram
        .then(|| (WINDOW + address) as *mut u8)
        .ok_or(Error::BAD_PARAMETERS)
}

pub fn read(address: u64, into: &mut [u8]) -> Result {
    let from = locate(address, into.len())?;
    // SAFETY: `from` is not our memory, and the copy survives a page that is not Linux's either.
    let copied = unsafe { cpu::copy_guest(into.as_mut_ptr(), from, into.len()) };
    copied.then_some(()).ok_or(Error::BAD_PARAMETERS)
}

pub fn write(address: u64, bytes: &[u8]) -> Result {
    let to = locate(address, bytes.len())?;
    // SAFETY: as in `read`.
    let copied = unsafe { cpu::copy_guest(to, bytes.as_ptr(), bytes.len()) };
    copied.then_some(()).ok_or(Error::BAD_PARAMETERS)
}

/// A buffer in scattered pages: Linux's, or a calling TA's.
pub struct Shared {
    pub pages: Vec<u64>,
    /// Where it starts in the first page.
    pub start: usize,
    pub size: usize,
    pub is_guests: bool,
}

impl Shared {
    /// The buffer that a temporary-memory parameter describes.
    pub fn from_parameter(parameter: &Parameter) -> Result<Self> {
        let (start, size) = (parameter.a as usize % PAGE, parameter.b as usize);
        let count = start.saturating_add(size).div_ceil(PAGE);
        let mut pages = heap::vector(count)?;
        let mut next = parameter.a - start as u64;
        while pages.len() < count {
            if parameter.attribute & message::NONCONTIG == 0 {
                pages.push(next);
                next = next.saturating_add(PAGE as u64);
                continue;
            }
            let done = pages.len();
            pages.resize(count.min(done + PAGES_PER_LIST), 0);
            read(next, pages[done..].as_mut_bytes())?;
            if pages.len() < count {
                read(next + PAGES_PER_LIST as u64 * 8, next.as_mut_bytes())?;
            }
        }
        let is_page = |&page: &u64| page.is_multiple_of(PAGE as u64) && locate(page, PAGE).is_ok();
        if !pages.iter().all(is_page) {
            return Err(Error::BAD_PARAMETERS);
        }
        Ok(Self {
            pages,
            start,
            size,
            is_guests: true,
        })
    }

    pub fn holds(&self, offset: usize, length: usize) -> bool {
        offset
            .checked_add(length)
            .is_some_and(|end| end <= self.size)
    }

    /// The address of a byte, and how many more are in its page.
    pub fn address_of(&self, offset: usize) -> Result<(u64, usize)> {
        if !self.holds(offset, 1) {
            return Err(Error::BAD_PARAMETERS);
        }
        let (page, within) = ((self.start + offset) / PAGE, (self.start + offset) % PAGE);
        Ok((
            self.pages[page] + within as u64,
            (PAGE - within).min(self.size - offset),
        ))
    }

    pub fn read(&self, into: &mut [u8]) -> Result {
        self.each_piece(into.len(), |address, piece| read(address, &mut into[piece]))
    }

    pub fn write(&self, bytes: &[u8]) -> Result {
        self.each_piece(bytes.len(), |address, piece| write(address, &bytes[piece]))
    }

    fn each_piece(
        &self,
        length: usize,
        mut copy: impl FnMut(u64, Range<usize>) -> Result,
    ) -> Result {
        let mut done = 0;
        while done < length {
            let (address, room) = self.address_of(done)?;
            let end = length.min(done + room);
            copy(address, done..end)?;
            done = end;
        }
        Ok(())
    }
}
