//! Lays out rewritten code: IT blocks, and which short references no longer reach.

use std::collections::HashMap;
use std::fmt::Write;

use crate::instruction::{Instruction, Offset, immediate};
use crate::mnemonics::Class;
use crate::registers::{LR, PC, SP, Set};
use crate::source::{Item, symbols};

/// The IT instruction that must precede each item, if any.
fn if_thens(output: &[Item]) -> Vec<Option<String>> {
    let mut blocks = vec![None; output.len()];
    let mut open: Option<(usize, _, String)> = None;
    for (index, item) in output.iter().enumerate() {
        let code = match item {
            Item::Code(code) => code,
            Item::Label(name) if is_debug_label(name) => continue,
            Item::Other(_) | Item::Elsewhere(_) => continue,
            _ => {
                open = None;
                continue;
            }
        };
        // A branch has a conditional form of its own.
        let Some(condition) = code.condition.filter(|_| code.class != Class::Branch) else {
            open = None;
            continue;
        };
        let joins = |(_, first, pattern): &(usize, _, String)| {
            pattern.len() < 4 && (condition == *first || condition.inverse() == *first)
        };
        let (start, first, mut pattern) =
            open.filter(joins)
                .unwrap_or((index, condition, String::new()));
        pattern.push(if condition == first { 't' } else { 'e' });
        blocks[start] = Some(format!("i{pattern} {}", first.name()));
        open = (!code.leaves() && !code.is_call()).then_some((start, first, pattern));
    }
    blocks
}

/// GCC's labels for debug information, which nothing branches to.
pub fn is_debug_label(name: &str) -> bool {
    [".LVL", ".LBE", ".LBI", ".LCFI"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || name.starts_with(".LBB") && !name.contains('_')
}

/// The most bytes that an instruction can take.
fn size(code: &Instruction) -> usize {
    if is_short(code) { 2 } else { 4 }
}

/// Whether the assembler is sure to pick a 16-bit encoding.
fn is_short(code: &Instruction) -> bool {
    let named = code.all_named();
    let low = named.iter().all(|register| register.is_low());
    let value = immediate(code.last_operand());
    let below = |limit| value.is_some_and(|value| (0..limit).contains(&value));
    let count = code.operands.len();
    let plain = (0..count).all(|index| code.register(index).is_some());
    let in_place = count == 2 || count == 3 && code.register(0) == code.register(1);
    // Most short forms set flags outside an IT block, and do not inside one.
    let usual = low && code.sets_flags != code.condition.is_some();
    let scaled = |size: i32| {
        code.address().is_some_and(|address| match address.offset {
            _ if address.before != 0 || address.after != 0 => false,
            Offset::Immediate(offset) if address.base == SP => {
                size == 4
                    && (named - SP).0 < 0x100
                    && offset % 4 == 0
                    && (0..1024).contains(&offset)
            }
            Offset::Immediate(offset) => {
                low && offset % size == 0 && (0..32 * size).contains(&offset)
            }
            Offset::Shifted(..) => low && !code.last_operand().contains('#'),
        })
    };
    code.suffix.is_empty()
        && match code.name {
            "cbz" | "cbnz" | "bx" | "blx" | "udf" | "svc" | "nop" => true,
            "mov" if plain => usual || !code.sets_flags,
            "mov" => usual && count == 2 && below(256),
            "cmp" => plain || low && count == 2 && below(256),
            "add" | "sub" if named == Set::from(SP) => below(512),
            "add" | "sub" => {
                usual
                    && (plain
                        || count == 3 && below(8)
                        || in_place && below(256) && named.count() == 1)
            }
            "lsl" | "lsr" | "asr" => usual && (below(32) || plain && in_place),
            "and" | "orr" | "eor" | "bic" | "adc" | "sbc" | "mvn" => usual && plain && in_place,
            "uxtb" | "uxth" | "sxtb" | "sxth" | "tst" => low && plain,
            "pop" => (named - PC).0 < 0x100 && !named.has(LR),
            "ldr" => scaled(4),
            "ldrh" => scaled(2),
            "ldrb" => scaled(1),
            _ => false,
        }
}

/// The positions of the items whose references may be out of range. Sizes are upper bounds.
pub fn out_of_range(output: &[Item]) -> Vec<usize> {
    let mut positions = Vec::with_capacity(output.len());
    let mut labels = HashMap::new();
    let mut position = 0;
    for (item, if_then) in output.iter().zip(if_thens(output)) {
        position += if_then.map_or(0, |_| 2);
        positions.push(position);
        position += match item {
            Item::Code(code) => size(code),
            Item::Data(_, size) => *size,
            Item::Align(_, size) => size.saturating_sub(1),
            Item::Label(name) => {
                labels.insert(name.as_str(), position);
                0
            }
            Item::Switch(..) | Item::Other(_) | Item::Elsewhere(_) => 0,
        };
    }
    let mut far = Vec::new();
    for (index, (item, position)) in output.iter().zip(positions).enumerate() {
        let distance = |label: &str| labels.get(label).map(|at: &usize| at.abs_diff(position));
        let reaches = match item {
            // It cannot branch to the very next instruction either.
            Item::Code(code) if code.class == Class::CompareBranch => {
                distance(code.operand(1)).is_some_and(|distance| (4..=130).contains(&distance))
            }
            Item::Code(code) => code.literal().is_none_or(|literal| {
                let (label, beyond) = literal.split_once('+').unwrap_or((literal, "0"));
                let range = if matches!(code.name, "vldr" | "ldrd") {
                    1012
                } else {
                    4084
                };
                let beyond = immediate(beyond).unwrap_or(0).unsigned_abs() as usize;
                distance(label).is_some_and(|distance| distance + beyond <= range)
            }),
            Item::Data(text, 1) if text.ends_with(")/2") => {
                let ends: Vec<_> = symbols(text).filter_map(|name| labels.get(name)).collect();
                matches!(ends[..], [target, table] if target.abs_diff(*table) <= 510)
            }
            _ => true,
        };
        far.extend((!reaches).then_some(index));
    }
    far
}

pub fn print(output: &[Item], text: &mut String) {
    for (item, if_then) in output.iter().zip(if_thens(output)) {
        if let Some(if_then) = if_then {
            let _ = writeln!(text, "\t{if_then}");
        }
        let _ = match item {
            Item::Label(name) => writeln!(text, "{name}:"),
            Item::Code(code) => writeln!(text, "\t{code}"),
            Item::Data(line, _)
            | Item::Align(line, _)
            | Item::Other(line)
            | Item::Elsewhere(line) => {
                writeln!(text, "\t{line}")
            }
            Item::Switch(..) => unreachable!("switches are written out by the rewriter"),
        };
    }
}
