//! A function's control flow, and which registers are live where.

use std::collections::{HashSet, VecDeque};

use crate::instruction::Instruction;
use crate::layout::is_debug_label;
use crate::mnemonics::Class;
use crate::registers::{IP, LR, PC, Set};
use crate::source::{Function, Item, symbols};
use crate::{Error, Problem};

pub struct Flow {
    /// What is live after each item.
    pub live_after: Vec<Set>,
    /// Labels that a branch reaches.
    pub targets: HashSet<usize>,
    /// Items that must not run into what follows them, such as calls that never return.
    pub dead_ends: HashSet<usize>,
}

/// Joins each of GCC's table branches with its table.
pub fn fold_switches(function: &mut Function) -> Result<(), Error> {
    for index in 0..function.items.len() {
        let Item::Code(branch) = function.items[index].clone() else {
            continue;
        };
        let by_address = branch.name == "ldr" && branch.register(0) == Some(PC);
        let register = match branch.address().map(|address| address.offset) {
            Some(crate::instruction::Offset::Shifted(register, _))
                if by_address || branch.class == Class::TableBranch =>
            {
                register
            }
            _ => continue,
        };
        let mut earlier = (0..index).rev().filter_map(|at| match &function.items[at] {
            Item::Code(code) => Some((at, code)),
            _ => None,
        });
        let table_address = by_address.then(|| earlier.next()).flatten();
        let bounded = matches!((earlier.next(), earlier.next()), (Some((_, skip)), Some((_, bound)))
            if skip.to_string().starts_with("bhi")
                && bound.name == "cmp"
                && bound.register(0) == Some(register)
                && bound.register(1).is_none());
        if !bounded || table_address.is_some_and(|(_, code)| code.name != "adr") {
            return Err(function.error(branch, Problem::ComputedJump));
        }
        if let Some((at, _)) = table_address {
            function.items[at] = Item::Other(String::new());
        }
        let mut targets = Vec::new();
        for item in &mut function.items[index + 1..] {
            match item {
                Item::Data(text, _) => targets.extend(symbols(text).nth(1).map(String::from)),
                // Debug information may point between the branch and its table.
                Item::Label(name) if is_debug_label(name) => continue,
                Item::Other(_) if targets.is_empty() => continue,
                Item::Align(..) | Item::Label(_) if targets.is_empty() => {}
                _ => break,
            }
            *item = Item::Other(String::new());
        }
        function.items[index] = Item::Switch(register, targets);
    }
    Ok(())
}

/// Refuses constants that an instruction runs into: they are code in disguise.
pub fn check_constants(function: &Function) -> Result<(), Error> {
    let mut reached = true;
    for item in &function.items {
        match item {
            Item::Data(text, _) if reached => {
                return Err(function.error(text, Problem::UnknownInstruction));
            }
            // Compilers put a label before their own constants.
            Item::Label(_) | Item::Switch(..) => reached = false,
            Item::Code(code) => reached = falls_through(item) && !code.is_call(),
            _ => {}
        }
    }
    Ok(())
}

impl Flow {
    /// `static_chain` says that calls may pass a nested function's frame in `ip`.
    pub fn new(function: &Function, static_chain: bool) -> Self {
        let labels = function.labels();
        let find = |name: &str| labels.get(name).copied();
        let branches: Vec<Vec<usize>> = (function.items.iter())
            .map(|item| match item {
                Item::Code(code) if is_direct(code) => Vec::from_iter(find(code.last_operand())),
                Item::Switch(_, names) => names.iter().filter_map(|name| find(name)).collect(),
                _ => Vec::new(),
            })
            .collect();
        let targets: HashSet<_> = branches.iter().flatten().copied().collect();
        let dead_ends = dead_ends(function, &branches, &targets);

        let arguments = Set::ARGUMENTS | if static_chain { IP.into() } else { Set::EMPTY };
        let effects: Vec<(Set, Set)> = (function.items.iter().zip(&branches))
            .map(|(item, branches)| match item {
                Item::Code(code) => {
                    let (mut reads, writes) = code.effects();
                    if code.is_call() {
                        reads |= arguments;
                    } else if code.class != Class::Trap && code.leaves() && branches.is_empty() {
                        reads |= (arguments | Set::CALLEE_SAVED) - writes;
                        reads |= if writes.has(PC) {
                            Set::EMPTY
                        } else {
                            LR.into()
                        };
                    }
                    (reads, code.condition.map_or(writes, |_| Set::EMPTY))
                }
                Item::Switch(index, _) => ((*index).into(), Set::EMPTY),
                _ => (Set::EMPTY, Set::EMPTY),
            })
            .collect();
        let continues: Vec<bool> = (function.items.iter().enumerate())
            .map(|(index, item)| falls_through(item) && !dead_ends.contains(&index))
            .collect();

        let count = function.items.len();
        let (mut before, mut live_after) = (vec![Set::EMPTY; count + 1], vec![Set::EMPTY; count]);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in (0..count).rev() {
                let next = continues[index].then_some(index + 1);
                let successors = branches[index].iter().copied().chain(next);
                live_after[index] = successors.fold(Set::EMPTY, |live, at| live | before[at]);
                let (reads, writes) = effects[index];
                let live = (live_after[index] - writes) | reads;
                changed |= std::mem::replace(&mut before[index], live) != live;
            }
        }
        Self {
            live_after,
            targets,
            dead_ends,
        }
    }
}

pub fn is_direct(code: &Instruction) -> bool {
    matches!(code.class, Class::Branch | Class::CompareBranch)
}

fn falls_through(item: &Item) -> bool {
    match item {
        Item::Code(code) => code.condition.is_some() || !code.leaves(),
        Item::Switch(..) | Item::Data(..) => false,
        _ => true,
    }
}

/// Compilers put anything after a call that never returns: constants, the next function, or code
/// that runs without a frame. A path is cut where it would run into one of these.
fn dead_ends(
    function: &Function,
    branches: &[Vec<usize>],
    targets: &HashSet<usize>,
) -> HashSet<usize> {
    let items = &function.items;
    let mut ends = HashSet::new();
    let mut depths = vec![None; items.len()];
    // Each entry: where to go, how many return addresses are saved, and the item that led there.
    // Paths out of calls wait at the back, so that certain paths settle each depth first.
    let mut queue = VecDeque::from([(0, 0, 0)]);
    while let Some((index, depth, from)) = queue.pop_front() {
        let Some(item) = items
            .get(index)
            .filter(|item| !matches!(item, Item::Data(..)))
        else {
            ends.insert(from);
            continue;
        };
        if let Some(known) = depths[index] {
            if known != depth && matches!(&items[from], Item::Code(code) if code.is_call()) {
                ends.insert(from);
            }
            continue;
        }
        depths[index] = Some(depth);
        let (mut depth, mut from) = (depth, from);
        match item {
            Item::Code(code) => {
                depth += i32::from(code.saves_return_address());
                depth -= i32::from(code.restores_return_address() && code.condition.is_none());
                from = index;
            }
            _ if targets.contains(&index) => from = index,
            _ => {}
        }
        for &target in &branches[index] {
            queue.push_front((target, depth, target));
        }
        match item {
            Item::Code(code) if code.is_call() => queue.push_back((index + 1, depth, from)),
            _ if falls_through(item) => queue.push_front((index + 1, depth, from)),
            _ => {}
        }
    }
    ends
}
