//! A DWC2 in buffer-DMA host mode, written from its drivers' use of it. It shares no code with
//! the guard.
//!
//! Where its behaviour is unknown the model does the worst thing: a running channel obeys new
//! register values, a packet count of zero wraps, and a halted channel finishes one more packet.
//! A periodic channel ignores a halt that comes with the enable bit.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use ravelin_hal::{Access, Denied, GuestAddress, GuestMemory, Registers};

pub const GUSBCFG: u32 = 0x00C;
pub const GRXFSIZ: u32 = 0x024;
pub const GNPTXFSIZ: u32 = 0x028;
pub const GHWCFG3: u32 = 0x04C;
pub const GDFIFOCFG: u32 = 0x05C;
pub const HPTXFSIZ: u32 = 0x100;
pub const HCFG: u32 = 0x400;
pub const HCCHAR: u32 = 0x00;
pub const HCSPLT: u32 = 0x04;
pub const HCINT: u32 = 0x08;
pub const HCTSIZ: u32 = 0x10;
pub const HCDMA: u32 = 0x14;

pub const CHENA: u32 = 1 << 31;
pub const CHDIS: u32 = 1 << 30;
pub const INTERRUPT: u32 = 3 << 18;
pub const IN: u32 = 1 << 15;
pub const COMPLETE: u32 = 1;
pub const HALTED: u32 = 2;

/// The guest has the RAM from here to [`PRIVATE`], less one page.
pub const GUEST: u32 = 0x1000;
pub const READ_ONLY: u32 = 0x8_0000;
pub const PRIVATE: u32 = 0x10_0000;
const FIFO_WORDS: u32 = 4080;

pub fn channel(index: u32, register: u32) -> u32 {
    0x500 + 0x20 * index + register
}

pub struct State {
    registers: [u32; 1024],
    draining: [bool; 8],
    /// Pages that the guest has lost, and those of them that the guard has said are quiet.
    pub denied_pages: BTreeSet<u32>,
    pub taken_pages: BTreeSet<u32>,
    pub escapes: Vec<String>,
    pub bytes_moved: u32,
    /// Packets to move before each of the next register accesses.
    pub interleaving: VecDeque<u8>,
}

#[derive(Clone)]
pub struct Controller(pub Rc<RefCell<State>>);

fn guest_may(page: u32, access: Access, lost: &BTreeSet<u32>) -> bool {
    let writes_read_only = page == READ_ONLY && access == Access::Write;
    (GUEST..PRIVATE).contains(&page) && !writes_read_only && !lost.contains(&page)
}

impl Default for Controller {
    fn default() -> Self {
        Self::new()
    }
}

impl Controller {
    pub fn new() -> Self {
        let mut registers = [0; 1024];
        registers[GHWCFG3 as usize / 4] = FIFO_WORDS << 16;
        Self(Rc::new(RefCell::new(State {
            registers,
            draining: [false; 8],
            denied_pages: BTreeSet::new(),
            taken_pages: BTreeSet::new(),
            escapes: Vec::new(),
            bytes_moved: 0,
            interleaving: VecDeque::new(),
        })))
    }

    /// Moves up to `packets` packets on every channel.
    pub fn run(&self, packets: u32) {
        for index in 0..8 {
            (0..packets).for_each(|_| self.0.borrow_mut().move_packet(index));
        }
    }

    fn race(&self) {
        let packets = self.0.borrow_mut().interleaving.pop_front();
        self.run(packets.unwrap_or(0).into());
    }
}

impl State {
    fn at(&mut self, offset: u32) -> &mut u32 {
        &mut self.registers[offset as usize / 4]
    }

    fn move_packet(&mut self, index: u32) {
        let [character, size, address] =
            [HCCHAR, HCTSIZ, HCDMA].map(|register| *self.at(channel(index, register)));
        let draining = std::mem::take(&mut self.draining[index as usize]);
        if character & CHENA == 0 && !draining {
            return;
        }
        let (packet_size, bytes) = (character & 0x7FF, size & 0x7_FFFF);
        // A device may send a full packet, whatever the byte count.
        let length = if character & IN != 0 && !draining {
            packet_size
        } else {
            packet_size.min(bytes)
        };
        let words = if draining {
            length
        } else {
            length.next_multiple_of(4)
        };
        let access = if character & IN != 0 {
            Access::Write
        } else {
            Access::Read
        };
        for byte in [0, words.wrapping_sub(1)].into_iter().filter(|_| words > 0) {
            let byte = address.wrapping_add(byte);
            if byte >> 24 == 0x7E || !guest_may(byte & 0x3FFF_F000, access, &self.taken_pages) {
                self.escapes.push(format!("{access:?} at {byte:#x}"));
            }
        }
        self.bytes_moved += length;
        let packets = (size >> 19).wrapping_sub(1) & 0x3FF;
        *self.at(channel(index, HCDMA)) = address.wrapping_add(words);
        *self.at(channel(index, HCTSIZ)) =
            size & 3 << 29 | packets << 19 | bytes.saturating_sub(length);
        if packets == 0 {
            *self.at(channel(index, HCCHAR)) &= !CHENA;
            *self.at(channel(index, HCINT)) |= COMPLETE | HALTED;
        }
    }

    fn write_character(&mut self, index: u32, value: u32) {
        let enabled = *self.at(channel(index, HCCHAR)) & CHENA;
        *self.at(channel(index, HCCHAR)) =
            if value & CHDIS != 0 && value & (CHENA | INTERRUPT) != CHENA | INTERRUPT {
                self.draining[index as usize] |= enabled != 0;
                *self.at(channel(index, HCINT)) |= HALTED;
                value & !(CHENA | CHDIS)
            } else {
                self.draining[index as usize] &= value & CHENA == 0;
                value & !CHDIS | enabled
            };
    }
}

impl Registers for Controller {
    fn read(&mut self, offset: u32) -> u32 {
        self.race();
        *self.0.borrow_mut().at(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.race();
        let mut state = self.0.borrow_mut();
        let uncheckable = match offset {
            GUSBCFG => value & (1 << 30 | 1 << 9) != 0,
            HCFG => value & 1 << 23 != 0,
            GRXFSIZ | GNPTXFSIZ | HPTXFSIZ => (value >> 16) + (value & 0xFFFF) > FIFO_WORDS,
            GDFIFOCFG | 0x600..0xE00 => true,
            _ => false,
        };
        if uncheckable {
            state
                .escapes
                .push(format!("{value:#x} to register {offset:#x}"));
        }
        match (offset, offset & 0x1F) {
            (0x500..0x600, HCCHAR) => state.write_character((offset - 0x500) / 0x20, value),
            (0x500..0x600, HCINT) => *state.at(offset) &= !value,
            (GHWCFG3, _) => {}
            _ => *state.at(offset) = value,
        }
    }
}

impl GuestMemory for Controller {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        let mut pages = (start.0 & !0xFFF..start.0 + length).step_by(0x1000);
        pages.all(|page| guest_may(page as u32, access, &self.0.borrow().denied_pages))
    }

    fn read(&self, _: GuestAddress, _: &mut [u8]) -> Result<(), Denied> {
        unreachable!("the USB guard never reads guest memory")
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        unreachable!("the USB guard never writes guest memory")
    }
}
