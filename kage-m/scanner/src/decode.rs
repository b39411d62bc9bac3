//! Decodes Armv7E-M machine code just far enough to apply the rules. What it does not know is
//! refused.

use crate::Rule;

pub const SHADOW: u32 = 9;
pub const SP: u32 = 13;
pub const LR: u32 = 14;
pub const PC: u32 = 15;

/// `r4` to `r11`, without `r9`.
const CALLEE_SAVED: u32 = 0x0df0;

/// The most that one instruction may move `sp`: the size of untrusted RAM.
const LARGEST_STACK_STEP: u32 = 0x1_8000;

/// What an instruction means to the scanner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Goes on to the next instruction, having written these registers. Low ones may be left out,
    /// as is `sp` when it moves by a small constant.
    Writes(u32),
    /// Makes so many instructions conditional.
    IfThen(u8),
    Jump(u32),
    ConditionalJump {
        target: u32,
        condition: u32,
    },
    Call(u32),
    JumpTo(u32),
    CallTo(u32),
    Table {
        index: u32,
        entry_size: u32,
    },
    /// Each moves so many words, of which the highest is the return address.
    ShadowPush(u8),
    ShadowPop(u8),
    ShadowReturn(u8),
    ExclusiveStore {
        base: u32,
    },
    SetStack(u32),
    Supervisor(u32),
    Trap,
    Refused(Rule),
}

const NOTHING: Op = Op::Writes(0);
const STORE: Op = Op::Refused(Rule::PrivilegedStore);
const UNKNOWN: Op = Op::Refused(Rule::UnknownInstruction);
const PRIVILEGED: Op = Op::Refused(Rule::PrivilegedInstruction);

pub fn bits(value: u32, lowest: u32, count: u32) -> u32 {
    value >> lowest & ((1 << count) - 1)
}

fn bit(value: u32, position: u32) -> bool {
    bits(value, position, 1) == 1
}

fn relative(address: u32, offset: u32, width: u32) -> u32 {
    let signed = (offset << (32 - width)) as i32 >> (32 - width);
    address.wrapping_add(4).wrapping_add_signed(signed)
}

/// The base register, if a load writes it back.
fn written_back(base: u32, writes_back: bool) -> u32 {
    u32::from(writes_back && base != SP) << base
}

pub fn is_wide(first: u32) -> bool {
    first >= 0xe800
}

/// The constant of a 32-bit data-processing instruction, which is its first half then its second.
pub fn modified_immediate(code: u32) -> u32 {
    let (byte, control) = (code & 0xff, bits(code, 26, 1) << 3 | bits(code, 12, 3));
    match control {
        0 => byte,
        1 => byte * 0x0001_0001,
        2 => byte * 0x0100_0100,
        3 => byte * 0x0101_0101,
        _ => (byte | 0x80).rotate_right(control << 1 | byte >> 7),
    }
}

pub fn narrow(address: u32, code: u32) -> Op {
    let (destination, source) = (bits(code, 7, 1) << 3 | code & 7, bits(code, 3, 4));
    match code >> 8 {
        0x46 if destination == SP => Op::SetStack(source),
        0x44 | 0x46 => Op::Writes(1 << destination),
        0x47 if code & 7 != 0 => UNKNOWN,
        0x47 if bit(code, 7) => Op::CallTo(source),
        0x47 => Op::JumpTo(source),
        0x50..=0x55 | 0xb4 | 0xb5 | 0xc0..=0xc7 => STORE,
        0x60..=0x9f if !bit(code, 11) => STORE,
        0x00..=0xb0 | 0xb2 | 0xba | 0xbc | 0xc8..=0xcf => NOTHING,
        0xb1 | 0xb3 | 0xb9 | 0xbb => Op::ConditionalJump {
            target: address + 4 + (bits(code, 9, 1) << 6 | bits(code, 3, 5) << 1),
            condition: ON_A_REGISTER,
        },
        0xb6 => PRIVILEGED,
        0xbd => Op::Writes(1 << PC),
        // Semihosting would have a debugger write memory.
        0xbe if code & 0xff == 0xab => PRIVILEGED,
        0xbe => NOTHING,
        0xbf if code & 0xf == 0 => NOTHING,
        0xbf => Op::IfThen(4 - code.trailing_zeros() as u8),
        0xde => Op::Trap,
        0xdf => Op::Supervisor(code & 0xff),
        0xd0..=0xdd => Op::ConditionalJump {
            target: relative(address, bits(code, 0, 8) << 1, 9),
            condition: bits(code, 8, 4),
        },
        0xe0..=0xe7 => Op::Jump(relative(address, bits(code, 0, 11) << 1, 12)),
        _ => UNKNOWN,
    }
}

/// Stands for the condition of `cbz` and `cbnz`.
const ON_A_REGISTER: u32 = 16;

pub fn wide(address: u32, code: u32) -> Op {
    let (first, base, destination) = (code >> 16, bits(code, 16, 4), bits(code, 8, 4));
    let (transferred, is_load) = (bits(code, 12, 4), bit(first, 4));
    match code {
        0xf849_ed04 => return Op::ShadowPush(1),
        0xf859_eb04 => return Op::ShadowPop(1),
        0xf859_fb04 => return Op::ShadowReturn(1),
        _ => {}
    }
    // With callee-saved registers only, a push is too short to step over the shadow stack's guard.
    let words = (code & 0xffff).count_ones() as u8;
    match code & !CALLEE_SAVED {
        0xe929_4000 if words > 1 => return Op::ShadowPush(words),
        0xe8b9_4000 if words > 1 => return Op::ShadowPop(words),
        0xe8b9_8000 if words > 1 => return Op::ShadowReturn(words),
        _ => {}
    }
    match first >> 8 {
        0xe8 | 0xe9 if bit(first, 6) => dual_or_exclusive(code),
        0xe8 | 0xe9 if bit(first, 8) == bit(first, 7) => UNKNOWN,
        0xe8 | 0xe9 if is_load => Op::Writes(code & 0xffff | written_back(base, bit(first, 5))),
        0xe8 | 0xe9 => STORE,
        0xea | 0xeb => data_processing(code),
        0xec..=0xee if bits(code, 9, 3) == 0b101 => floating_point(code),
        0xf0..=0xf7 if bit(code, 15) => control(address, code),
        0xf0..=0xf7 if destination == SP && base == SP && is_small_step(code) => NOTHING,
        0xf0..=0xf7 if bit(first, 9) => Op::Writes(1 << destination),
        0xf0..=0xf7 => data_processing(code),
        0xf8 | 0xf9 if bits(first, 5, 2) == 3 => UNKNOWN,
        0xf8 | 0xf9 if is_load => {
            let writes_back = !bit(first, 7) && base != PC && bit(code, 11) && bit(code, 8);
            let is_preload = transferred == PC && !bit(first, 6);
            Op::Writes(u32::from(!is_preload) << transferred | written_back(base, writes_back))
        }
        0xf8 if !bit(first, 7) && destination == 0b1110 && base != PC => NOTHING,
        0xf8 => STORE,
        0xfa => Op::Writes(1 << destination),
        // Long multiplies write a second register, whose field a division fills with ones.
        0xfb if bit(first, 7) && first & 0x50 != 0x10 => {
            Op::Writes(1 << destination | 1 << transferred)
        }
        0xfb => Op::Writes(1 << destination),
        _ => UNKNOWN,
    }
}

/// Whether it is `add` or `sub` with a constant that `sp` may move by.
fn is_small_step(code: u32) -> bool {
    let first = code >> 16;
    let twelve_bits = matches!(first & 0xfbf0, 0xf200 | 0xf2a0);
    twelve_bits
        || matches!(first & 0xfbe0, 0xf100 | 0xf1a0)
            && modified_immediate(code) <= LARGEST_STACK_STEP
}

fn data_processing(code: u32) -> Op {
    let destination = bits(code, 8, 4);
    let compares =
        destination == PC && bit(code, 20) && matches!(bits(code, 21, 4), 0 | 4 | 8 | 13);
    Op::Writes(u32::from(!compares) << destination)
}

fn dual_or_exclusive(code: u32) -> Op {
    let (first, base, transferred) = (code >> 16, bits(code, 16, 4), bits(code, 12, 4));
    let is_dual = bit(first, 8) || bit(first, 5);
    match (is_dual, bit(first, 4), bit(first, 7), bits(code, 4, 4)) {
        (true, true, ..) => {
            Op::Writes(1 << transferred | 1 << bits(code, 8, 4) | written_back(base, bit(first, 5)))
        }
        (true, false, ..) => STORE,
        (_, true, false, _) | (_, true, true, 4 | 5) => Op::Writes(1 << transferred),
        (_, true, true, size @ (0 | 1)) if base == PC => Op::Table {
            index: code & 0xf,
            entry_size: 1 << size,
        },
        (_, true, true, 0 | 1) => Op::Refused(Rule::UncheckedBranch),
        (_, false, false, _) | (_, false, true, 4 | 5) => Op::ExclusiveStore { base },
        _ => UNKNOWN,
    }
}

fn floating_point(code: u32) -> Op {
    const WRITE_FPSCR: u32 = 0xeee1;
    let (first, base, transferred) = (code >> 16, bits(code, 16, 4), bits(code, 12, 4));
    let to_core = bit(first, 4);
    match first {
        0xec40..=0xec4f => NOTHING,
        0xec50..=0xec5f => Op::Writes(1 << transferred | 1 << base),
        0xec00..=0xedff if to_core => Op::Writes(written_back(base, bit(first, 5))),
        0xec00..=0xedff => STORE,
        _ if !bit(code, 4) => NOTHING,
        // With `pc` as its target, `vmrs` writes the flags.
        _ if to_core => Op::Writes(u32::from(transferred != PC) << transferred),
        _ if first & 0xfff0 == 0xeee0 && first != WRITE_FPSCR => PRIVILEGED,
        _ => NOTHING,
    }
}

fn control(address: u32, code: u32) -> Op {
    /// Special registers up to this one are views of the flags.
    const LAST_STATUS_VIEW: u32 = 3;
    let first = code >> 16;
    let (sign, j1, j2) = (bits(first, 10, 1), bits(code, 13, 1), bits(code, 11, 1));
    let low = bits(code, 0, 11) << 1;
    let far =
        sign << 24 | (1 ^ j1 ^ sign) << 23 | (1 ^ j2 ^ sign) << 22 | bits(first, 0, 10) << 12 | low;
    match (bit(code, 14), bit(code, 12), first) {
        (true, true, _) => Op::Call(relative(address, far, 25)),
        (false, true, _) => Op::Jump(relative(address, far, 25)),
        (true, false, _) => UNKNOWN,
        _ if bits(first, 7, 3) != 0b111 => Op::ConditionalJump {
            target: relative(
                address,
                sign << 20 | j2 << 19 | j1 << 18 | bits(first, 0, 6) << 12 | low,
                21,
            ),
            condition: bits(first, 6, 4),
        },
        (.., 0xf380..=0xf38f) if code & 0xff <= LAST_STATUS_VIEW => NOTHING,
        (.., 0xf380..=0xf39f) => PRIVILEGED,
        (.., 0xf3af) if bits(code, 8, 3) == 0 => NOTHING,
        (.., 0xf3bf) => NOTHING,
        (.., 0xf3ef) => Op::Writes(1 << bits(code, 8, 4)),
        (.., 0xf7f0..=0xf7ff) if j1 == 1 => Op::Trap,
        _ => UNKNOWN,
    }
}
