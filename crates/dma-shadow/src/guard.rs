//! The guest's view of the engine's registers.

use ravelin_hal::{BusAddress, GuestAddress, GuestMemory, Registers};

use crate::block::{Checker, fifo_bit};
use crate::registers::*;
use crate::shadow::Shadow;
use crate::{Config, Fifos, Refusal, Route};

#[derive(Clone, Copy, Default)]
struct Channel {
    /// The guest's block address, held back until it sets the channel going.
    pending: Option<u32>,
    /// How many shadow blocks the loaded chain takes.
    blocks: u32,
    /// The FIFOs that it names, a bit for each of the board's.
    fifos: u32,
    /// The last start was refused, and the guest has not yet cleared the error.
    failed: bool,
}

/// Stands between a guest and the DMA engine `E`, with shadow memory `S`.
///
/// Every guest access to the engine must go through it, one at a time. The engine must see each
/// write to `S` before any later write to `E`.
pub struct DmaGuard<E, S> {
    config: Config,
    engine: E,
    shadow: S,
    channels: [Channel; CHANNELS],
}

impl<E: Registers, S: Registers> DmaGuard<E, S> {
    /// A guard for an engine that the guest has not yet touched.
    ///
    /// # Panics
    /// If the shadow is misaligned, or runs off the end of the bus.
    pub fn new(config: Config, engine: E, shadow: S) -> Self {
        let end = u64::from(config.shadow.0) + shadow_size(config.blocks_per_channel) as u64;
        assert!(config.shadow.0.is_multiple_of(BLOCK_SIZE) && end <= 1 << 32);
        Self {
            config,
            engine,
            shadow,
            channels: Default::default(),
        }
    }

    /// Answers the guest's read, with its own block addresses in place of the copies'.
    pub fn read(&mut self, offset: u32) -> u32 {
        let Some((channel, register)) = decode(offset) else {
            let exists = matches!(offset, INTERRUPT_STATUS | ENABLE);
            return if exists { self.engine.read(offset) } else { 0 };
        };
        let Channel {
            pending, failed, ..
        } = self.channels[channel];
        let value = self.engine.read(offset);
        match register {
            STATUS if failed => Status::ERROR::SET.modify(value),
            DEBUG if failed => Diagnostics::READ_ERROR::SET.modify(value),
            BLOCK_ADDRESS if let Some(pending) = pending => pending,
            BLOCK_ADDRESS | NEXT_BLOCK => {
                let mut shadow = self.shadow(channel);
                shadow
                    .index(value)
                    .map_or(value, |index| shadow.origin(index))
            }
            _ => value,
        }
    }

    /// Carries out the guest's write, or as much of it as is safe.
    ///
    /// A chain is refused whole: none of it runs, and the channel is idle with its error flag set.
    #[inline(always)]
    pub fn write(
        &mut self,
        memory: &(impl GuestMemory + ?Sized),
        fifos: &mut impl Fifos,
        offset: u32,
        value: u32,
    ) -> Result<(), Refusal> {
        match self.decode_allowed(offset) {
            Some((channel, STATUS)) => self.write_status(memory, fifos, channel, value),
            _ if self.try_prepare(offset, value) => Ok(()),
            Some((channel, NEXT_BLOCK)) => self.write_next_block(memory, fifos, channel, value),
            Some((channel, DEBUG)) => {
                self.channels[channel].failed &= !Diagnostics::READ_ERROR.is_set(value);
                self.engine
                    .write(offset, value & Diagnostics::ERRORS::SET.mask());
                Ok(())
            }
            None if offset == ENABLE => {
                // Bits are only ever set: a channel without its clock could look idle mid-chain.
                let enabled = self.engine.read(ENABLE);
                self.engine
                    .write(ENABLE, enabled | value & u32::from(self.config.channels));
                Ok(())
            }
            _ => Err(Refusal::Register),
        }
    }

    /// A shortcut for [`Self::write`] that calls nothing, for a block address. For any other
    /// register it does nothing, and returns false.
    #[inline(always)]
    pub fn try_prepare(&mut self, offset: u32, value: u32) -> bool {
        let Some((channel, BLOCK_ADDRESS)) = self.decode_allowed(offset) else {
            return false;
        };
        self.channels[channel].pending = Some(value);
        true
    }

    /// Whether a running or paused chain can touch any of `length` bytes from `start`.
    ///
    /// To take pages from the guest, first make its [`GuestMemory`] deny them, then ask.
    pub fn covers(&mut self, start: GuestAddress, length: u64) -> bool {
        let overlaps = |(ram, size): (GuestAddress, u64)| {
            ram.0.max(start.0) < (ram.0 + size).min(start.0.saturating_add(length))
        };
        (0..CHANNELS).any(|channel| {
            let lite = self.is_lite(channel);
            self.is_loaded(channel) == Ok(true)
                && (0..self.channels[channel].blocks).any(|index| {
                    let block = self.shadow(channel).block(index);
                    let used = block.ends().into_iter().filter(|end| !end.is_ignored(lite));
                    used.filter_map(|end| block.ram(end, &self.config))
                        .any(overlaps)
                })
        })
    }

    /// Whether a running or paused chain names `fifo`. If none does, none will until the next
    /// [`Self::write`], and then only if [`Fifos::route`] lets it.
    pub fn uses_fifo(&mut self, fifo: BusAddress) -> bool {
        let bit = fifo_bit(&self.config, fifo).unwrap_or(0);
        (0..CHANNELS).any(|channel| {
            let names_it = self.channels[channel].fifos & bit != 0;
            names_it && self.is_loaded(channel) == Ok(true)
        })
    }

    fn write_status(
        &mut self,
        memory: &(impl GuestMemory + ?Sized),
        fifos: &mut impl Fifos,
        channel: usize,
        value: u32,
    ) -> Result<(), Refusal> {
        let status = base(channel) + STATUS;
        let without_starting = (Status::ACTIVE::CLEAR + Status::ABORT::CLEAR).modify(value);
        if Status::RESET.is_set(value) {
            self.channels[channel].pending = None;
            self.channels[channel].failed = false;
            self.engine.write(status, without_starting);
            return Ok(());
        }
        let loaded = self.is_loaded(channel)?;
        let starts = |_: &mut u32| Status::ACTIVE.is_set(value);
        let Some(head) = self.channels[channel].pending.take_if(starts) else {
            // An idle channel may still hold the address of a block whose check is out of date.
            self.engine
                .write(status, if loaded { value } else { without_starting });
            return Ok(());
        };
        if loaded {
            // The old chain must be gone before its copy is overwritten.
            self.engine.write(status, Status::RESET::SET.value);
            if self.is_loaded(channel)? {
                return Err(Refusal::ChannelBusy);
            }
        }
        self.channels[channel] = Channel::default();
        let copy = self.append_chain(memory, fifos, channel, head);
        self.channels[channel].failed = copy.is_err();
        match copy {
            Ok(Some(copy)) => {
                self.engine.write(base(channel) + BLOCK_ADDRESS, copy);
                self.engine
                    .write(status, Status::ACTIVE::SET.modify(without_starting));
            }
            _ => self.engine.write(status, without_starting),
        }
        copy.map(drop)
    }

    /// Ends the chain after the current block, or sends a paused channel on to another chain.
    fn write_next_block(
        &mut self,
        memory: &(impl GuestMemory + ?Sized),
        fifos: &mut impl Fifos,
        channel: usize,
        value: u32,
    ) -> Result<(), Refusal> {
        let active = Status::ACTIVE.is_set(self.engine.read(base(channel) + STATUS));
        let paused = self.is_loaded(channel)? && !active;
        if value != 0 && !paused {
            return Err(Refusal::Register);
        }
        let copy = self.append_chain(memory, fifos, channel, value)?;
        self.engine
            .write(base(channel) + NEXT_BLOCK, copy.unwrap_or(0));
        Ok(())
    }

    /// Copies a chain after the channel's loaded blocks, and returns the copy's address unless it
    /// is empty or a FIFO that it names is closed.
    fn append_chain(
        &mut self,
        memory: &(impl GuestMemory + ?Sized),
        fifos: &mut impl Fifos,
        channel: usize,
        head: u32,
    ) -> Result<Option<u32>, Refusal> {
        if head == 0 {
            return Ok(None);
        }
        let (config, lite) = (&self.config, self.is_lite(channel));
        let mut checker = Checker {
            config,
            memory,
            lite,
            fifos_named: 0,
        };
        let mut shadow = Shadow::new(&mut self.shadow, config, channel);
        let state = &mut self.channels[channel];
        let first = state.blocks;
        let end = shadow.copy_chain(head, first, &mut checker)?;
        while checker.fifos_named != 0 {
            let index = checker.fifos_named.trailing_zeros();
            checker.fifos_named ^= 1 << index;
            let fifo = config.fifos[index as usize];
            match fifos.route(fifo) {
                Route::Open => state.fifos |= 1 << index,
                Route::Pumped if shadow.pump(first..end, fifo, config, fifos)? => {}
                Route::Closed | Route::Pumped => return Ok(None),
            }
        }
        state.blocks = end;
        Ok(Some(shadow.address(first)))
    }

    /// Whether the channel is part-way through one of our copies. Any other chain is the
    /// firmware's, and not for the guest to steer.
    #[inline(always)]
    fn is_loaded(&mut self, channel: usize) -> Result<bool, Refusal> {
        match self.engine.read(base(channel) + BLOCK_ADDRESS) {
            0 => Ok(false),
            address if self.shadow(channel).index(address).is_some() => Ok(true),
            _ => Err(Refusal::ChannelBusy),
        }
    }

    fn decode_allowed(&self, offset: u32) -> Option<(usize, u32)> {
        decode(offset).filter(|(channel, _)| self.config.channels & 1 << channel != 0)
    }

    fn is_lite(&self, channel: usize) -> bool {
        self.config.lite_channels & 1 << channel != 0
    }

    fn shadow(&mut self, channel: usize) -> Shadow<&mut S> {
        Shadow::new(&mut self.shadow, &self.config, channel)
    }
}
