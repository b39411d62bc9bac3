//! Decoding `ESR_EL2`, and the guest's saved state that goes with it.

use ravelin_hal::Access;

/// The bit of a saved PSTATE that says the guest ran 32-bit code.
pub const AARCH32_BIT: u32 = 4;
/// The mode field of a 32-bit PSTATE.
pub const MODE: u64 = 0x1f;
/// The Thumb bit of a 32-bit PSTATE.
pub const THUMB: u64 = 1 << 5;

/// Exception classes.
pub mod class {
    pub const WAIT: u64 = 0x01;
    pub const MCR: u64 = 0x03;
    pub const MCRR: u64 = 0x04;
    pub const HVC32: u64 = 0x12;
    pub const SMC32: u64 = 0x13;
    pub const HVC64: u64 = 0x16;
    pub const SMC64: u64 = 0x17;
    pub const MSR: u64 = 0x18;
    pub const INSTRUCTION_ABORT: u64 = 0x20;
    pub const DATA_ABORT: u64 = 0x24;
}

pub const CLASS_SHIFT: u32 = 26;
pub const LONG_INSTRUCTION: u64 = 1 << 25;
const VALID: u64 = 1 << 24;
const WORD: u64 = 2 << 22;
const SIGN_EXTEND: u64 = 1 << 21;
const ORDERED: u64 = 1 << 14;
const CACHE_MAINTENANCE: u64 = 1 << 8;
const TABLE_WALK: u64 = 1 << 7;
pub const WRITE: u64 = 1 << 6;
const PAGE_PERMISSION_FAULT: u64 = 0x0f;

/// Why a guest exited.
#[derive(Clone, Copy, Debug)]
pub struct Syndrome(pub u64);

/// The kind of fault behind an abort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unmapped,
    Permission,
    Other,
}

/// A load or store of one register, with no write-back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub register: usize,
    pub bytes: u64,
    /// Whether a load extends its sign, which for a word is always to 64 bits.
    pub is_sign_extended: bool,
    /// Whether it is an acquire or a release.
    pub ordered: bool,
}

impl Syndrome {
    /// A plain `ldr w0` from a trapped page.
    pub const WORD_READ: u64 =
        class::DATA_ABORT << CLASS_SHIFT | LONG_INSTRUCTION | VALID | WORD | PAGE_PERMISSION_FAULT;
    /// A plain `str w0` to one.
    pub const WORD_WRITE: u64 = Self::WORD_READ | WRITE;
    /// `hvc #0`.
    pub const HYPERCALL: u64 = class::HVC64 << CLASS_SHIFT | LONG_INSTRUCTION;
}

impl Syndrome {
    /// The `width` bits from bit `low`.
    pub fn field(self, low: u32, width: u32) -> u64 {
        self.0 >> low & ((1 << width) - 1)
    }

    pub fn class(self) -> u64 {
        self.field(CLASS_SHIFT, 6)
    }

    pub fn instruction_size(self) -> u64 {
        if self.0 & LONG_INSTRUCTION == 0 { 2 } else { 4 }
    }

    pub fn fault(self) -> Fault {
        // The low two bits are the level of the walk.
        match self.field(0, 6) | 3 {
            0x03 | 0x07 => Fault::Unmapped,
            PAGE_PERMISSION_FAULT => Fault::Permission,
            _ => Fault::Other,
        }
    }

    pub fn access(self) -> Access {
        if self.0 & WRITE == 0 {
            Access::Read
        } else {
            Access::Write
        }
    }

    pub fn is_table_walk(self) -> bool {
        self.0 & TABLE_WALK != 0
    }

    pub fn is_cache_maintenance(self) -> bool {
        self.0 & CACHE_MAINTENANCE != 0
    }

    /// What a data abort was moving, if the processor says.
    pub fn transfer(self) -> Option<Transfer> {
        (self.0 & VALID != 0).then(|| Transfer {
            register: self.field(16, 5) as usize,
            bytes: 1 << (self.0 >> (WORD.trailing_zeros() - 1) & 3),
            is_sign_extended: self.0 & SIGN_EXTEND != 0,
            ordered: self.0 & ORDERED != 0,
        })
    }

    /// Whether a trapped 32-bit instruction would have run: it may trap although its condition fails.
    pub fn condition_holds(self, pstate: u64) -> bool {
        let condition = match (self.0 & VALID != 0, it_state(pstate)) {
            (true, _) => self.field(20, 4),
            (false, 0) => return true,
            (false, state) => state >> 4,
        };
        let [negative, zero, carry, overflow] = [31, 30, 29, 28].map(|bit| pstate >> bit & 1 != 0);
        let holds = match condition >> 1 {
            0 => zero,
            1 => carry,
            2 => negative,
            3 => overflow,
            4 => carry && !zero,
            5 => negative == overflow,
            6 => negative == overflow && !zero,
            _ => return true,
        };
        holds != (condition & 1 != 0)
    }
}

fn it_state(pstate: u64) -> u64 {
    (pstate >> 8 & 0xfc) | (pstate >> 25 & 3)
}

/// A 32-bit PSTATE after one more instruction of its IT block, if it is in one.
pub fn advance_it_block(pstate: u64) -> u64 {
    let state = it_state(pstate);
    let next = if state & 7 == 0 {
        0
    } else {
        state & 0xe0 | state << 1 & 0x1f
    };
    pstate & !(0xfc << 8 | 3 << 25) | (next & 0xfc) << 8 | (next & 3) << 25
}

/// The 64-bit register that holds a 32-bit guest's register in its current mode.
///
/// Processors report this number already; QEMU reports the 32-bit one. This maps both alike.
pub fn banked(register: usize, pstate: u64) -> usize {
    match (pstate & MODE, register) {
        (0x11, 8..=14) => register + 16,
        (0x12, 13 | 14) => 30 - register,
        (0x13, 13 | 14) => 32 - register,
        (0x17, 13 | 14) => 34 - register,
        (0x1b, 13 | 14) => 36 - register,
        _ => register,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_paths_match_the_architectures_syndromes() {
        assert_eq!(Syndrome::WORD_WRITE, 0x9380_004f);
        assert_eq!(Syndrome::HYPERCALL, 0x5a00_0000);
        let transfer = Syndrome(Syndrome::WORD_READ | 7 << 16).transfer().unwrap();
        assert_eq!(
            (transfer.register, transfer.bytes, transfer.is_sign_extended),
            (7, 4, false)
        );
    }

    #[test]
    fn an_it_block_steps_through_its_conditions_and_ends() {
        // ITTE NE, with Z set.
        let mut pstate = 1 << 30 | 0x18 << 8 | 2 << 25;
        for runs in [false, false, true] {
            assert_eq!(Syndrome(0).condition_holds(pstate), runs);
            pstate = advance_it_block(pstate);
        }
        assert_eq!(pstate, 1 << 30);
    }

    #[test]
    fn banked_registers_map_alike_from_either_numbering() {
        let (user, supervisor, fiq) = (0x10, 0x13, 0x11);
        assert_eq!(
            [14, 13, 18, 3].map(|n| banked(n, supervisor)),
            [18, 19, 18, 3]
        );
        assert_eq!([8, 14, 30].map(|n| banked(n, fiq)), [24, 30, 30]);
        assert_eq!(banked(14, user), 14);
    }
}
