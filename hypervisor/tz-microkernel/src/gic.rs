//! The interrupt controller, of version 1 or 2. Group 0 is the kernel's and arrives as FIQ.
//! Group 1 is the resident guest's, which programs it directly.

use ravelin_tz_platform::config::INTERRUPTS;
use ravelin_tz_platform::{Device, Layout};

pub const WORDS: usize = INTERRUPTS / 32;

/// A bit for each interrupt.
pub type Set = [u32; WORDS];

/// The distributor's arrays of one bit for each interrupt.
#[derive(Clone, Copy)]
pub enum Bits {
    Group = 0x080,
    Enabled = 0x100,
    Disable = 0x180,
    Pending = 0x200,
    ClearPending = 0x280,
    Active = 0x300,
}

pub const CONTROL: usize = 0x000;
pub const PRIORITIES: usize = 0x400;
const TARGETS: usize = 0x800;
const TRIGGERS: usize = 0xc00;
const SEND_SOFTWARE: usize = 0xf00;
const TO_SELF_IN_GROUP_1: u32 = 2 << 24 | 1 << 15;

pub const PRIORITY_MASK: usize = 0x04;
const BINARY_POINT: usize = 0x08;
const ACKNOWLEDGE: usize = 0x0c;
const END: usize = 0x10;
const RUNNING_PRIORITY: usize = 0x14;
pub const GUEST_BINARY_POINT: usize = 0x1c;

pub const ENABLE_GROUP_0: u32 = 1 << 0;
pub const ENABLE_GROUP_1: u32 = 1 << 1;
pub const ACKNOWLEDGE_GROUP_1: u32 = 1 << 2;
pub const GROUP_0_IS_FIQ: u32 = 1 << 3;

/// The most urgent priority that a guest can set. All of the kernel's are more urgent.
pub const GUEST_PRIORITY: u8 = 0x80;
pub const IDLE_PRIORITY: u32 = 0xff;

#[derive(Clone, Copy)]
pub struct Gic {
    pub distributor: Device,
    pub cpu: Device,
}

impl Gic {
    pub fn initialise(layout: &Layout) -> Self {
        let (distributor, cpu) = (layout.distributor, layout.cpu_interface);
        let gic = Self { distributor, cpu };
        gic.write_set(Bits::Disable, &[!0; WORDS]);
        gic.write_set(Bits::ClearPending, &[!0; WORDS]);
        gic.write_set(Bits::Group, &[0; WORDS]);
        for interrupt in 0..INTERRUPTS {
            gic.set_priority(interrupt, GUEST_PRIORITY);
            distributor.write_byte(TARGETS + interrupt, 1);
        }
        gic.set_priority(layout.alarm, 0);
        gic.set(Bits::Enabled, layout.alarm);
        distributor.write(CONTROL, ENABLE_GROUP_0);
        cpu.write(PRIORITY_MASK, IDLE_PRIORITY);
        cpu.write(BINARY_POINT, 0);
        cpu.write(CONTROL, ENABLE_GROUP_0 | GROUP_0_IS_FIQ);
        gic
    }

    /// The secure priority for an interrupt of a partition with this priority: below the alarm's.
    pub fn priority_for(partition: u8) -> u8 {
        (!partition / 2).max(8)
    }

    #[inline(never)]
    pub fn read_set(self, bits: Bits) -> Set {
        core::array::from_fn(|word| self.distributor.read(bits as usize + word * 4))
    }

    #[inline(never)]
    pub fn write_set(self, bits: Bits, set: &Set) {
        for (word, &value) in set.iter().enumerate() {
            self.distributor.write(bits as usize + word * 4, value);
        }
    }

    /// Writes one interrupt's bit, in an array where zeros have no effect.
    #[inline(never)]
    pub fn set(self, bits: Bits, interrupt: usize) {
        let offset = bits as usize + interrupt / 32 * 4;
        self.distributor.write(offset, 1 << (interrupt % 32));
    }

    pub fn priority(self, interrupt: usize) -> u8 {
        self.distributor.read_byte(PRIORITIES + interrupt)
    }

    pub fn set_priority(self, interrupt: usize, priority: u8) {
        self.distributor
            .write_byte(PRIORITIES + interrupt, priority);
    }

    pub fn is_edge(self, interrupt: usize) -> bool {
        let (offset, bit) = Self::edge_bit(interrupt);
        self.distributor.read(offset) & bit != 0
    }

    pub fn set_edge(self, interrupt: usize, edge: bool) {
        let (offset, bit) = Self::edge_bit(interrupt);
        let others = self.distributor.read(offset) & !bit;
        self.distributor
            .write(offset, if edge { others | bit } else { others });
    }

    fn edge_bit(interrupt: usize) -> (usize, u32) {
        (TRIGGERS + interrupt / 16 * 4, 2 << (interrupt % 16 * 2))
    }

    /// Makes an interrupt pending. A software-generated one is taken to be the guest's.
    #[inline(never)]
    pub fn raise(self, interrupt: usize) {
        if interrupt < 16 {
            let request = TO_SELF_IN_GROUP_1 | interrupt as u32;
            self.distributor.write(SEND_SOFTWARE, request);
        } else {
            self.set(Bits::Pending, interrupt);
        }
    }

    pub fn acknowledge(self) -> Option<usize> {
        // The bits above name the sending core, and only core 0 runs.
        let interrupt = self.cpu.read(ACKNOWLEDGE) as usize & 0x3ff;
        (interrupt < INTERRUPTS).then_some(interrupt)
    }

    pub fn end(self, interrupt: usize) {
        self.cpu.write(END, interrupt as u32);
    }

    pub fn is_in_handler(self) -> bool {
        self.cpu.read(RUNNING_PRIORITY) != IDLE_PRIORITY
    }
}

pub fn insert(set: &mut Set, interrupt: usize, member: bool) {
    let (word, bit) = (&mut set[interrupt / 32], 1 << (interrupt % 32));
    *word = if member { *word | bit } else { *word & !bit };
}

/// Takes the lowest interrupt out of a set.
pub fn pop(set: &mut Set) -> Option<usize> {
    let word = set.iter().position(|&word| word != 0)?;
    let bit = set[word].trailing_zeros() as usize;
    set[word] &= !(1 << bit);
    Some(word * 32 + bit)
}

pub fn combine(first: Set, second: Set, operation: impl Fn(u32, u32) -> u32) -> Set {
    core::array::from_fn(|word| operation(first[word], second[word]))
}

#[inline(always)]
pub fn is_empty([first, second, third]: Set) -> bool {
    first | second | third == 0
}
