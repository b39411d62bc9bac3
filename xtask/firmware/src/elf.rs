//! Reads a linked program: its symbols, its segments and the raw binary that a board loads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol, elf};
use ravelin_tool_host::files;

/// A raw binary larger than this comes from a linker script that loads at two distant addresses.
const LARGEST_BINARY: u64 = 256 << 20;

/// An ELF file, 32- or 64-bit.
#[derive(Clone)]
pub struct Elf {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// A loadable segment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Segment<'a> {
    /// Where it is loaded: the physical address.
    pub load_address: u64,
    /// Where it runs: the virtual address.
    pub address: u64,
    /// Its size in memory, which includes the zeroes that follow `data`.
    pub memory_size: u64,
    /// Its bytes in the file.
    pub data: &'a [u8],
    /// Whether it may be written.
    pub writable: bool,
    /// Whether it may be executed.
    pub executable: bool,
}

impl Elf {
    /// Reads and checks the file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let elf = Self {
            path: path.as_ref().to_owned(),
            bytes: files::read(path)?,
        };
        elf.object()?;
        Ok(elf)
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The parsed file, for anything that this type does not offer.
    pub fn object(&self) -> Result<object::File<'_>> {
        object::File::parse(self.bytes())
            .with_context(|| format!("{} is not a valid ELF file", self.path.display()))
    }

    /// The entry point.
    pub fn entry(&self) -> Result<u64> {
        Ok(self.object()?.entry())
    }

    /// The value of the symbol `name`.
    pub fn symbol(&self, name: &str) -> Result<u64> {
        let symbol = self
            .object()?
            .symbol_by_name(name)
            .map(|symbol| symbol.address());
        symbol.with_context(|| format!("{} has no symbol `{name}`", self.path.display()))
    }

    /// The size in memory of the section `name`, or zero if there is none.
    pub fn section_size(&self, name: &str) -> Result<u64> {
        Ok(self
            .object()?
            .section_by_name(name)
            .map_or(0, |section| section.size()))
    }

    /// The loadable segments that take memory.
    pub fn segments(&self) -> Result<Vec<Segment<'_>>> {
        match self.object()? {
            object::File::Elf32(file) => segments(&file),
            object::File::Elf64(file) => segments(&file),
            _ => bail!("{} is not an ELF file", self.path.display()),
        }
    }

    /// The lowest load address, and the bytes to put there, with gaps zeroed.
    pub fn to_binary(&self) -> Result<(u64, Vec<u8>)> {
        let mut segments = self.segments()?;
        segments.retain(|segment| !segment.data.is_empty());
        let start = segments.iter().map(|segment| segment.load_address).min();
        let start = start.with_context(|| format!("{} loads nothing", self.path.display()))?;
        let mut binary = Vec::new();
        for Segment {
            load_address, data, ..
        } in segments
        {
            ensure!(
                load_address - start < LARGEST_BINARY,
                "{} loads at both {start:#x} and {load_address:#x}, too far apart for one binary",
                self.path.display()
            );
            let offset = usize::try_from(load_address - start)?;
            binary.resize(binary.len().max(offset + data.len()), 0);
            binary[offset..][..data.len()].copy_from_slice(data);
        }
        Ok((start, binary))
    }
}

fn segments<'a, Header: FileHeader>(file: &ElfFile<'a, Header>) -> Result<Vec<Segment<'a>>> {
    let endian = file.endian();
    file.elf_program_headers()
        .iter()
        .filter(|header| header.p_type(endian) == elf::PT_LOAD && header.p_memsz(endian).into() > 0)
        .map(|header| {
            Ok(Segment {
                load_address: header.p_paddr(endian).into(),
                address: header.p_vaddr(endian).into(),
                memory_size: header.p_memsz(endian).into(),
                data: header
                    .data(endian, file.data())
                    .ok()
                    .context("the ELF file is truncated")?,
                writable: header.p_flags(endian) & elf::PF_W != 0,
                executable: header.p_flags(endian) & elf::PF_X != 0,
            })
        })
        .collect()
}
