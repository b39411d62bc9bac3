//! One channel's share of the shadow memory.

use core::ops::Range;

use ravelin_hal::{BusAddress, GuestMemory, Registers};

use crate::block::{Block, Checker};
use crate::registers::BLOCK_SIZE;
use crate::{Config, Fifos, Refusal};

/// A word that the engine does not load holds the address of the guest's own block.
const ORIGIN: u32 = 24;
const SCRATCH: u32 = 28;

/// An array of blocks, named by their index.
pub struct Shadow<S> {
    memory: S,
    offset: u32,
    start: u32,
    capacity: u32,
}

impl<S: Registers> Shadow<S> {
    pub fn new(memory: S, config: &Config, channel: usize) -> Self {
        let capacity = config.blocks_per_channel;
        let offset = place(0, capacity.wrapping_mul(channel as u32));
        Self {
            memory,
            offset,
            start: config.shadow.0.wrapping_add(offset),
            capacity,
        }
    }

    pub fn address(&self, index: u32) -> u32 {
        place(self.start, index)
    }

    pub fn index(&self, address: u32) -> Option<u32> {
        Some(address.wrapping_sub(self.start) / BLOCK_SIZE).filter(|&index| index < self.capacity)
    }

    pub fn origin(&mut self, index: u32) -> u32 {
        self.read(index, ORIGIN)
    }

    pub fn block(&mut self, index: u32) -> Block {
        Block::from_words(|word| self.read(index, 4 * word as u32))
    }

    /// Copies the guest's chain from `head` to the blocks from `first`, and returns the index
    /// after the last one used.
    ///
    /// A ring is closed as soon as it returns to `head`. A loop to any other block is unrolled
    /// until the space runs out and is closed then, which keeps the work linear.
    pub fn copy_chain(
        &mut self,
        head: u32,
        first: u32,
        checker: &mut Checker<impl GuestMemory + ?Sized>,
    ) -> Result<u32, Refusal> {
        let mut origin = head;
        for index in first..self.capacity {
            let mut block = Block::fetch(BusAddress(origin), checker)?;
            self.write(index, ORIGIN, origin);
            origin = block.next;
            let follower = match origin {
                0 => None,
                _ if origin == head => Some(first),
                _ if index + 1 == self.capacity => {
                    let seen = (first..=index).find(|&seen| self.origin(seen) == origin);
                    Some(seen.ok_or(Refusal::ChainTooLong)?)
                }
                _ => Some(index + 1),
            };
            block.next = follower.map_or(0, |follower| self.address(follower));
            self.store(index, block);
            if follower != Some(index + 1) {
                return Ok(index + 1);
            }
        }
        Err(Refusal::ChainTooLong)
    }

    /// Has `fifos` do the blocks that read `fifo`, and takes their transfers out of the copy.
    /// False if it could not.
    pub fn pump(
        &mut self,
        blocks: Range<u32>,
        fifo: BusAddress,
        config: &Config,
        fifos: &mut impl Fifos,
    ) -> Result<bool, Refusal> {
        for index in blocks {
            let block = self.block(index);
            if block.source == fifo.0 || block.destination == fifo.0 {
                let destination = block
                    .filled_from(fifo, config)
                    .ok_or(Refusal::Target(fifo))?;
                if !fifos.pump(fifo, destination, block.length) {
                    return Ok(false);
                }
                self.store(index, block.without_transfer(self.address(index) + SCRATCH));
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn store(&mut self, index: u32, block: Block) {
        for (field, word) in block.words().into_iter().enumerate() {
            self.write(index, 4 * field as u32, word);
        }
    }

    fn read(&mut self, index: u32, field: u32) -> u32 {
        self.memory.read(place(self.offset, index) | field)
    }

    fn write(&mut self, index: u32, field: u32, value: u32) {
        self.memory.write(place(self.offset, index) | field, value);
    }
}

/// Where block `index` of an array lies. The shadow is checked to fit once, so this cannot wrap.
fn place(array: u32, index: u32) -> u32 {
    array.wrapping_add(index.wrapping_mul(BLOCK_SIZE))
}
