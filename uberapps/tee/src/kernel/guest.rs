//! Linux's memory. Any of it may change or vanish at any time, so it is only ever copied.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::Range;

use ravelin_abi::tee::payload::BASE;
use ravelin_optee_abi::message::{self, PAGES_PER_LIST, Parameter};
use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;

use crate::descriptor::PAGE;
use crate::machine::Machine;

/// The TEE's own memory is in here, whatever range Linux's RAM spans.
const PRIVATE: Range<u64> = BASE..1 << 32;

/// Linux's RAM. Every address that Linux gives is checked here.
pub struct Ram<M> {
    range: Range<u64>,
    machine: PhantomData<fn() -> M>,
}

impl<M: Machine> Ram<M> {
    pub fn new(range: Range<u64>) -> Self {
        Self {
            range,
            machine: PhantomData,
        }
    }

    fn contains(&self, address: u64, length: usize) -> bool {
        let end = address.saturating_add(length as u64);
        self.range.start <= address
            && end <= self.range.end
            && (end <= PRIVATE.start || address >= PRIVATE.end)
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Result {
        let is_copied = self.contains(address, into.len()) && M::read_guest(address, into);
        is_copied.then_some(()).ok_or(Error::BAD_PARAMETERS)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        let is_copied = self.contains(address, bytes.len()) && M::write_guest(address, bytes);
        is_copied.then_some(()).ok_or(Error::BAD_PARAMETERS)
    }

    /// The buffer that a temporary-memory parameter describes.
    pub fn page_list(&self, parameter: &Parameter) -> Result<PageList> {
        let (start, size) = (parameter.a as usize % PAGE, parameter.b as usize);
        let count = start.saturating_add(size).div_ceil(PAGE);
        let mut pages = M::try_vec(count)?;
        let mut next = parameter.a - start as u64;
        while pages.len() < count {
            if parameter.attribute & message::NONCONTIG == 0 {
                pages.push(next);
                next = next.saturating_add(PAGE as u64);
                continue;
            }
            let done = pages.len();
            pages.resize(count.min(done + PAGES_PER_LIST), 0);
            self.read(next, pages[done..].as_mut_bytes())?;
            if pages.len() < count {
                self.read(next + PAGES_PER_LIST as u64 * 8, next.as_mut_bytes())?;
            }
        }
        let is_page = |&page: &u64| page.is_multiple_of(PAGE as u64) && self.contains(page, PAGE);
        if !pages.iter().all(is_page) {
            return Err(Error::BAD_PARAMETERS);
        }
        Ok(PageList {
            pages,
            start,
            size,
            is_guest_memory: true,
        })
    }

    /// Copies from `offset` in a buffer of Linux's.
    pub fn gather(&self, buffer: &PageList, offset: usize, into: &mut [u8]) -> Result {
        buffer.each_piece(offset, into.len(), |address, piece| {
            self.read(address, &mut into[piece])
        })
    }

    /// Copies to `offset` in a buffer of Linux's.
    pub fn scatter(&self, buffer: &PageList, offset: usize, bytes: &[u8]) -> Result {
        buffer.each_piece(offset, bytes.len(), |address, piece| {
            self.write(address, &bytes[piece])
        })
    }
}

/// A buffer in scattered pages: Linux's, or a calling TA's.
pub struct PageList {
    pub pages: Vec<u64>,
    /// Where it starts in the first page.
    pub start: usize,
    pub size: usize,
    pub is_guest_memory: bool,
}

impl PageList {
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

    fn each_piece(
        &self,
        offset: usize,
        length: usize,
        mut copy: impl FnMut(u64, Range<usize>) -> Result,
    ) -> Result {
        let mut done = 0;
        while done < length {
            let (address, room) = self.address_of(offset + done)?;
            let end = length.min(done + room);
            copy(address, done..end)?;
            done = end;
        }
        Ok(())
    }
}
