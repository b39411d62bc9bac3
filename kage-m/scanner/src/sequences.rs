//! The checked sequences. Each is accepted only whole, from its first instruction, so a branch
//! into the middle of one meets the bare dangerous instruction and is refused.

use crate::LABEL;
use crate::decode::{LR, Op, PC, SHADOW, SP, bits, modified_immediate};
use crate::image::{Image, Instruction};

const RAM_START: u32 = 0x2000_0000;
const RAM_SIZE: u32 = 0x1_8000;

const EQUAL: u32 = 0;
const LOWER: u32 = 3;
const HIGHER: u32 = 8;

/// What a whole sequence does.
pub enum Sequence {
    /// Calls a labelled function, and goes on at this address.
    Call(u32),
    /// Jumps to a labelled function, after writing this register.
    TailCall(u32),
    /// Writes these registers, and goes on at this address.
    Step(u32, u32),
    /// Puts `sp` inside the running stack, and goes on at this address.
    SetStack(u32),
    /// Jumps to one of these.
    Switch(Vec<u32>),
}

pub fn recognise(image: &Image, first: Instruction) -> Option<Sequence> {
    indirect(image, first)
        .or_else(|| exclusive_store(image, first))
        .or_else(|| set_stack(image, first))
        .or_else(|| switch(image, first))
}

fn is_general(register: u32) -> bool {
    !matches!(register, SHADOW | SP | PC)
}

/// The register and the constant of `cmp`.
fn comparison(instruction: Instruction) -> Option<(u32, u32)> {
    match instruction.code {
        code @ 0x2800..=0x2fff => Some((bits(code, 8, 3), code & 0xff)),
        code if code & 0xfbf0_8f00 == 0xf1b0_0f00 => {
            Some((bits(code, 16, 4), modified_immediate(code)))
        }
        _ => None,
    }
}

/// Matches `cmp register, #constant; b<condition> 1f; udf; 1:` and returns what follows.
fn guarded(
    image: &Image,
    address: u32,
    compared: (u32, u32),
    condition: u32,
) -> Option<Instruction> {
    let compare = image
        .instruction(address)
        .filter(|each| comparison(*each) == Some(compared))?;
    let branch = image.instruction(compare.next)?;
    let trap = image
        .instruction(branch.next)
        .filter(|each| each.op == Op::Trap)?;
    let target = trap.next;
    image
        .instruction(target)
        .filter(|_| branch.op == Op::ConditionalJump { target, condition })
}

/// `ldr scratch, [target, #-5]`, guarded by the label, then `blx target` or `bx target`.
fn indirect(image: &Image, load: Instruction) -> Option<Sequence> {
    let (target, scratch) = (bits(load.code, 16, 4), bits(load.code, 12, 4));
    if load.code & 0xfff0_0fff != 0xf850_0c05
        || target == scratch
        || !is_general(target)
        || !is_general(scratch)
    {
        return None;
    }
    let branch = guarded(image, load.next, (scratch, LABEL), EQUAL)?;
    match branch.op {
        Op::CallTo(register) if register == target => Some(Sequence::Call(branch.next)),
        Op::JumpTo(register) if register == target && target != LR => {
            Some(Sequence::TailCall(scratch))
        }
        _ => None,
    }
}

/// `sub status, base, #RAM_START`, guarded by the RAM's size, then `strex status, value, [base]`.
/// The store's own offset reaches at most 1 KiB past the RAM, where there is no memory.
fn exclusive_store(image: &Image, subtract: Instruction) -> Option<Sequence> {
    let (base, status) = (bits(subtract.code, 16, 4), bits(subtract.code, 8, 4));
    let subtracts = subtract.code & 0xfbf0_8000 == 0xf1a0_0000
        && modified_immediate(subtract.code) == RAM_START;
    if !subtracts || status == base || base == PC || !is_general(status) {
        return None;
    }
    let store = guarded(image, subtract.next, (status, RAM_SIZE), LOWER)?;
    (store.op == Op::ExclusiveStore { base, status })
        .then_some(Sequence::Step(1 << status, store.next))
}

/// `svc #n`, at which the kernel checks register n, then `mov sp, rn`.
fn set_stack(image: &Image, call: Instruction) -> Option<Sequence> {
    let Op::Supervisor(register) = call.op else {
        return None;
    };
    let set = image.instruction(call.next)?;
    (set.op == Op::SetStack(register) && is_general(register))
        .then_some(Sequence::SetStack(set.next))
}

/// `cmp index, #last; bhi default; tbb [pc, index]`, or `tbh`.
fn switch(image: &Image, compare: Instruction) -> Option<Sequence> {
    let (register, last) = comparison(compare)?;
    let skip = image.instruction(compare.next)?;
    let table = image.instruction(skip.next)?;
    let (
        Op::ConditionalJump {
            target,
            condition: HIGHER,
        },
        Op::Table { index, entry_size },
    ) = (skip.op, table.op)
    else {
        return None;
    };
    if index != register || !is_general(index) {
        return None;
    }
    let cases = (0..=last).map(|case| {
        Some(table.next + 2 * image.number(table.next + case * entry_size, entry_size)?)
    });
    cases
        .chain([Some(target)])
        .collect::<Option<_>>()
        .map(Sequence::Switch)
}
