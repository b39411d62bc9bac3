//! A BCM2835 with its DMA engine, from chapter 4 of the data sheet. It shares no code with the guard.
//!
//! Where the data sheet is silent the model does the worst thing: every register of a paused
//! channel is writable, a reset leaves `NEXTCONBK` alone, and a disabled channel reads as zeros.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Registers};

pub const CS: u32 = 0x00;
pub const CONBLK_AD: u32 = 0x04;
pub const TI: u32 = 0x08;
pub const SOURCE_AD: u32 = 0x0C;
pub const DEST_AD: u32 = 0x10;
pub const TXFR_LEN: u32 = 0x14;
pub const STRIDE: u32 = 0x18;
pub const NEXTCONBK: u32 = 0x1C;
pub const DEBUG: u32 = 0x20;
pub const ENABLE: u32 = 0xFF0;

pub const ACTIVE: u32 = 1;
pub const END: u32 = 1 << 1;
pub const INT: u32 = 1 << 2;
pub const ERROR: u32 = 1 << 8;
pub const ABORT: u32 = 1 << 30;
pub const RESET: u32 = 1 << 31;

pub const INTEN: u32 = 1;
pub const TDMODE: u32 = 1 << 1;
pub const WAIT_RESP: u32 = 1 << 3;
pub const DEST_INC: u32 = 1 << 4;
pub const DEST_WIDTH: u32 = 1 << 5;
pub const DEST_DREQ: u32 = 1 << 6;
pub const DEST_IGNORE: u32 = 1 << 7;
pub const SRC_INC: u32 = 1 << 8;
pub const SRC_WIDTH: u32 = 1 << 9;
pub const SRC_DREQ: u32 = 1 << 10;
pub const SRC_IGNORE: u32 = 1 << 11;

pub const SD_FIFO: u32 = 0x7E20_2040;
pub const PCM_FIFO: u32 = 0x7E20_3004;
pub const SPI_CS: u32 = 0x7E20_4000;
pub const SPI_FIFO: u32 = 0x7E20_4004;

pub const RAM_SIZE: u32 = 0x4_0000;
/// The guest has the RAM below this, less the two pages that follow.
pub const PRIVATE: u32 = 0x2_0000;
pub const HOLE: u32 = 0x1_8000;
pub const READ_ONLY: u32 = 0x1_C000;
pub const SHADOW: u32 = 0x2_0000;
pub const FIRST_LITE: usize = 7;

#[derive(Clone, Copy, Default)]
struct Channel {
    /// `CS` to `NEXTCONBK`, by offset over four.
    registers: [u32; 8],
    fetched: bool,
    row_length: u32,
    row_done: u32,
    rows_left: u32,
}

pub struct State {
    pub ram: Vec<u8>,
    channels: [Channel; 16],
    enable: u32,
    /// Pages that the guest has lost, and those of them that the guard has said are quiet.
    pub denied_pages: BTreeSet<u32>,
    pub taken_pages: BTreeSet<u32>,
    /// What the engine did that a confined guest could not have done itself.
    pub escapes: Vec<String>,
    pub fifo_writes: Vec<(u32, u8)>,
    pub fifo_reads: u32,
    /// Engine steps to run before each of the guard's next accesses.
    pub interleaving: VecDeque<u8>,
    /// Another core overwrites each block with this, just after the guard has read it.
    pub overwrite_blocks: Option<[u32; 6]>,
}

#[derive(Clone)]
pub struct Machine(pub Rc<RefCell<State>>);

pub struct ShadowMemory(pub Machine);

impl Default for Machine {
    fn default() -> Self {
        Self::new()
    }
}

impl Machine {
    pub fn new() -> Self {
        Self(Rc::new(RefCell::new(State {
            ram: Vec::from_iter(0..251).repeat(RAM_SIZE as usize / 251 + 1),
            channels: Default::default(),
            enable: 0x7FFF,
            denied_pages: BTreeSet::new(),
            taken_pages: BTreeSet::new(),
            escapes: Vec::new(),
            fifo_writes: Vec::new(),
            fifo_reads: 0,
            interleaving: VecDeque::new(),
            overwrite_blocks: None,
        })))
    }

    pub fn put_block(&self, address: u32, words: [u32; 6]) {
        self.0.borrow_mut().put_words(address & 0x3FFF_FFFF, &words);
    }

    pub fn bytes(&self, address: u32, length: u32) -> Vec<u8> {
        self.0.borrow().ram[(address & 0x3FFF_FFFF) as usize..][..length as usize].to_vec()
    }

    /// Moves up to `steps` bytes on every active channel.
    pub fn run(&self, steps: u32) {
        let mut state = self.0.borrow_mut();
        for channel in 0..16 {
            let mut left = steps;
            while left > 0 && state.step(channel) {
                left -= 1;
            }
        }
    }

    fn race(&self) {
        let steps = self.0.borrow_mut().interleaving.pop_front();
        self.run(steps.unwrap_or(0).into());
    }
}

fn guest_may(address: u32, access: Access, lost: &BTreeSet<u32>) -> bool {
    let page = address & !0xFFF;
    let writes_read_only = page == READ_ONLY && access == Access::Write;
    address < PRIVATE && page != HOLE && !writes_read_only && !lost.contains(&page)
}

impl State {
    fn put_words(&mut self, address: u32, words: &[u32]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.ram[address as usize..][..bytes.len()].copy_from_slice(&bytes);
    }

    fn word(&self, address: u32) -> u32 {
        let bytes = self.ram.get(address as usize..address as usize + 4);
        bytes.map_or(0, |bytes| u32::from_le_bytes(bytes.try_into().unwrap()))
    }

    fn bus_access(&mut self, address: u32, write: Option<u8>) -> u8 {
        if address >> 24 == 0x7E {
            if ![SD_FIFO, PCM_FIFO, SPI_CS, SPI_FIFO].contains(&(address & !3)) {
                self.escapes.push(format!("register {address:#x}"));
            }
            match write {
                Some(byte) => self.fifo_writes.push((address & !3, byte)),
                None => self.fifo_reads += 1,
            }
            return self.fifo_reads as u8;
        }
        let physical = address & 0x3FFF_FFFF;
        let access = write.map_or(Access::Read, |_| Access::Write);
        if !guest_may(physical, access, &self.taken_pages) {
            self.escapes.push(format!("{access:?} at {address:#x}"));
        }
        self.ram.get_mut(physical as usize).map_or(0, |byte| {
            *byte = write.unwrap_or(*byte);
            *byte
        })
    }

    fn fetch(&mut self, index: usize) {
        let mut channel = self.channels[index];
        let block = channel.registers[1] & 0x3FFF_FFE0;
        for word in 0..6 {
            channel.registers[2 + word] = self.word(block + 4 * word as u32);
        }
        if index >= FIRST_LITE {
            channel.registers[2] &= !(TDMODE | SRC_IGNORE | DEST_IGNORE);
            channel.registers[5] &= 0xFFFF;
        }
        let length = channel.registers[5];
        (channel.rows_left, channel.row_length) = match channel.registers[2] & TDMODE {
            0 => (1, length & 0x3FFF_FFFF),
            _ => ((length >> 16 & 0x3FFF) + 1, length & 0xFFFF),
        };
        (channel.fetched, channel.row_done) = (true, 0);
        self.channels[index] = channel;
    }

    /// Fetches a block or moves a byte. Returns whether there was anything to do.
    fn step(&mut self, index: usize) -> bool {
        let mut channel = self.channels[index];
        let [status, block, info, source, destination, _, stride, _] = channel.registers;
        if status & ACTIVE == 0 || block == 0 || !self.is_enabled(index) {
            return false;
        }
        if !channel.fetched {
            self.fetch(index);
            return true;
        }
        let done = channel.row_done;
        let lane = |increment, wide| match (info & increment != 0, info & wide != 0) {
            (true, _) => 0,
            (false, true) => done % 16,
            (false, false) => done % 4,
        };
        let byte = match info & SRC_IGNORE {
            0 => self.bus_access(source.wrapping_add(lane(SRC_INC, SRC_WIDTH)), None),
            _ => 0,
        };
        if info & DEST_IGNORE == 0 {
            self.bus_access(
                destination.wrapping_add(lane(DEST_INC, DEST_WIDTH)),
                Some(byte),
            );
        }
        channel.row_done += 1;
        let row_ended = channel.row_done == channel.row_length;
        for (register, increment, stride) in [(3, SRC_INC, stride), (4, DEST_INC, stride >> 16)] {
            let stride = if row_ended && info & TDMODE != 0 {
                stride as i16
            } else {
                0
            };
            let step = i32::from(info & increment != 0) + i32::from(stride);
            channel.registers[register] = channel.registers[register].wrapping_add_signed(step);
        }
        if row_ended {
            (channel.row_done, channel.rows_left) = (0, channel.rows_left - 1);
        }
        if channel.rows_left == 0 {
            channel.registers[0] |= END | if info & INTEN != 0 { INT } else { 0 };
            channel.next_block();
        }
        self.channels[index] = channel;
        true
    }

    fn is_enabled(&self, index: usize) -> bool {
        index == 15 || self.enable & 1 << index != 0
    }
}

impl Channel {
    fn next_block(&mut self) {
        (self.registers[1], self.fetched) = (self.registers[7], false);
        if self.registers[1] == 0 {
            self.registers[0] &= !ACTIVE;
        }
    }

    fn write_status(&mut self, value: u32) {
        if value & RESET != 0 {
            (self.registers[0], self.registers[1], self.fetched) = (0, 0, false);
        }
        self.registers[0] = self.registers[0] & (END | INT) & !value | value & ACTIVE;
        if value & ABORT != 0 {
            self.next_block();
        }
    }
}

fn locate(offset: u32) -> Option<(usize, usize)> {
    let register = (offset & 0xFF) as usize / 4;
    let channel = match offset >> 8 {
        channel @ 0..=14 => channel as usize,
        16 => 15,
        _ => return None,
    };
    (register < 8).then_some((channel, register))
}

impl Registers for Machine {
    fn read(&mut self, offset: u32) -> u32 {
        self.race();
        let state = self.0.borrow();
        match locate(offset) {
            Some((index, register)) if state.is_enabled(index) => {
                state.channels[index].registers[register]
            }
            None if offset == ENABLE => state.enable,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.race();
        let mut state = self.0.borrow_mut();
        match locate(offset) {
            Some((index, 0)) => state.channels[index].write_status(value),
            Some((index, register)) => state.channels[index].registers[register] = value,
            None if offset == ENABLE => state.enable = value,
            None => {}
        }
    }
}

impl Registers for ShadowMemory {
    fn read(&mut self, offset: u32) -> u32 {
        self.0.0.borrow().word(SHADOW + offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0.race();
        self.0.0.borrow_mut().put_words(SHADOW + offset, &[value]);
    }
}

impl GuestMemory for Machine {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        let lost = &self.0.borrow().denied_pages;
        let mut pages = (start.0 & !0xFFF..start.0 + length).step_by(0x1000);
        pages.all(|page| guest_may(page as u32, access, lost))
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        if !self.allows(start, into.len() as u64, Access::Read) {
            return Err(Denied);
        }
        into.copy_from_slice(&self.bytes(start.0 as u32, into.len() as u32));
        let overwrite = self.0.borrow().overwrite_blocks;
        if let Some(words) = overwrite {
            self.put_block(start.0 as u32, words);
        }
        Ok(())
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        unreachable!("the DMA guard never writes guest memory")
    }
}
