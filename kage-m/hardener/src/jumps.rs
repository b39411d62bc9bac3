//! Jumps other than calls and returns: computed `goto`, and `setjmp`.
//!
//! A label whose address is taken becomes a small number, and `goto *` a switch on that number. So
//! a corrupted value can reach only another such label of the same function.

use std::collections::{HashMap, HashSet};

use ravelin_kage_abi::trap;

use crate::instruction::Instruction;
use crate::mnemonics::Class;
use crate::registers::{IP, Register, Set};
use crate::rewrite::Rewriter;
use crate::source::{Function, Item, Piece, symbols};
use crate::statements::is_symbol_character;
use crate::{Error, Problem};

fn code(text: &str) -> Item {
    Item::Code(Instruction::parse(text).expect("the hardener knows its own instructions"))
}

/// Every line of constants that the program can read.
fn constants(pieces: &mut [Piece]) -> Vec<&mut String> {
    let mut lines = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Constants(text) => lines.push(text),
            Piece::Function(function) => {
                lines.extend(function.items.iter_mut().filter_map(|item| match item {
                    Item::Data(text, _) | Item::Elsewhere(text) => Some(text),
                    _ => None,
                }));
            }
            Piece::Text(_) => {}
        }
    }
    lines
}

/// Turns every computed `goto` into a switch. The compiler's own switches must be folded already.
pub fn fold_gotos(pieces: &mut [Piece]) -> Result<(), Error> {
    let lines = constants(pieces);
    let named: HashSet<String> = (lines.iter().flat_map(|line| symbols(line)))
        .map(Into::into)
        .collect();
    let mut numbers = HashMap::new();
    for (serial, piece) in pieces.iter_mut().enumerate() {
        if let Piece::Function(function) = piece {
            let labels = taken_labels(function, &named);
            if !labels.is_empty() && dispatch(function, &labels, serial)? {
                numbers.extend(labels.into_iter().zip((2_usize..).step_by(2)));
            }
        }
    }
    for line in constants(pieces)
        .into_iter()
        .filter(|_| !numbers.is_empty())
    {
        let words = line.split_inclusive(|character| !is_symbol_character(character));
        let renamed = words.map(|piece| {
            let word = piece.trim_end_matches(|character| !is_symbol_character(character));
            (numbers.get(word)).map_or(piece.to_owned(), |number| {
                format!("{number}{}", &piece[word.len()..])
            })
        });
        *line = renamed.collect();
    }
    Ok(())
}

/// The labels of code that are among `named`.
fn taken_labels(function: &Function, named: &HashSet<String>) -> Vec<String> {
    let (mut labels, mut waiting) = (Vec::new(), Vec::new());
    for item in &function.items {
        match item {
            Item::Label(name) if named.contains(name) => waiting.push(name.clone()),
            Item::Code(_) => labels.append(&mut waiting),
            Item::Data(..) => waiting.clear(),
            _ => {}
        }
    }
    labels
}

fn instructions(items: &[Item]) -> impl Iterator<Item = &Instruction> {
    items.iter().filter_map(|item| match item {
        Item::Code(code) => Some(code),
        _ => None,
    })
}

/// Whether the code that `items` begins with tests flags that were set before it.
fn needs_flags(items: &[Item]) -> bool {
    let decides = |code: &&Instruction| {
        let (reads, writes) = code.effects();
        (reads | writes).has(Set::FLAGS)
            || code.sets_flags
            || code.class == Class::Compare
            || code.leaves()
    };
    (instructions(items).find(decides)).is_some_and(|code| code.effects().0.has(Set::FLAGS))
}

/// Sends each `goto` to a switch at the function's end, which all those through one register share.
/// Returns whether there was any.
fn dispatch(function: &mut Function, labels: &[String], serial: usize) -> Result<bool, Error> {
    let name = |register: Register| format!(".Lkage_goto{serial}_{register}");
    let register_at = |index: usize| match function.items.get(index)? {
        Item::Code(jump) if jump.class == Class::IndirectBranch => Some((index, jump.register(0)?)),
        _ => None,
    };
    let gotos: Vec<_> = function
        .gotos
        .iter()
        .copied()
        .filter_map(register_at)
        .collect();
    let places = function.labels();
    let tests_flags = |label: &&String| needs_flags(&function.items[places[label.as_str()]..]);
    if let Some(label) = labels
        .iter()
        .find(tests_flags)
        .filter(|_| !gotos.is_empty())
    {
        return Err(function.error(label, Problem::ComputedJump));
    }
    let mut registers = Set::EMPTY;
    for &(index, register) in &gotos {
        if let Item::Code(jump) = &mut function.items[index] {
            (jump.name, jump.class, jump.operands) = ("b", Class::Branch, vec![name(register)]);
        }
        registers |= register;
    }
    // `cmp` holds eight significant bits.
    let last = 2 * labels.len() + 1;
    let last = last.next_multiple_of(1 << last.ilog2().saturating_sub(7));
    for register in registers.iter() {
        let (start, refuse) = (name(register), name(register) + "_refused");
        // A label has two numbers, as the compiler may set the Thumb bit. None is a null pointer.
        let label = |number: usize| labels.get((number / 2).wrapping_sub(1)).unwrap_or(&refuse);
        let targets = (0..=last).map(|number| label(number).clone()).collect();
        function.items.extend([
            Item::Align(".p2align 1".into(), 2),
            code(&format!("udf #{}", trap::UNREACHABLE)),
            Item::Label(start),
            code(&format!("cmp {register}, #{last}")),
            code(&format!("bhi {refuse}")),
            Item::Switch(register, targets),
            Item::Label(refuse),
            code(&format!("udf #{}", trap::INDIRECT_BRANCH + register.0)),
        ]);
    }
    Ok(!gotos.is_empty())
}

pub fn is_setjmp(code: &Instruction) -> bool {
    code.class == Class::Call && matches!(code.operand(0), "setjmp" | "_setjmp")
}

pub fn calls_setjmp(function: &Function) -> bool {
    instructions(&function.items).any(is_setjmp)
}

impl Rewriter<'_> {
    /// An epilogue that first has the kernel take `setjmp`'s records off the shadow stack.
    pub fn releasing_epilogue(&mut self, code: &Instruction) -> Result<(), Problem> {
        let goes_on = !code.leaves();
        if goes_on && (code.condition.is_some() || self.live_after().has(IP)) {
            return Err(Problem::UnknownOperands);
        }
        let mut result = Ok(());
        self.branching(|this| {
            this.assemble("bl kage_frame_release");
            result = this.epilogue(code);
        });
        result
    }
}
