//! The checked sequences. Each is accepted only whole, from its first instruction, so a branch
//! into the middle of one meets the bare dangerous instruction and is refused.

use ravelin_kage_abi::LABEL;

use crate::decode::{LR, Op, PC, SHADOW, SP, bits, modified_immediate};
use crate::image::{Image, Instruction};

const EQUAL: u32 = 0;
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

/// The destination, base and offset of `ldrt`, `ldrht` or `ldrbt`.
fn unprivileged_load(load: Instruction) -> Option<(u32, u32, u32)> {
    let matches = matches!(
        load.code & 0xfff0_0f00,
        0xf810_0e00 | 0xf830_0e00 | 0xf850_0e00
    );
    matches.then(|| {
        (
            bits(load.code, 12, 4),
            bits(load.code, 16, 4),
            load.code & 0xff,
        )
    })
}

/// The destination, base and constant of `addw`.
fn wide_addition(add: Instruction) -> Option<(u32, u32, u32)> {
    let constant = bits(add.code, 26, 1) << 11 | bits(add.code, 12, 3) << 8 | add.code & 0xff;
    (add.code & 0xfbf0_8000 == 0xf200_0000)
        .then(|| (bits(add.code, 8, 4), bits(add.code, 16, 4), constant))
}

/// `ldrt status, [base, #offset]`, which faults unless hardened code may write there, then
/// `strex status, value, [base, #offset]`. An offset that `ldrt` cannot hold is added first.
/// The store is aligned or faults, so it stays in the MPU region of its first byte.
fn exclusive_store(image: &Image, first: Instruction) -> Option<Sequence> {
    let (load, (status, base, offset)) = match wide_addition(first) {
        Some(address @ (sum, ..)) => {
            let load = image.instruction(first.next)?;
            (unprivileged_load(load)? == (sum, sum, 0)).then_some((load, address))?
        }
        None => (first, unprivileged_load(first)?),
    };
    let store = image.instruction(load.next)?;
    let is_checked = store.op
        == Op::ExclusiveStore {
            base,
            offset,
            status,
        };
    (is_checked && status != base && base != PC && is_general(status))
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
