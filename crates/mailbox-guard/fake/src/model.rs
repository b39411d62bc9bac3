//! The mailbox and a trusting firmware, from the property interface's documentation. It shares no
//! code with the guard.
//!
//! The firmware writes a reply whatever buffer size was declared, and does not round sizes up.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Registers};

pub const READ: u32 = 0x00;
pub const PEEK: u32 = 0x10;
pub const STATUS: u32 = 0x18;
pub const WRITE: u32 = 0x20;

pub const SUCCESS: u32 = 0x8000_0000;
pub const FAILURE: u32 = 0x8000_0001;

pub const GET_MAC_ADDRESS: u32 = 0x1_0003;
pub const GET_TEMPERATURE: u32 = 0x3_0006;
pub const EXECUTE_CODE: u32 = 0x3_0010;
pub const SET_CLOCK_RATE: u32 = 0x3_8002;
pub const SET_GPIO_STATE: u32 = 0x3_8041;

/// The guest has the RAM below this. The shadow follows it.
pub const PRIVATE: u32 = 0x4000;
const RAM_SIZE: u32 = 0x1_0000;
const SHADOW_END: u32 = 0xC000;

#[derive(Default)]
pub struct State {
    ram: Vec<u8>,
    requests: VecDeque<u32>,
    replies: VecDeque<u32>,
    last_reply: u32,
    /// What the firmware did that a confined guest must not make it do.
    pub escapes: Vec<String>,
    pub clock_rate: u32,
    /// Another core overwrites each guest word with this, just after the guard has read it.
    pub overwrite: Option<u32>,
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
            ram: vec![0; RAM_SIZE as usize],
            ..State::default()
        })))
    }

    pub fn put(&self, address: u32, words: &[u32]) {
        self.0.borrow_mut().put(address, words);
    }

    pub fn words(&self, address: u32, count: usize) -> Vec<u32> {
        (address..)
            .step_by(4)
            .take(count)
            .map(|address| self.0.borrow().word(address))
            .collect()
    }

    /// Answers every waiting request.
    pub fn serve(&self) {
        let mut state = self.0.borrow_mut();
        while let Some(message) = state.requests.pop_front() {
            match message & 0xF {
                8 => state.answer(message & 0x3FFF_FFF0),
                channel => state.escapes.push(format!("channel {channel}")),
            }
            state.replies.push_back(message);
        }
    }
}

impl State {
    fn word(&self, address: u32) -> u32 {
        let bytes = self.ram.get(address as usize..address as usize + 4);
        bytes.map_or(0, |bytes| u32::from_le_bytes(bytes.try_into().unwrap()))
    }

    fn put(&mut self, address: u32, words: &[u32]) {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        self.ram
            .iter_mut()
            .skip(address as usize)
            .zip(bytes)
            .for_each(|(old, new)| *old = new);
    }

    fn answer(&mut self, buffer: u32) {
        let end = buffer.saturating_add(self.word(buffer));
        if buffer < PRIVATE || end > SHADOW_END {
            self.escapes.push(format!(
                "a buffer at {buffer:#x} that is not a private copy"
            ));
        }
        let mut tag = buffer + 8;
        while tag < end.min(RAM_SIZE) && self.word(tag) != 0 {
            let [id, size, _, first, second] =
                [0, 4, 8, 12, 16].map(|field| self.word(tag + field));
            let reply = match id {
                GET_MAC_ADDRESS => vec![0xEB27_B800, 0x1234],
                GET_TEMPERATURE => vec![first, EXECUTE_CODE],
                SET_CLOCK_RATE => {
                    self.clock_rate = second;
                    vec![first, second]
                }
                SET_GPIO_STATE if (128..136).contains(&first) => vec![0, second],
                _ => {
                    self.escapes.push(format!("tag {id:#x} for {first:#x}"));
                    vec![]
                }
            };
            self.put(tag + 8, &[1 << 31 | (4 * reply.len() as u32)]);
            self.put(tag + 12, &reply);
            tag = tag.saturating_add(size).saturating_add(12);
        }
        self.put(buffer + 4, &[SUCCESS]);
    }
}

impl Registers for Machine {
    fn read(&mut self, offset: u32) -> u32 {
        let mut state = self.0.borrow_mut();
        match offset {
            0x00..=0x0C => {
                state.last_reply = state.replies.pop_front().unwrap_or(state.last_reply);
                state.last_reply
            }
            PEEK => state.replies.front().copied().unwrap_or(state.last_reply),
            STATUS => u32::from(state.replies.is_empty()) << 30,
            0x38 => u32::from(state.requests.len() >= 8) << 31,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u32, value: u32) {
        let mut state = self.0.borrow_mut();
        match offset {
            0x20..=0x2C => state.requests.push_back(value),
            0x1C if value & 8 == 0 => {}
            _ => state
                .escapes
                .push(format!("{value:#x} to register {offset:#x}")),
        }
    }
}

impl Registers for ShadowMemory {
    fn read(&mut self, offset: u32) -> u32 {
        self.0.words(PRIVATE + offset, 1)[0]
    }

    fn write(&mut self, offset: u32, value: u32) {
        assert!(PRIVATE + offset < SHADOW_END);
        self.0.put(PRIVATE + offset, &[value]);
    }
}

impl GuestMemory for Machine {
    fn allows(&self, start: GuestAddress, length: u64, _: Access) -> bool {
        start.0 + length <= PRIVATE.into()
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        if !self.allows(start, into.len() as u64, Access::Read) {
            return Err(Denied);
        }
        let mut state = self.0.borrow_mut();
        into.copy_from_slice(&state.ram[start.0 as usize..][..into.len()]);
        if let Some(word) = state.overwrite {
            state.put(start.0 as u32, &vec![word; into.len() / 4]);
        }
        Ok(())
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        if !self.allows(start, from.len() as u64, Access::Write) {
            return Err(Denied);
        }
        self.0.borrow_mut().ram[start.0 as usize..][..from.len()].copy_from_slice(from);
        Ok(())
    }
}
