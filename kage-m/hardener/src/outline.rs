//! In files built for size, makes one subroutine of each run of stores that recurs.
//!
//! `strt` is twice as long as most stores, and a pair or list becomes several of them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::flow::Flow;
use crate::frames::subroutine;
use crate::instruction::Instruction;
use crate::layout::{is_debug_label, size};
use crate::mnemonics::Class;
use crate::registers::{LR, PC, SHADOW, Set};
use crate::source::{Function, Item};

const LONGEST_RUN: usize = 8;
const CALL_SIZE: usize = 4;
const RETURN_SIZE: usize = 2;

/// A function, and the positions in it of consecutive instructions.
type Place = (usize, Vec<usize>);

fn is_movable(code: &Instruction) -> bool {
    let plain = matches!(
        code.class,
        Class::Unary
            | Class::Binary
            | Class::Modify
            | Class::Load
            | Class::Store
            | Class::LoadMultiple
            | Class::FloatMove
    );
    // A symbol could mean something else in another file.
    let names_symbol = code.last_operand().contains([':', '.', '(']);
    plain
        && !names_symbol
        && code.condition.is_none()
        && code.literal().is_none()
        && !code.all_named().has(Set::from(LR) | PC | SHADOW)
}

/// Every run that ends in a store and could be a call, by its text. No checked sequence has a
/// `strt` in it, so none is split.
fn candidates(functions: &[&mut Function]) -> BTreeMap<Vec<String>, (usize, Vec<Place>)> {
    let mut all: BTreeMap<_, (usize, Vec<Place>)> = BTreeMap::new();
    for (number, function) in functions.iter().enumerate() {
        let flow = Flow::new(function, false);
        let mut run: Vec<(usize, &Instruction)> = Vec::new();
        for (index, item) in function.items.iter().enumerate() {
            match item {
                Item::Code(code) if is_movable(code) && !flow.live_after[index].has(LR) => {
                    run.push((index, code))
                }
                Item::Other(_) => continue,
                Item::Label(name) if is_debug_label(name) => continue,
                _ => run.clear(),
            }
            if run
                .last()
                .is_none_or(|(_, code)| code.class != Class::Store)
            {
                continue;
            }
            for length in 2..=run.len().min(LONGEST_RUN) {
                let tail = &run[run.len() - length..];
                let entry = all
                    .entry(tail.iter().map(|(_, code)| code.to_string()).collect())
                    .or_default();
                entry.0 = tail.iter().map(|(_, code)| size(code)).sum();
                entry
                    .1
                    .push((number, tail.iter().map(|(at, _)| *at).collect()));
            }
        }
    }
    all
}

/// Replaces the runs that are worth it with calls, and returns the subroutines' assembly.
pub fn share_stores(functions: &mut [&mut Function]) -> String {
    let saving = |bytes: usize, count: usize| {
        (count * (bytes - CALL_SIZE)).saturating_sub(bytes + RETURN_SIZE)
    };
    let mut candidates: Vec<_> = candidates(functions).into_iter().collect();
    candidates.sort_by_key(|(_, (bytes, places))| std::cmp::Reverse(saving(*bytes, places.len())));
    let mut text = String::new();
    for (mut lines, (bytes, mut places)) in candidates {
        // A better run may have taken some of the instructions, and a run may overlap itself.
        let mut taken_up_to = None;
        places.retain(|(number, positions)| {
            let is_intact = |at: &usize| matches!(&functions[*number].items[*at], Item::Code(code) if !code.is_call());
            let is_free = positions.iter().all(is_intact) && taken_up_to < Some((*number, positions[0]));
            if is_free {
                taken_up_to = Some((*number, positions[positions.len() - 1]));
            }
            is_free
        });
        if saving(bytes, places.len()) == 0 {
            continue;
        }
        // Named by its contents, so that the linker keeps one copy for all files.
        let mut hasher = DefaultHasher::new();
        lines.hash(&mut hasher);
        let name = format!("__kage_stores_{:016x}", hasher.finish());
        for (number, positions) in places {
            let items = &mut functions[number].items;
            positions
                .iter()
                .for_each(|at| items[*at] = Item::Other(String::new()));
            items[positions[0]] = Item::Code(
                Instruction::parse(&format!("bl {name}")).expect("a call is an instruction"),
            );
        }
        lines.push("bx lr".into());
        text += &subroutine(&name, &lines);
    }
    text
}
