//! The private copy of one property request.
//!
//! A request is its length, a code, tags, and a zero word. A tag is its id, the size of its value
//! buffer, how much of that is in use, and the buffer, padded to a word.

use ravelin_hal::{Access, BusAddress, Denied, GuestAddress, GuestMemory, Registers};

use crate::{Config, MAX_REQUEST, Refusal};

const LENGTH: u32 = 0;
const CODE: u32 = 4;
const FIRST_TAG: u32 = 8;

const TAG_SIZE: u32 = 4;
const TAG_USED: u32 = 8;
const TAG_VALUE: u32 = 12;

const WORD: u32 = 4;
const END_TAG: u32 = 0;
const CODE_REQUEST: u32 = 0;
const CODE_ERROR: u32 = 0x8000_0001;

pub struct Slot<S> {
    shadow: S,
    base: u32,
}

impl<S: Registers> Slot<S> {
    pub fn new(shadow: S, index: usize) -> Self {
        Self {
            shadow,
            base: index as u32 * MAX_REQUEST,
        }
    }

    /// Copies the guest's request, checks the copy, and returns its length.
    pub fn copy_in(
        &mut self,
        config: &Config,
        memory: &(impl GuestMemory + ?Sized),
        buffer: BusAddress,
    ) -> Result<u32, Refusal> {
        let denied = |Denied| Refusal::Buffer(buffer);
        let start = config.bus.ram(buffer, WORD).map_err(denied)?;
        let length = read_word(memory, start, LENGTH).map_err(denied)?;
        if length > MAX_REQUEST {
            return Err(Refusal::Malformed);
        }
        config
            .bus
            .guest_ram(memory, buffer, length, Access::Write)
            .map_err(denied)?;
        let length = length / WORD * WORD;
        for offset in (FIRST_TAG..length).step_by(WORD as usize) {
            self.write(offset, read_word(memory, start, offset).map_err(denied)?);
        }
        let mut tag = FIRST_TAG;
        loop {
            if tag >= length {
                return Err(Refusal::Malformed);
            }
            if self.read(tag) == END_TAG {
                return Ok(self.finish(tag));
            }
            tag = self.check_tag(config, tag, length)?;
        }
    }

    /// Makes this a request that asks for nothing.
    pub fn make_empty(&mut self) {
        self.finish(FIRST_TAG);
    }

    /// Copies `length` bytes of reply to the guest or, with no length, reports an error to it.
    pub fn copy_out(
        &mut self,
        config: &Config,
        memory: &(impl GuestMemory + ?Sized),
        buffer: BusAddress,
        length: Option<u32>,
    ) -> Result<(), Denied> {
        let start = config.bus.ram(buffer, FIRST_TAG)?;
        for offset in (FIRST_TAG..length.unwrap_or(0)).step_by(WORD as usize) {
            write_word(memory, start, offset, self.read(offset))?;
        }
        write_word(
            memory,
            start,
            CODE,
            length.map_or(CODE_ERROR, |_| self.read(CODE)),
        )
    }

    /// Returns the offset of the next tag.
    fn check_tag(&mut self, config: &Config, tag: u32, length: u32) -> Result<u32, Refusal> {
        // There must be room for an end tag too, so the first word can always be read.
        let room = length
            .checked_sub(tag + TAG_VALUE + WORD)
            .ok_or(Refusal::Malformed)?;
        let (id, size) = (self.read(tag), self.read(tag + TAG_SIZE));
        if size > room {
            return Err(Refusal::Malformed);
        }
        let size = size.next_multiple_of(WORD);
        let first_word = self.read(tag + TAG_VALUE);
        let mut rules = config.tags.iter().filter(|rule| rule.id == id);
        if !rules.any(|rule| size >= rule.size && rule.first_word.contains(&first_word)) {
            return Err(Refusal::Tag(id));
        }
        // Firmwares differ on odd sizes. With these rewritten, all find the tags where we did.
        let used = self.read(tag + TAG_USED).min(size);
        self.write(tag + TAG_SIZE, size);
        self.write(tag + TAG_USED, used);
        Ok(tag + TAG_VALUE + size)
    }

    fn finish(&mut self, end_tag: u32) -> u32 {
        self.write(LENGTH, end_tag + WORD);
        self.write(CODE, CODE_REQUEST);
        self.write(end_tag, END_TAG);
        end_tag + WORD
    }

    fn read(&mut self, offset: u32) -> u32 {
        self.shadow.read(self.base + offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.shadow.write(self.base + offset, value);
    }
}

fn read_word(
    memory: &(impl GuestMemory + ?Sized),
    start: GuestAddress,
    offset: u32,
) -> Result<u32, Denied> {
    let mut bytes = [0; 4];
    memory.read(GuestAddress(start.0 + u64::from(offset)), &mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

fn write_word(
    memory: &(impl GuestMemory + ?Sized),
    start: GuestAddress,
    offset: u32,
    value: u32,
) -> Result<(), Denied> {
    memory.write(
        GuestAddress(start.0 + u64::from(offset)),
        &value.to_le_bytes(),
    )
}
