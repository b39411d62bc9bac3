//! Decodes Armv7E-M machine code just far enough to apply the rules. What it does not know is
//! refused.

use crate::Rule;

pub const SHADOW: u32 = 9;
pub const SP: u32 = 13;
pub const LR: u32 = 14;
pub const PC: u32 = 15;

/// `r4` to `r11`, without `r9`.
const CALLEE_SAVED: u32 = 0x0df0;

/// What an instruction means to the scanner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Goes on to the next instruction, having written these registers. Low ones may be left out.
    Writes(u32),
    /// The same, and adds a constant to `sp`.
    MovesStack {
        by: i32,
        written: u32,
    },
    /// A privileged store, which also writes these registers.
    Store(u32),
    /// Changes masks, modes or special registers, or calls a debugger.
    Privileged,
    /// Begins an IT block, with this value of ITSTATE.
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
        offset: u32,
        status: u32,
    },
    SetStack(u32),
    Supervisor(u32),
    Trap,
    Refused(Rule),
}

const NOTHING: Op = Op::Writes(0);
const UNKNOWN: Op = Op::Refused(Rule::UnknownInstruction);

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

fn signed(adds: bool, size: u32) -> i32 {
    (if adds { size } else { size.wrapping_neg() }) as i32
}

/// What `ldrd` or `vldm` adds to its base.
fn step_in_words(code: u32) -> i32 {
    signed(bit(code, 23), 4 * (code & 0xff))
}

/// Writes `written`, and adds `by` to `base` if it `writes_back`.
fn load(written: u32, base: u32, writes_back: bool, by: i32) -> Op {
    match (writes_back, base) {
        (true, SP) => Op::MovesStack { by, written },
        _ => Op::Writes(written | u32::from(writes_back) << base),
    }
}

fn store(base: u32, writes_back: bool) -> Op {
    Op::Store(u32::from(writes_back) << base)
}

/// Whether an instruction that is no branch is sure to leave the condition flags alone.
pub fn keeps_flags(code: u32, in_block: bool) -> bool {
    const VMRS_TO_FLAGS: u32 = 0xee10_f010;
    let sets_flags = bit(code, 20);
    match (code >> 24, code >> 8) {
        // Short arithmetic sets them only outside an IT block, but `tst`, `cmp` and `cmn` always do.
        (0, 0x00..=0x27 | 0x30..=0x3f) => in_block,
        (0, 0x40..=0x43) => in_block && !matches!(bits(code, 6, 4), 8 | 10 | 11),
        (0, 0x44 | 0x46 | 0x48..=0xbc | 0xbf..=0xcf) => true,
        (0xe8 | 0xe9 | 0xec | 0xed | 0xf8 | 0xf9 | 0xfb, _) => true,
        (0xea | 0xeb | 0xfa, _) => !sets_flags,
        (0xee, _) => code & VMRS_TO_FLAGS != VMRS_TO_FLAGS,
        (0xf0..=0xf7, _) => !bit(code, 15) && !sets_flags,
        _ => false,
    }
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
        0x50..=0x55 | 0xc0..=0xc7 => Op::Store(0),
        0x60..=0x9f if !bit(code, 11) => Op::Store(0),
        0xb4 | 0xb5 => Op::Store(1 << SP),
        0xb0 => load(0, SP, true, signed(!bit(code, 7), 4 * bits(code, 0, 7))),
        0xbc => load(0, SP, true, signed(true, 4 * (code & 0xff).count_ones())),
        0x00..=0xaf | 0xb2 | 0xba | 0xc8..=0xcf => NOTHING,
        0xb1 | 0xb3 | 0xb9 | 0xbb => Op::ConditionalJump {
            target: address + 4 + (bits(code, 9, 1) << 6 | bits(code, 3, 5) << 1),
            condition: ON_A_REGISTER,
        },
        0xb6 => Op::Privileged,
        0xbd => Op::Writes(1 << PC),
        // Semihosting would have a debugger write memory.
        0xbe if code & 0xff == 0xab => Op::Privileged,
        0xbe => NOTHING,
        0xbf if code & 0xf == 0 => NOTHING,
        0xbf => Op::IfThen(code as u8),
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
    let is_indexed = !bit(first, 7) && base != PC && bit(code, 11) && bit(code, 8);
    match first >> 8 {
        0xe8 | 0xe9 if bit(first, 6) => dual_or_exclusive(code),
        0xe8 | 0xe9 if bit(first, 8) == bit(first, 7) => UNKNOWN,
        0xe8 | 0xe9 if is_load => {
            let step = signed(bit(first, 7), 4 * u32::from(words));
            load(code & 0xffff, base, bit(first, 5), step)
        }
        0xe8 | 0xe9 => store(base, bit(first, 5)),
        0xea | 0xeb => data_processing(code),
        0xec..=0xee if bits(code, 9, 3) == 0b101 => floating_point(code),
        0xf0..=0xf7 if bit(code, 15) => control(address, code),
        0xf0..=0xf7 if destination == SP && base == SP => stack_arithmetic(code),
        0xf0..=0xf7 if bit(first, 9) => Op::Writes(1 << destination),
        0xf0..=0xf7 => data_processing(code),
        0xf8 | 0xf9 if bits(first, 5, 2) == 3 => UNKNOWN,
        0xf8 | 0xf9 if is_load => {
            let is_preload = transferred == PC && !bit(first, 6);
            let step = signed(bit(code, 9), code & 0xff);
            load(
                u32::from(!is_preload) << transferred,
                base,
                is_indexed,
                step,
            )
        }
        0xf8 if !bit(first, 7) && destination == 0b1110 && base != PC => NOTHING,
        0xf8 => store(base, is_indexed),
        0xfa => Op::Writes(1 << destination),
        // Long multiplies write a second register, whose field a division fills with ones.
        0xfb if bit(first, 7) && first & 0x50 != 0x10 => {
            Op::Writes(1 << destination | 1 << transferred)
        }
        0xfb => Op::Writes(1 << destination),
        _ => UNKNOWN,
    }
}

/// An operation on `sp` and a constant, with the result in `sp`.
fn stack_arithmetic(code: u32) -> Op {
    let size = match code >> 16 & 0xfbf0 {
        0xf200 | 0xf2a0 => bits(code, 26, 1) << 11 | bits(code, 12, 3) << 8 | code & 0xff,
        0xf100 | 0xf110 | 0xf1a0 | 0xf1b0 => modified_immediate(code),
        _ => return Op::Writes(1 << SP),
    };
    load(0, SP, true, signed(!bit(code, 23), size))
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
            let written = 1 << transferred | 1 << bits(code, 8, 4);
            load(written, base, bit(first, 5), step_in_words(code))
        }
        (true, false, ..) => store(base, bit(first, 5)),
        (_, true, false, _) | (_, true, true, 4 | 5) => Op::Writes(1 << transferred),
        (_, true, true, size @ (0 | 1)) if base == PC => Op::Table {
            index: code & 0xf,
            entry_size: 1 << size,
        },
        (_, true, true, 0 | 1) => Op::Refused(Rule::UncheckedBranch),
        (_, false, is_narrow @ false, _) | (_, false, is_narrow @ true, 4 | 5) => {
            Op::ExclusiveStore {
                base,
                offset: if is_narrow { 0 } else { 4 * (code & 0xff) },
                status: bits(code, if is_narrow { 0 } else { 8 }, 4),
            }
        }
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
        0xec00..=0xedff if to_core => load(0, base, bit(first, 5), step_in_words(code)),
        0xec00..=0xedff => store(base, bit(first, 5)),
        _ if !bit(code, 4) => NOTHING,
        // With `pc` as its target, `vmrs` writes the flags.
        _ if to_core => Op::Writes(u32::from(transferred != PC) << transferred),
        _ if first & 0xfff0 == 0xeee0 && first != WRITE_FPSCR => Op::Privileged,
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
        (.., 0xf380..=0xf39f) => Op::Privileged,
        (.., 0xf3af) if bits(code, 8, 3) == 0 => NOTHING,
        (.., 0xf3bf) => NOTHING,
        (.., 0xf3ef) => Op::Writes(1 << bits(code, 8, 4)),
        (.., 0xf7f0..=0xf7ff) if j1 == 1 => Op::Trap,
        _ => UNKNOWN,
    }
}
