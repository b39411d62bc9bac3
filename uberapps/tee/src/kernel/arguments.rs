//! A call into a TA and its four parameters, whoever makes it.

use alloc::sync::Arc;
use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result, origin, ta};

use super::guest::{PageList, Ram};
use super::space::Space;
use crate::descriptor::PAGE;
use crate::machine::Machine;

/// A checked part of a shared buffer.
pub struct MemoryRef {
    memory: Arc<PageList>,
    offset: usize,
    size: usize,
}

impl MemoryRef {
    pub fn new(memory: Arc<PageList>, offset: usize, size: usize) -> Result<Self> {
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
    pub fn read(&self, ram: &Ram<impl Machine>, limit: usize) -> Result<Vec<u8>> {
        if self.size > limit {
            return Err(Error::BAD_PARAMETERS);
        }
        let mut bytes = alloc::vec![0; self.size];
        ram.gather(&self.memory, self.offset, &mut bytes)?;
        Ok(bytes)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Copies a part of a buffer of Linux's.
    pub fn read_at(&self, ram: &Ram<impl Machine>, offset: usize, into: &mut [u8]) -> Result {
        if into.len() > self.size.saturating_sub(offset) {
            return Err(Error::BAD_PARAMETERS);
        }
        ram.gather(&self.memory, self.offset + offset, into)
    }

    /// Fills the start of a buffer of Linux's with a short answer.
    pub fn write(&self, ram: &Ram<impl Machine>, bytes: &[u8]) -> Result {
        if bytes.len() > self.size {
            return Err(Error::SHORT_BUFFER);
        }
        ram.scatter(&self.memory, self.offset, bytes)
    }
}

#[derive(Default)]
pub struct Arguments {
    /// As the TA gets them, and afterwards as it left them.
    pub raw: ta::Parameters,
    pub buffers: [Option<MemoryRef>; 4],
}

impl Arguments {
    pub fn set_value(&mut self, index: usize, kind: u8, values: [u64; 2]) {
        self.raw.types |= u64::from(kind) << (4 * index);
        self.raw.values[index] = values.map(|value| value & 0xffff_ffff);
    }

    /// `None` is a null buffer.
    pub fn set_memory(&mut self, index: usize, kind: u8, buffer: Option<MemoryRef>) {
        self.raw.types |= u64::from(kind) << (4 * index);
        self.raw.values[index] = [0, buffer.as_ref().map_or(0, |buffer| buffer.size as u64)];
        self.buffers[index] = buffer;
    }

    /// Maps the buffers into a TA, until [`Space::unmap_parameters`].
    pub fn map(&mut self, space: &mut Space<impl Machine>) -> Result {
        for (buffer, [address, _]) in self.buffers.iter().zip(&mut self.raw.values) {
            if let Some(MemoryRef {
                memory,
                offset,
                size,
            }) = buffer
            {
                let start = memory.start + offset;
                let pages = &memory.pages[start / PAGE..(start + size).div_ceil(PAGE)];
                *address =
                    space.map_parameter(pages, memory.is_guest_memory)? + (start % PAGE) as u64;
            }
        }
        Ok(())
    }
}

/// One call into a TA.
pub struct Request {
    pub arguments: Arguments,
    /// When it counts as cancelled.
    pub deadline: Option<u64>,
    /// Who gave the result.
    pub origin: u32,
}

impl Request {
    pub fn new<M: Machine>(arguments: Arguments, timeout: u32) -> Self {
        let deadline = (timeout != ta::TIMEOUT_INFINITE).then(|| M::now() + u64::from(timeout));
        Self {
            arguments,
            deadline,
            origin: origin::TEE,
        }
    }
}
