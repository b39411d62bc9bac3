//! The four parameters of a call into a TA, whoever makes it.

use alloc::sync::Arc;
use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result, ta};

use crate::guest::{self, Shared};
use crate::heap::PAGE;
use crate::space::Space;

/// A checked part of a shared buffer.
pub struct View {
    memory: Arc<Shared>,
    offset: usize,
    size: usize,
}

impl View {
    pub fn new(memory: Arc<Shared>, offset: usize, size: usize) -> Result<Self> {
        if !memory.holds(offset, size) {
            return Err(Error::BAD_PARAMETERS);
        }
        Ok(Self {
            memory,
            offset,
            size,
        })
    }

    /// A private copy of a short buffer of Linux's, if it has at most `limit` bytes.
    pub fn read(&self, limit: usize) -> Result<Vec<u8>> {
        if self.size > limit {
            return Err(Error::BAD_PARAMETERS);
        }
        let mut bytes = alloc::vec![0; self.size];
        for (offset, byte) in (self.offset..).zip(bytes.chunks_mut(1)) {
            guest::read(self.memory.address_of(offset)?.0, byte)?;
        }
        Ok(bytes)
    }

    /// Fills the start of a buffer of Linux's with a short answer.
    pub fn write(&self, bytes: &[u8]) -> Result {
        if bytes.len() > self.size {
            return Err(Error::SHORT_BUFFER);
        }
        let mut bytes = (self.offset..).zip(bytes.chunks(1));
        bytes.try_for_each(|(offset, byte)| guest::write(self.memory.address_of(offset)?.0, byte))
    }
}

#[derive(Default)]
pub struct Arguments {
    /// As the TA gets them, and afterwards as it left them.
    pub raw: ta::Parameters,
    pub views: [Option<View>; 4],
}

impl Arguments {
    pub fn set_value(&mut self, index: usize, kind: u8, values: [u64; 2]) {
        self.raw.types |= u64::from(kind) << (4 * index);
        self.raw.values[index] = values.map(|value| value & 0xffff_ffff);
    }

    /// `None` is a null buffer.
    pub fn set_memory(&mut self, index: usize, kind: u8, view: Option<View>) {
        self.raw.types |= u64::from(kind) << (4 * index);
        self.raw.values[index] = [0, view.as_ref().map_or(0, |view| view.size as u64)];
        self.views[index] = view;
    }

    /// Maps the buffers into a TA, until [`Space::reclaim`].
    pub fn lend(&mut self, space: &mut Space) -> Result {
        for (view, [address, _]) in self.views.iter().zip(&mut self.raw.values) {
            if let Some(View {
                memory,
                offset,
                size,
            }) = view
            {
                let start = memory.start + offset;
                let pages = &memory.pages[start / PAGE..(start + size).div_ceil(PAGE)];
                *address = space.lend(pages, memory.is_guests)? + (start % PAGE) as u64;
            }
        }
        Ok(())
    }
}
