//! One control block, and the memory that it makes the engine touch.

use ravelin_hal::{Access, BusAddress, GuestAddress, GuestMemory, LocalRegisterCopy};

use crate::registers::{BLOCK_SIZE, EndFlags, Information, Length, Stride};
use crate::{Config, Refusal};

/// The engine moves up to 128 bits at once, so ranges are rounded out to this many bytes.
const BEAT: i64 = 16;

/// A private copy of a control block.
#[derive(Clone, Copy)]
pub struct Block {
    pub information: u32,
    pub source: u32,
    pub destination: u32,
    pub length: u32,
    pub stride: u32,
    pub next: u32,
}

/// The source or the destination of a block.
#[derive(Clone, Copy)]
pub struct End {
    pub address: BusAddress,
    access: Access,
    flags: LocalRegisterCopy<u32, EndFlags::Register>,
    stride: i16,
}

/// What a chain's blocks are checked against.
pub struct Checker<'a, M: ?Sized> {
    pub config: &'a Config,
    pub memory: &'a M,
    pub lite: bool,
    /// Collects the FIFOs that checked blocks name, a bit for each of the board's.
    pub fifos_named: u32,
}

impl Block {
    pub fn from_words(word: impl FnMut(usize) -> u32) -> Self {
        let [information, source, destination, length, stride, next] = core::array::from_fn(word);
        Self {
            information,
            source,
            destination,
            length,
            stride,
            next,
        }
    }

    pub fn words(&self) -> [u32; 6] {
        [
            self.information,
            self.source,
            self.destination,
            self.length,
            self.stride,
            self.next,
        ]
    }

    /// Copies the guest's block at `address`, and returns the copy if it is safe to run.
    pub fn fetch(
        address: BusAddress,
        checker: &mut Checker<impl GuestMemory + ?Sized>,
    ) -> Result<Self, Refusal> {
        let mut words = [[0; 4]; 6];
        let ram = checker.config.bus.ram(address, BLOCK_SIZE);
        let copied = ram.and_then(|ram| checker.memory.read(ram, words.as_flattened_mut()));
        if copied.is_err() || !address.0.is_multiple_of(BLOCK_SIZE) {
            return Err(Refusal::BlockAddress(address));
        }
        let mut block = Self::from_words(|index| u32::from_le_bytes(words[index]));

        // The data sheet does not say what a length of zero does, nor 2D mode on a lite channel.
        let (_, row_length) = block.shape();
        if row_length == 0
            || Length::RESERVED.is_set(block.length)
            || (checker.lite && block.is_two_dimensional())
            || (checker.config.whole_words_only && !row_length.is_multiple_of(4))
        {
            return Err(Refusal::BlockShape(address));
        }
        let [source, destination] = block.ends();
        block.source = block.check(source, checker)?.0;
        block.destination = block.check(destination, checker)?.0;
        Ok(block)
    }

    pub fn ends(&self) -> [End; 2] {
        let source = End {
            address: BusAddress(self.source),
            access: Access::Read,
            flags: LocalRegisterCopy::new(Information::SOURCE.read(self.information)),
            stride: Stride::SOURCE.read(self.stride) as i16,
        };
        let destination = End {
            address: BusAddress(self.destination),
            access: Access::Write,
            flags: LocalRegisterCopy::new(Information::DESTINATION.read(self.information)),
            stride: Stride::DESTINATION.read(self.stride) as i16,
        };
        [source, destination]
    }

    /// The smallest range of RAM that holds every row of one end, or `None` if it is not all RAM.
    #[inline(always)]
    pub fn ram(&self, end: End, config: &Config) -> Option<(GuestAddress, u64)> {
        let (rows, row_length) = self.shape();
        let (advance, touched) = match end.flags.is_set(EndFlags::INCREMENT) {
            false if end.flags.is_set(EndFlags::WIDE) => (0, BEAT),
            false => (0, 4),
            true => (i64::from(row_length), i64::from(row_length)),
        };
        // The stride applies between rows even when the address does not increment.
        let last_row = i64::from(rows - 1) * (advance + i64::from(end.stride));
        let first_row = i64::from(end.address.0);
        let start = (first_row + last_row.min(0)) & -BEAT;
        let limit = (first_row + last_row.max(0) + touched + BEAT - 1) & -BEAT;
        let length = u32::try_from(limit - start).ok()?;
        let start = BusAddress(start.try_into().ok()?);
        let ram = config.bus.ram(start, length).ok()?;
        Some((ram, length.into()))
    }

    /// Returns the address that the engine is to use for one end.
    #[inline(always)]
    fn check(
        &self,
        end: End,
        checker: &mut Checker<impl GuestMemory + ?Sized>,
    ) -> Result<BusAddress, Refusal> {
        if end.is_ignored(checker.lite) {
            return Ok(end.address);
        }
        let one_word = EndFlags::INCREMENT::CLEAR + EndFlags::WIDE::CLEAR;
        let stays_on_one_word = end.flags.matches_all(one_word) && !self.is_two_dimensional();
        if stays_on_one_word && let Some(fifo) = fifo_bit(checker.config, end.address) {
            checker.fifos_named |= fifo;
            return Ok(end.address);
        }
        match self.ram(end, checker.config) {
            Some((start, length)) if checker.memory.allows(start, length, end.access) => {
                Ok(checker.config.bus.uncached(end.address))
            }
            _ => Err(Refusal::Target(end.address)),
        }
    }

    /// The RAM that a checked block fills from `fifo`, if that is all that it does.
    pub fn filled_from(&self, fifo: BusAddress, config: &Config) -> Option<GuestAddress> {
        let [source, destination] = self.ends();
        let plain = source.address == fifo
            && !source.flags.is_set(EndFlags::IGNORE)
            && destination
                .flags
                .matches_all(EndFlags::INCREMENT::SET + EndFlags::IGNORE::CLEAR);
        let ram = config.bus.ram(destination.address, self.length);
        ram.ok().filter(|_| plain)
    }

    /// A block that raises the same interrupt, and only copies the word at `scratch` onto itself.
    pub fn without_transfer(self, scratch: u32) -> Self {
        let information = self.information & Information::INTERRUPT::SET.mask();
        Self {
            information,
            source: scratch,
            destination: scratch,
            length: 4,
            ..self
        }
    }

    fn is_two_dimensional(&self) -> bool {
        Information::TWO_DIMENSIONAL.is_set(self.information)
    }

    /// Rows, and bytes in each. The engine runs one row more than the block says.
    fn shape(&self) -> (u32, u32) {
        match self.is_two_dimensional() {
            true => (
                Length::ROWS.read(self.length) + 1,
                Length::ROW_BYTES.read(self.length),
            ),
            false => (1, self.length),
        }
    }
}

impl End {
    /// Whether the engine leaves this end alone. A lite channel never does.
    pub fn is_ignored(&self, lite: bool) -> bool {
        self.flags.is_set(EndFlags::IGNORE) && !lite
    }
}

/// The bit that stands for `address` in a set of the board's FIFOs.
pub fn fifo_bit(config: &Config, address: BusAddress) -> Option<u32> {
    let index = config.fifos.iter().position(|&fifo| fifo == address)?;
    1u32.checked_shl(index as u32)
}
