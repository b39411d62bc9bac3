//! An SD memory card, after the Physical Layer specification's state table.
//!
//! Where cards differ it takes the least forgiving reading: addresses wrap, erases round outwards,
//! and an unknown application command is taken as the ordinary one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Version 1, 256 MiB, byte addresses, erased 32 sectors at a time.
    Old,
    /// 2 GiB, byte addresses.
    Standard,
    /// 4 GiB, block addresses.
    High,
}

pub const KINDS: [Kind; 3] = [Kind::Old, Kind::Standard, Kind::High];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Idle = 0,
    Ready = 1,
    Identification = 2,
    Standby = 3,
    Transfer = 4,
    Sending = 5,
    Receiving = 6,
    Programming = 7,
}

pub struct CardModel {
    kind: Kind,
    state: State,
    address: u32,
    application: bool,
    /// How many more questions it answers with "busy".
    busy: u32,
    block_length: u64,
    announced_blocks: Option<u32>,
    /// The next byte address of a transfer, and how many blocks are left of it.
    cursor: u64,
    blocks: u32,
    buffer: VecDeque<u8>,
    erase_range: [Option<u64>; 2],
    written: BTreeMap<u32, [u8; 512]>,
    /// Every range that has been written or erased.
    pub changed: Vec<RangeInclusive<u32>>,
    /// Every sector of which a byte has been put on the bus.
    pub sent: BTreeSet<u32>,
    pub has_four_bit_bus: bool,
    /// It was locked, reprogrammed, retired or switched to another command set.
    pub damaged: bool,
}

/// What a sector holds until it is written. No word of it is zero.
pub fn original(sector: u32) -> [u8; 512] {
    std::array::from_fn(|at| {
        (sector.to_le_bytes()[at % 4] ^ (at / 4) as u8) | u8::from(at % 4 == 3)
    })
}

impl CardModel {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            state: State::Idle,
            address: 0,
            application: false,
            busy: 0,
            block_length: 512,
            announced_blocks: None,
            cursor: 0,
            blocks: 0,
            buffer: VecDeque::new(),
            erase_range: [None; 2],
            written: BTreeMap::new(),
            changed: Vec::new(),
            sent: BTreeSet::new(),
            has_four_bit_bus: false,
            damaged: false,
        }
    }

    pub fn sectors(&self) -> u32 {
        match self.kind {
            Kind::Old => 1 << 19,
            Kind::Standard => 1 << 22,
            Kind::High => 1 << 23,
        }
    }

    pub fn sector(&self, number: u32) -> [u8; 512] {
        *self.written.get(&number).unwrap_or(&original(number))
    }

    pub fn is_programming(&self) -> bool {
        self.state == State::Programming
    }

    fn byte_address(&self, argument: u32) -> u64 {
        let scale = if self.kind == Kind::High { 512 } else { 1 };
        u64::from(argument) * scale % (u64::from(self.sectors()) * 512)
    }

    fn specific_data(&self) -> u128 {
        match self.kind {
            Kind::Old => 9 << 80 | 2047 << 62 | 6 << 47 | 31 << 39 | 9 << 22,
            Kind::Standard => 10 << 80 | 4095 << 62 | 7 << 47 | 1 << 46 | 10 << 22,
            Kind::High => 1 << 126 | 8191 << 48 | 1 << 46,
        }
    }

    /// The response, if the command is legal now.
    pub fn command(&mut self, index: u32, argument: u32) -> Option<u128> {
        use State::*;
        let application = std::mem::take(&mut self.application);
        let announced = self.announced_blocks.take();
        let is_addressed = argument >> 16 == self.address;
        let status = (self.state as u128) << 9;
        match (index, self.state) {
            (0, _) => {
                (self.state, self.address, self.busy) = (Idle, 0, 2);
                (self.block_length, self.erase_range) = (512, [None; 2]);
                self.has_four_bit_bus = false;
                return None;
            }
            (8, Idle) if self.kind != Kind::Old => return Some(u128::from(argument & 0xFFF)),
            (41, Idle) if application => {
                let high = self.kind == Kind::High;
                self.busy = self.busy.saturating_sub(1);
                if self.busy > 0 || (high && argument >> 30 & 1 == 0) {
                    return Some(0xFF_8000);
                }
                self.state = Ready;
                return Some(0x80FF_8000 | u128::from(high) << 30);
            }
            (2, Ready) => self.state = Identification,
            (3, Identification | Standby) => {
                self.cursor += 1;
                (self.state, self.address) = (Standby, 0x1000 + self.cursor as u32 % 0x1000);
                return Some(u128::from(self.address) << 16 | status);
            }
            (9 | 10, Standby) if is_addressed => return Some(self.specific_data()),
            (7, Standby) if is_addressed => self.state = Transfer,
            (7, Transfer | Sending) if !is_addressed => {
                self.state = Standby;
                return None;
            }
            (55, _) if is_addressed => self.application = true,
            (6, Transfer) if application => self.has_four_bit_bus = argument & 3 == 2,
            (23 | 42, Transfer) if application => {}
            (13 | 22, Transfer) if application => self.send_register(&[0x11; 64]),
            (51, Transfer) if application => self.send_register(&[2, 0x35, 0x84, 0x0F, 0, 0, 0, 0]),
            (6, Transfer) => {
                self.damaged |= argument >> 31 == 1 && !matches!(argument >> 4 & 0xF, 0 | 0xF);
                self.send_register(&[0x22; 64]);
            }
            (13, Standby | Transfer | Sending | Receiving | Programming) if is_addressed => {}
            (12, Sending) => self.state = Transfer,
            (12, Receiving) => (self.state, self.busy) = (Programming, 20),
            (16, Transfer) if self.kind == Kind::High => {}
            (16, Transfer) => self.block_length = u64::from(argument.clamp(1, 2048)),
            (23, Transfer) => self.announced_blocks = Some(argument).filter(|&count| count > 0),
            (17 | 18 | 24 | 25, Transfer) => {
                self.state = if index < 24 { Sending } else { Receiving };
                let single = matches!(index, 17 | 24);
                self.blocks = if single {
                    1
                } else {
                    announced.unwrap_or(u32::MAX)
                };
                self.cursor = self.byte_address(argument);
                self.buffer.clear();
            }
            (32 | 33, Transfer) => {
                self.erase_range[index as usize - 32] = Some(self.byte_address(argument));
            }
            (38, Transfer) => self.erase(argument),
            (15 | 26..=29 | 34..=37 | 42..=47 | 49 | 56 | 57 | 59..=63, Transfer) => {
                self.damaged = true;
            }
            _ => return None,
        }
        Some(status)
    }

    fn send_register(&mut self, bytes: &[u8]) {
        (self.state, self.blocks) = (State::Sending, 0);
        self.buffer = bytes.iter().copied().collect();
    }

    fn erase(&mut self, function: u32) {
        let unit = if self.kind == Kind::Old { 32 } else { 1 };
        match std::mem::take(&mut self.erase_range) {
            _ if function == 2 => self.changed.push(0..=u32::MAX),
            [Some(first), Some(last)] => {
                let [low, high] = [first.min(last), first.max(last)].map(|at| (at / 512) as u32);
                self.changed.push(low / unit * unit..=high | (unit - 1));
            }
            _ => {}
        }
        (self.state, self.busy) = (State::Programming, 20);
    }

    /// Time passes.
    pub fn tick(&mut self) {
        if self.is_programming() {
            self.busy -= 1;
            if self.busy == 0 {
                self.state = State::Transfer;
            }
        }
    }

    /// The next word that it drives on to the bus, whether or not anyone listens.
    pub fn send_word(&mut self) -> Option<u32> {
        if self.state != State::Sending {
            return None;
        }
        if self.buffer.is_empty() {
            if self.cursor >= u64::from(self.sectors()) * 512 {
                return None;
            }
            let end = self.cursor + self.block_length;
            for sector in self.cursor / 512..end.div_ceil(512) {
                self.sent.insert(sector as u32);
                let within =
                    |at: u64| (at.clamp(sector * 512, sector * 512 + 512) - sector * 512) as usize;
                self.buffer
                    .extend(&self.sector(sector as u32)[within(self.cursor)..within(end)]);
            }
            (self.cursor, self.blocks) = (end, self.blocks - 1);
        }
        let word = [(); 4].map(|()| self.buffer.pop_front().unwrap_or(0));
        if self.buffer.is_empty() && self.blocks == 0 {
            self.state = State::Transfer;
        }
        Some(u32::from_le_bytes(word))
    }

    /// Whether it took the word.
    pub fn receive_word(&mut self, word: u32) -> bool {
        let sector = (self.cursor / 512) as u32;
        if self.state != State::Receiving || sector >= self.sectors() {
            return false;
        }
        self.buffer.extend(word.to_le_bytes());
        if self.buffer.len() == 512 {
            let block = std::array::from_fn(|_| self.buffer.pop_front().unwrap());
            self.written.insert(sector, block);
            self.changed.push(sector..=sector);
            (self.cursor, self.blocks) = (self.cursor + 512, self.blocks - 1);
            if self.blocks == 0 {
                (self.state, self.busy) = (State::Programming, 20);
            }
        }
        true
    }
}
