#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod branches;
mod error;
mod flow;
mod frames;
mod instruction;
mod jumps;
mod layout;
mod mnemonics;
mod registers;
mod rewrite;
mod source;
mod statements;
mod stores;

use std::collections::HashSet;
use std::fmt::Write;

pub use error::{Error, Problem};
use flow::Flow;
use frames::Frame;
use mnemonics::Class;
use ravelin_kage_abi::LABEL;
use rewrite::Rewriter;
use source::{Function, Item, Piece, Source};

/// The processor and calling convention, for GCC and its assembler.
pub const GCC_TARGET: &[&str] = &[
    "-mcpu=cortex-m4",
    "-mthumb",
    "-mfloat-abi=hard",
    "-mfpu=fpv4-sp-d16",
];

/// What GCC must be told for its output to be hardened. Put these last.
pub const GCC_FLAGS: &[&str] = &[
    "-ffixed-r9",
    // The rewritten code uses registers that the original left alone.
    "-fno-ipa-ra",
    // Restoring `sp` from a frame pointer would cost a check in every function.
    "-fomit-frame-pointer",
    "-fno-lto",
    "-masm-syntax-unified",
    // Only its comment tells a computed `goto` from a tail call.
    "-dp",
];

/// What GCC must also be told for C++. Unwinding and type information need a library of their own.
pub const CXX_FLAGS: &[&str] = &["-fno-exceptions", "-fno-rtti"];

/// How the names of C++ files end.
pub const CXX_EXTENSIONS: &[&str] = &["cc", "cpp", "cxx", "C"];

/// What `rustc` must be told, for every crate and for `core`.
pub const RUSTC_FLAGS: &[&str] = &[
    "-Ccodegen-units=1",
    "-Ctarget-feature=+reserve-r9",
    // LLVM leaves the bounds check off a table that covers an enum.
    "-Cjump-tables=no",
    "-Cllvm-args=-enable-machine-outliner=never",
];

/// Hardens one file of assembly, compiled with [`GCC_FLAGS`] or [`RUSTC_FLAGS`].
pub fn harden(assembly: &str) -> Result<String, Error> {
    rewrite_file(assembly, false)
}

/// Hardens a trusted file, which keeps its privileged instructions, and its privileged stores
/// other than those through `sp`.
pub fn harden_trusted(assembly: &str) -> Result<String, Error> {
    rewrite_file(assembly, true)
}

fn rewrite_file(assembly: &str, trusted: bool) -> Result<String, Error> {
    let mut source = source::parse(assembly)?;
    let static_chain = assembly.contains("@ Nested:");
    let mut pieces = std::mem::take(&mut source.pieces);
    for piece in &mut pieces {
        if let Piece::Function(function) = piece {
            flow::fold_switches(function)?;
        }
    }
    jumps::fold_gotos(&mut pieces)?;
    for (serial, piece) in pieces.iter_mut().enumerate() {
        if let Piece::Function(function) = piece {
            flow::check_constants(function)?;
            check_addresses(function, &source)?;
            let flow = Flow::new(function, static_chain);
            function.items = rewrite_until_in_range(function, &flow, serial, trusted)?;
        }
    }
    Ok(format!(".syntax unified\n{}", print(&pieces, &source)))
}

fn print(pieces: &[Piece], source: &Source) -> String {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(line) | Piece::Constants(line) => text.extend([line, "\n"]),
            Piece::Function(function) => {
                if source.escaping.contains(function.name.trim_matches('"')) {
                    let _ = writeln!(text, "\t.word {LABEL:#x}");
                }
                let _ = writeln!(text, "{}:", function.name);
                layout::print(&function.items, &mut text);
            }
        }
    }
    text
}

/// Refuses a jump to a label whose address an instruction forms, which would otherwise fail its
/// check only when it runs.
fn check_addresses(function: &Function, source: &Source) -> Result<(), Error> {
    let jump = function.items.iter().find_map(|item| match item {
        Item::Code(code) if code.class == Class::IndirectBranch && code.operand(0) != "lr" => {
            Some(code)
        }
        _ => None,
    });
    let Some(jump) = jump else { return Ok(()) };
    let flow = Flow::new(function, false);
    let mut taken = false;
    for (index, item) in function.items.iter().enumerate() {
        match item {
            Item::Label(name) => {
                taken |= source.escaping.contains(name) && !flow.targets.contains(&index)
            }
            Item::Code(_) if taken => return Err(function.error(jump, Problem::ComputedJump)),
            Item::Data(..) => taken = false,
            _ => {}
        }
    }
    Ok(())
}

/// A long form makes the code grow, which may put another reference out of range.
fn rewrite_until_in_range(
    function: &Function,
    flow: &Flow,
    serial: usize,
    trusted: bool,
) -> Result<Vec<Item>, Error> {
    let (frame, mut far) = (Frame::of(function), HashSet::new());
    loop {
        let rewriter = Rewriter {
            function,
            flow,
            far: &far,
            frame,
            serial,
            trusted,
            calls_setjmp: jumps::calls_setjmp(function),
            output: Vec::new(),
            index: 0,
            condition: None,
            window: None,
            absorbed: None,
            pop_is_due: false,
        };
        let (origins, output): (Vec<_>, Vec<_>) = rewriter.run()?.into_iter().unzip();
        let known = far.len();
        far.extend(
            layout::out_of_range(&output)
                .into_iter()
                .map(|at| origins[at]),
        );
        if far.len() == known {
            return Ok(output);
        }
    }
}
