//! The deepest chain of calls in a program built with `-Zemit-stack-sizes` and `--emit-relocs`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolKind, elf,
};

const BRANCHES: [u32; 7] = [
    elf::R_AARCH64_CALL26,
    elf::R_AARCH64_JUMP26,
    elf::R_ARM_CALL,
    elf::R_ARM_JUMP24,
    elf::R_ARM_THM_PC22,
    elf::R_ARM_THM_JUMP24,
    elf::R_ARM_THM_JUMP19,
];
/// The low bit of a function's address only says that it is Thumb code.
const THUMB: u64 = 1;

/// Functions, by address.
#[derive(Default)]
struct Graph {
    frames: BTreeMap<u64, u64>,
    calls: BTreeSet<(u64, u64)>,
    /// Those whose address is taken.
    pointed_at: BTreeSet<u64>,
}

/// The chain's bytes, and whether any function can reach itself by direct calls.
pub fn deepest(file: &object::File) -> Result<(u64, bool)> {
    let mut graph = Graph::default();
    let sizes = file.section_by_name(".stack_sizes");
    let mut rest = sizes.context("rustc recorded no frame sizes")?.data()?;
    while let Some((address, tail)) = rest.split_at_checked(if file.is_64() { 8 } else { 4 }) {
        let length = tail.iter().take_while(|byte| **byte >= 0x80).count() + 1;
        let (size, tail) = tail
            .split_at_checked(length)
            .context("a frame size is cut short")?;
        graph
            .frames
            .insert(little_endian(address, 8) & !THUMB, little_endian(size, 7));
        rest = tail;
    }
    let functions = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text);
    let starts: BTreeSet<_> = functions.map(|symbol| symbol.address() & !THUMB).collect();
    for name in [".text", ".rodata", ".data"] {
        let Some(section) = file.section_by_name(name) else {
            continue;
        };
        for (place, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let target = file.symbol_by_index(index)?.address();
            let target = target.wrapping_add_signed(relocation.addend()) & !THUMB;
            if !graph.frames.contains_key(&target) {
                continue;
            }
            match starts.range(..=place).next_back() {
                Some(&caller) if BRANCHES.contains(&r_type) => graph.calls.insert((caller, target)),
                _ => graph.pointed_at.insert(target),
            };
        }
    }
    Ok(graph.deepest())
}

/// A number with this many bits in each byte: 7 reads LEB128.
fn little_endian(bytes: &[u8], bits: u32) -> u64 {
    let digit = |byte: &u8| u64::from(*byte) & ((1 << bits) - 1);
    bytes
        .iter()
        .rev()
        .fold(0, |number, byte| number << bits | digit(byte))
}

impl Graph {
    /// Nothing says where a pointer is called, so the deepest such function goes on top.
    fn deepest(&self) -> (u64, bool) {
        let (mut known, mut recursive) = (BTreeMap::new(), false);
        let mut depth = |function: &u64| self.depth(*function, &mut known, &mut recursive);
        let indirect = self.pointed_at.iter().map(&mut depth).max();
        let direct = self
            .frames
            .keys()
            .filter(|function| !self.pointed_at.contains(function));
        let direct = direct.map(&mut depth).max();
        (direct.unwrap_or(0) + indirect.unwrap_or(0), recursive)
    }

    /// In `known`, `None` marks the functions of the chain being followed.
    fn depth(
        &self,
        function: u64,
        known: &mut BTreeMap<u64, Option<u64>>,
        recursive: &mut bool,
    ) -> u64 {
        if let Some(depth) = known.get(&function) {
            *recursive |= depth.is_none();
            return depth.unwrap_or(0);
        }
        known.insert(function, None);
        let callees = self.calls.range((function, 0)..=(function, u64::MAX));
        let below = callees
            .map(|&(_, callee)| self.depth(callee, known, recursive))
            .max();
        let depth = self.frames[&function] + below.unwrap_or(0);
        known.insert(function, Some(depth));
        depth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deepest_branch_counts_with_one_pointer_and_one_round_of_recursion() {
        let mut graph = Graph {
            frames: [(1, 1), (2, 20), (3, 300), (4, 4000)].into(),
            calls: [(1, 2), (1, 3)].into(),
            pointed_at: [4].into(),
        };
        assert_eq!(graph.deepest(), (4301, false));
        graph.calls.extend([(2, 3), (3, 3)]);
        assert_eq!(graph.deepest(), (4321, true));
    }

    #[test]
    fn frame_size_spans_bytes() {
        assert_eq!(little_endian(&[0x90, 0x03], 7), 400);
    }
}
