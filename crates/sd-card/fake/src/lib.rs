//! An SDHOST controller with a card in it. Unlike QEMU's it takes time: each access is one tick.
//!
//! It shares no constant with the code under test. A command's index and argument are sampled as
//! late as they could be, and an empty FIFO reads as what it held before.
#![allow(
    missing_docs,
    reason = "only tests use it, and registers keep their manuals' names"
)]

mod card;

pub use card::{CardModel, KINDS, Kind, original};
use ravelin_hal::Registers;

const DATA_MODE: u32 = 1;
const READ_DATA: u32 = 2;
const WRITE_DATA: u32 = 3;
const READ_WAIT: u32 = 4;
const WRITE_START: u32 = 10;

pub struct Controller {
    pub card: Option<CardModel>,
    /// The registers that only hold what was written, by word offset.
    pub words: [u32; 21],
    pub fifo: [u32; 16],
    fifo_head: usize,
    fifo_level: usize,
    state: u32,
    command_ticks: u32,
    words_left: u32,
    silent_ticks: u32,
    is_waiting_for_card: bool,
    /// A checksum error strikes when this many more words have moved.
    pub corrupt_after: Option<u32>,
}

impl Controller {
    pub fn new(kind: Option<Kind>) -> Self {
        Self {
            card: kind.map(CardModel::new),
            words: [0; 21],
            fifo: [0; 16],
            fifo_head: 0,
            fifo_level: 0,
            state: 0,
            command_ticks: 0,
            words_left: 0,
            silent_ticks: 0,
            is_waiting_for_card: false,
            corrupt_after: None,
        }
    }

    pub fn card(&mut self) -> &mut CardModel {
        self.card.as_mut().unwrap()
    }

    fn word(&mut self, offset: u32) -> &mut u32 {
        &mut self.words[offset as usize / 4]
    }

    fn push(&mut self, word: u32) {
        if self.fifo_level < 16 {
            self.fifo[(self.fifo_head + self.fifo_level) % 16] = word;
            self.fifo_level += 1;
        }
    }

    fn pop(&mut self) -> u32 {
        let word = self.fifo[self.fifo_head];
        self.fifo_head = (self.fifo_head + 1) % 16;
        self.fifo_level = self.fifo_level.saturating_sub(1);
        word
    }

    fn finish_command(&mut self) {
        *self.word(0x00) &= !0x8000;
        let (command, argument) = (*self.word(0x00), *self.word(0x04));
        let card = self.card.as_mut();
        match card.and_then(|card| card.command(command & 0x3F, argument)) {
            _ if command & 0x400 != 0 => {}
            Some(response) => {
                for word in 0..4 {
                    *self.word(0x10 + 4 * word) = (response >> (32 * word)) as u32;
                }
                self.is_waiting_for_card = command & 0x800 != 0;
                self.state = match command & 0xC0 {
                    0x40 => READ_DATA,
                    0x80 => WRITE_DATA,
                    _ if command & 0x3F == 12 => DATA_MODE,
                    _ => self.state,
                };
            }
            None => {
                *self.word(0x00) |= 0x4000;
                *self.word(0x20) |= 0x40;
            }
        }
    }

    fn move_data(&mut self) {
        let moved = match self.state {
            // The clock stops while the FIFO is full, or empty.
            READ_DATA if self.fifo_level == 16 => return,
            WRITE_DATA if self.fifo_level == 0 => return,
            READ_DATA => self
                .card()
                .send_word()
                .map(|word| self.push(word))
                .is_some(),
            WRITE_DATA => {
                let word = self.pop();
                self.card().receive_word(word)
            }
            // It runs on after the count, so an open-ended read goes on unheard.
            _ => {
                self.card().send_word();
                return;
            }
        };
        self.silent_ticks = if moved { 0 } else { self.silent_ticks + 1 };
        self.words_left = self.words_left.saturating_sub(moved.into());
        let is_other_width = self.card().has_four_bit_bus != (*self.word(0x38) & 4 != 0);
        let is_corrupt = self.corrupt_after == Some(0) || is_other_width;
        self.corrupt_after = self.corrupt_after.and_then(|words| words.checked_sub(1));
        if self.silent_ticks > 8 || is_corrupt {
            *self.word(0x20) |= if is_corrupt { 0x20 } else { 0x80 };
            self.state = DATA_MODE;
        } else if self.words_left == 0 {
            self.state = if self.state == READ_DATA {
                READ_WAIT
            } else {
                WRITE_START
            };
        }
    }

    fn tick(&mut self) {
        if self.command_ticks > 0 {
            self.command_ticks -= 1;
            if self.command_ticks == 0 {
                self.finish_command();
            }
        } else if self.card.is_some() {
            self.card().tick();
            self.move_data();
            if self.is_waiting_for_card && !self.card().is_programming() {
                self.is_waiting_for_card = false;
                *self.word(0x20) |= *self.word(0x38) & 0x400;
            }
        }
    }
}

impl Registers for Controller {
    fn read(&mut self, offset: u32) -> u32 {
        self.tick();
        match offset {
            0x34 => *self.word(offset) & !0x1FF | (self.fifo_level as u32) << 4 | self.state,
            0x40 => self.pop(),
            // Register dumps from boards show 1 here, whatever count the driver wrote.
            0x50 => 1,
            _ => *self.word(offset % 0x100 % 0x54),
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.tick();
        // Only the low address bits are decoded.
        match offset % 0x100 {
            0x00 => {
                *self.word(0x00) = value & 0xBFFF | *self.word(0x00) & 0x8000;
                if value & 0x8000 != 0 {
                    self.command_ticks = 4;
                }
            }
            0x20 => *self.word(0x20) &= !value,
            0x30 => {
                *self.word(0x30) = value & 1;
                (self.fifo_level, self.state) = (0, 0);
            }
            0x34 => {
                assert_eq!(value >> 20, 0, "the pins were driven directly");
                *self.word(0x34) = value & 0x7_FE00;
                if value & 1 << 19 != 0 {
                    self.state = DATA_MODE;
                }
            }
            0x40 => self.push(value),
            0x50 => {
                *self.word(0x50) = value;
                self.words_left = value.wrapping_mul(*self.word(0x3C)) / 4;
            }
            offset @ (0x04..=0x0C | 0x38 | 0x3C) => *self.word(offset) = value,
            _ => {}
        }
    }
}

/// A clock that gains a millisecond whenever it is read.
pub fn clock() -> impl FnMut() -> u64 {
    let mut now = 0;
    move || {
        now += 1000;
        now
    }
}
