//! From the linked program to the final ELF: describes it to the kernel and scans it.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind,
    SymbolKind, elf,
};
use ravelin_kage_abi::{LABEL, LABEL_OFFSET, Program, Span, Symbol};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::files;
use zerocopy::IntoBytes;

use super::link::Linker;

/// The untrusted runtime's entry point.
pub const ENTRY: &str = "__kage_start";
/// What the kernel calls when a stack overflows.
pub const OVERFLOW_HOOK: &str = "__kage_overflow_hook";

/// A linked ELF file, being patched.
struct Patched<'a> {
    file: object::File<'a>,
    bytes: Vec<u8>,
}

impl Patched<'_> {
    /// The file's bytes from a flash address to the end of its section.
    fn at(&mut self, address: u32) -> Result<&mut [u8]> {
        let found = self.file.sections().find_map(|section| {
            let ((start, size), offset) = (
                section.file_range()?,
                u64::from(address).checked_sub(section.address())?,
            );
            (section.address() != 0 && offset < size)
                .then_some((start + offset) as usize..(start + size) as usize)
        });
        Ok(&mut self.bytes[found.with_context(|| format!("nothing is linked at {address:#x}"))?])
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.at(address)?[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn symbol(&self, name: &str) -> Option<u32> {
        let symbol = self.file.symbols().find(|symbol| {
            !symbol.is_undefined() && symbol.is_global() && symbol.name() == Ok(name)
        })?;
        Some(symbol.address() as u32)
    }

    /// The hardener labels every exported function, as it sees one file at a time. Now that all
    /// are in sight, this unlabels those whose address nothing takes.
    fn erase_unused_labels(&mut self, program: &Program) -> Result<()> {
        /// Two `udf` instructions.
        const ERASED: u32 = 0xde01_de01;
        const BRANCHES: [u32; 4] = [
            elf::R_ARM_THM_PC22,
            elf::R_ARM_THM_JUMP24,
            elf::R_ARM_THM_JUMP19,
            elf::R_ARM_THM_PC11,
        ];
        let entries = program
            .handlers
            .into_iter()
            .chain([program.entry, program.overflow_hook]);
        let mut taken: HashSet<_> = entries.map(|entry| entry & !1).collect();
        let loaded = self
            .file
            .sections()
            .filter(|section| section.address() != 0);
        for (_, relocation) in loaded.flat_map(|section| section.relocations()) {
            if let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
                && !BRANCHES.contains(&r_type)
            {
                taken.insert(self.file.symbol_by_index(index)?.address() as u32 & !1);
            }
        }
        let exported = self
            .file
            .symbols()
            .filter(|symbol| symbol.is_global() && symbol.kind() == SymbolKind::Text);
        let unused: Vec<_> = exported
            .map(|symbol| symbol.address() as u32 & !1)
            .filter(|address| !taken.contains(address))
            .collect();
        for label in unused
            .into_iter()
            .filter(|address| program.code.holds(*address, 2))
            .map(|address| address - 4)
        {
            if self.at(label)?.starts_with(&LABEL.to_le_bytes()) {
                self.write(label, &ERASED.to_le_bytes())?;
            }
        }
        Ok(())
    }
}

/// Assembly for the table by which the kernel names addresses in its reports.
fn symbol_table(linked: &Elf) -> Result<String> {
    const LONGEST_NAME: usize = 80;
    let file = linked.object()?;
    let in_code = |symbol: &object::Symbol<'_, '_>| {
        let section = symbol
            .section_index()
            .and_then(|index| file.section_by_index(index).ok());
        symbol.kind() == SymbolKind::Text
            && section.is_some_and(|section| section.kind() == SectionKind::Text)
    };
    let mut functions = BTreeMap::new();
    for symbol in file.symbols().filter(in_code) {
        functions.insert(
            symbol.address() as u32 & !1,
            format!("{:#}", rustc_demangle::demangle(symbol.name()?)),
        );
    }
    let table_size = functions.len() * size_of::<Symbol>();
    let (mut bytes, mut names) = (Vec::new(), Vec::new());
    for (address, text) in functions {
        let name = (table_size + names.len()) as u32;
        bytes.extend(Symbol { address, name }.as_bytes());
        names.extend(text.bytes().take(LONGEST_NAME).chain([0]));
    }
    let mut text = format!(
        ".section .kage.symbols, \"a\"\n.global __kage_symbols_size\n.set __kage_symbols_size, {table_size}\n"
    );
    bytes
        .iter()
        .chain(&names)
        .try_for_each(|byte| writeln!(text, ".byte {byte}"))?;
    Ok(text)
}

/// Links and scans. Returns the ELF file, and `program` with the addresses of its code, which the
/// file holds just after `kernel`. `handler_names` are in the order of the board's interrupts.
pub fn finish(
    mut linker: Linker,
    mut program: Program,
    kernel: Span,
    handler_names: impl Iterator<Item = String>,
) -> Result<(Elf, Program)> {
    // The table comes last in flash, so adding it moves nothing.
    let table = symbol_table(&linker.link()?)?;
    linker.add_assembly("symbols", &table)?;
    let linked = linker.link()?;
    let mut image = Patched {
        file: linked.object()?,
        bytes: linked.bytes().to_vec(),
    };
    let required = |name| {
        image
            .symbol(name)
            .with_context(|| format!("the link left out {name}"))
    };
    let from_kernel = |end| Span {
        start: kernel.start,
        end,
    };
    program.entry = required(ENTRY)? | 1;
    program.code = from_kernel(required("__kage_code_end")?);
    program.image = from_kernel(required("__kage_image_end")?);
    program.task_functions = Span {
        start: required("__kage_task_functions_start")?,
        end: required("__kage_task_functions_end")?,
    };
    program.symbols = Span::new(
        required("__kage_symbols")?,
        required("__kage_symbols_size")?,
    );
    program.overflow_hook = image.symbol(OVERFLOW_HOOK).map_or(0, |hook| hook | 1);
    for (handler, name) in program.handlers.iter_mut().zip(handler_names) {
        *handler = image.symbol(&name).map_or(0, |address| address | 1);
    }
    // The scanner starts from labels, so whatever the kernel enters must have one.
    for entry in program
        .handlers
        .into_iter()
        .chain([program.entry, program.overflow_hook])
        .filter(|entry| *entry != 0)
    {
        let labelled = program.code.holds(entry, 1)
            && image
                .at(entry - LABEL_OFFSET)?
                .starts_with(&LABEL.to_le_bytes());
        ensure!(
            labelled,
            "the interrupt handler at {entry:#x} is not hardened: compile it with kage-cc"
        );
    }
    image.write(kernel.end, program.as_bytes())?;
    image.erase_unused_labels(&program)?;
    ravelin_kage_scanner::scan(&image.bytes)?;

    let scanned = linker.directory().join("scanned.elf");
    files::write(&scanned, &image.bytes)?;
    Ok((Elf::read(scanned)?, program))
}
