//! Reads the ELF file of a TA or shared library. No file can make it panic.

mod records;

use core::ffi::CStr;

use ravelin_optee_abi::ta::Head;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, IntoBytes};

pub use self::records::Width;
use self::records::{Dynamic, Header, Record, Relocation, Section, Segment, Symbol};

const POSITION_INDEPENDENT: u16 = 3;
const ARM: u16 = 40;
const AARCH64: u16 = 183;
const SEGMENT_LOAD: u32 = 1;
const SEGMENT_THREAD_LOCAL: u32 = 7;
const SEGMENT_ARM_EXCEPTION_INDEX: u32 = 0x7000_0001;
const SEGMENT_EXECUTABLE: u32 = 1;
const SEGMENT_WRITABLE: u32 = 2;
const SECTION_RELOCATIONS: u32 = 4;
const SECTION_DYNAMIC: u32 = 6;
const SECTION_ARM_RELOCATIONS: u32 = 9;
const SECTION_SYMBOLS: u32 = 11;
const NEEDED_LIBRARY: u64 = 1;
/// The dynamic entries with the address and the size of `.init_array`, then of `.fini_array`.
const FUNCTION_ARRAYS: [[u64; 2]; 2] = [[25, 27], [26, 28]];
const BINDING_LOCAL: u8 = 0;
const BINDING_WEAK: u8 = 2;
const RELOCATION_NONE: u32 = 0;
const RELOCATION_ABSOLUTE: u32 = 257;
const RELOCATION_GLOBAL_DATA: u32 = 1025;
const RELOCATION_JUMP_SLOT: u32 = 1026;
const RELOCATION_RELATIVE: u32 = 1027;
const RELOCATION_THREAD_OFFSET: u32 = 1030;
const RELOCATION_THREAD_DESCRIPTOR: u32 = 1031;
const ARM_RELOCATION_ABSOLUTE: u32 = 2;
const ARM_RELOCATION_DISTANCE: u32 = 3;
const ARM_RELOCATION_THREAD_MODULE: u32 = 17;
const ARM_RELOCATION_THREAD_OFFSET: u32 = 18;
const ARM_RELOCATION_GLOBAL_DATA: u32 = 21;
const ARM_RELOCATION_JUMP_SLOT: u32 = 22;
const ARM_RELOCATION_RELATIVE: u32 = 23;
const PAGE: u64 = 4096;
/// The size of the block at the thread pointer. A TA's runtime puts each module's thread-local
/// variables after it, in order and with no padding.
pub const THREAD_CONTROL_BLOCK_SIZE: u64 = 16;
const MALFORMED: &str = "its ELF file is malformed";
const UNKNOWN_RELOCATION: &str = "it has a kind of relocation that the TEE lacks";

/// A part of the program's memory. Addresses count from wherever it is loaded.
#[derive(Clone, Copy, Debug)]
pub struct Load<'a> {
    /// Where it starts.
    pub address: u64,
    /// Its size, with the zeros after `bytes`.
    pub size: u64,
    /// Its first bytes.
    pub bytes: &'a [u8],
    /// Whether it may be written.
    pub is_writable: bool,
    /// Whether it may be executed. Nothing may be both.
    pub is_executable: bool,
}

/// Where a module has been loaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// The address of its memory.
    pub base: u64,
    /// Its place among the modules, from 1. By that, 32-bit code finds its thread-local variables.
    pub number: u64,
    /// How far its thread-local variables are from the thread pointer.
    pub thread_offset: u64,
    /// The address of a function that returns the second word of a TLS descriptor.
    pub descriptor_function: u64,
}

/// A table of dynamic symbols, and their names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Symbols<'a> {
    /// The table's bytes.
    pub table: &'a [u8],
    /// The names' bytes.
    pub names: &'a [u8],
    /// That of their program.
    pub width: Width,
}

impl<'a> Symbols<'a> {
    /// The address of the exported symbol `name`.
    pub fn find(&self, name: &[u8]) -> Option<u64> {
        let is_match = |symbol: &Symbol| {
            let text = self
                .names
                .get(symbol.name.get() as usize..)
                .unwrap_or_default();
            text.get(name.len()) == Some(&0)
                && text.starts_with(name)
                && symbol.section != 0
                && symbol.information >> 4 != BINDING_LOCAL
        };
        Some(self.width.all(self.table).find(is_match)?.value.get())
    }

    fn text(&self, offset: u64) -> Option<&'a [u8]> {
        let text = self.names.get(usize::try_from(offset).ok()?..)?;
        Some(CStr::from_bytes_until_nul(text).ok()?.to_bytes())
    }
}

/// A checked ELF file.
#[derive(Clone, Copy, Debug)]
pub struct Elf<'a> {
    file: &'a [u8],
    sections: &'a [u8],
    /// Its program headers.
    pub segments: &'a [u8],
    /// Their number.
    pub segment_count: u16,
    /// The size of its addresses.
    pub width: Width,
    /// Its symbols.
    pub symbols: Symbols<'a>,
    /// Its entry point.
    pub entry: u64,
    /// The size of its memory, in whole pages.
    pub memory_size: u64,
    /// The size of its thread-local variables.
    pub thread_local_size: u64,
}

impl<'a> Elf<'a> {
    /// Checks a file, or says why it cannot run.
    pub fn parse(file: &'a [u8]) -> Result<Self, &'static str> {
        let (width, machine) = match file {
            [0x7f, b'E', b'L', b'F', 1, 1, ..] => (Width::Bits32, Some(ARM)),
            [0x7f, b'E', b'L', b'F', 2, 1, ..] => (Width::Bits64, Some(AARCH64)),
            _ => (Width::Bits64, None),
        };
        let header: Header = width.get(file, 0).ok_or(MALFORMED)?;
        if Some(header.machine.get()) != machine {
            return Err("it is not a little-endian Arm program: build it for AArch64 or AArch32");
        }
        let table = |offset, count: u16, size: usize| {
            bytes(file, offset, (u64::from(count) * size as u64).into()).ok_or(MALFORMED)
        };
        if header.kind != POSITION_INDEPENDENT {
            return Err("it is not position-independent");
        }
        let mut elf = Self {
            file,
            segments: table(
                header.segments_at,
                header.segment_count.get(),
                width.size_of::<Segment>(),
            )?,
            segment_count: header.segment_count.get(),
            width,
            sections: table(
                header.sections_at,
                header.section_count.get(),
                width.size_of::<Section>(),
            )?,
            symbols: Symbols {
                width,
                ..Symbols::default()
            },
            entry: header.entry.get(),
            memory_size: 0,
            thread_local_size: 0,
        };
        for segment in width.all::<Segment>(elf.segments) {
            if segment.kind == SEGMENT_THREAD_LOCAL && segment.memory_size != 0 {
                // The linker would leave a gap that the runtime does not.
                if segment.alignment.get() > THREAD_CONTROL_BLOCK_SIZE {
                    return Err(
                        "it aligns a thread-local variable to over 16 bytes: make it static",
                    );
                }
                elf.thread_local_size = segment.memory_size.get();
            }
            if segment.kind == SEGMENT_LOAD {
                let load = elf.load(&segment).ok_or(MALFORMED)?;
                if load.address < elf.memory_size || (load.is_writable && load.is_executable) {
                    return Err("its code and its data share a page");
                }
                let end = load.address.checked_add(load.size);
                elf.memory_size = end
                    .and_then(|end| end.checked_next_multiple_of(PAGE))
                    .ok_or(MALFORMED)?;
            }
        }
        if elf.memory_size == 0 || elf.sections.is_empty() {
            return Err(MALFORMED);
        }
        if let Some(section) = width
            .all::<Section>(elf.sections)
            .find(|section| section.kind == SECTION_SYMBOLS)
        {
            let names = width
                .get::<Section>(elf.sections, section.link.get() as usize)
                .ok_or(MALFORMED)?;
            elf.symbols.table = bytes(file, section.offset, section.size).ok_or(MALFORMED)?;
            elf.symbols.names = bytes(file, names.offset, names.size).ok_or(MALFORMED)?;
        }
        Ok(elf)
    }

    /// The parts of its memory, in order, no two in one page.
    pub fn loads(&self) -> impl Iterator<Item = Load<'a>> {
        let loads = self
            .width
            .all::<Segment>(self.segments)
            .filter(|segment| segment.kind == SEGMENT_LOAD);
        loads.filter_map(|segment| self.load(&segment))
    }

    /// Its header, if it is a TA. Older dev kits put that first, and give it no symbol.
    pub fn head(&self) -> Option<Head> {
        let address = self.symbols.find(b"ta_head").unwrap_or(0);
        self.loads().find_map(|load| {
            let offset = usize::try_from(address.checked_sub(load.address)?).ok()?;
            Some(Head::read_from_prefix(load.bytes.get(offset..)?).ok()?.0)
        })
    }

    /// The names of the libraries that it needs.
    pub fn needed(&self) -> impl Iterator<Item = &'a [u8]> {
        let needed = self
            .entries::<Dynamic>(SECTION_DYNAMIC)
            .filter(|entry| entry.tag == NEEDED_LIBRARY);
        needed.map(|entry| self.symbols.text(entry.value.get()).unwrap_or_default())
    }

    /// The address and the size of the table by which 32-bit code is unwound, or zeros.
    pub fn exception_index(&self) -> [u64; 2] {
        let mut segments = self.width.all::<Segment>(self.segments);
        let index = segments.find(|segment| segment.kind == SEGMENT_ARM_EXCEPTION_INDEX);
        index.map_or([0; 2], |it| [it.address.get(), it.memory_size.get()])
    }

    /// The address and the size of its array of constructors, then those of its destructors.
    pub fn function_arrays(&self) -> [[u64; 2]; 2] {
        let value = |tag: u64| {
            let mut entries = self.entries::<Dynamic>(SECTION_DYNAMIC);
            let entry = entries.find(|entry| entry.tag == tag);
            entry.map_or(0, |entry| entry.value.get())
        };
        FUNCTION_ARRAYS.map(|tags| tags.map(value))
    }

    /// Fixes the addresses in `memory`, which holds the program and will run at `own`. `resolve`
    /// gives the place of the module that defines a name, and the symbol's value there.
    pub fn relocate(
        &self,
        memory: &mut [u8],
        own: Place,
        mut resolve: impl FnMut(&[u8]) -> Option<(Place, u64)>,
    ) -> Result<(), &'static str> {
        if self.width == Width::Bits32 {
            return self.relocate_32(memory, own, resolve);
        }
        for relocation in self.entries::<Relocation>(SECTION_RELOCATIONS) {
            let (kind, addend) = (relocation.kind.get(), relocation.addend.get());
            let (place, value) = match kind {
                RELOCATION_NONE => continue,
                RELOCATION_RELATIVE => (own, 0),
                _ => self.definition(relocation.symbol.get(), own, &mut resolve)?,
            };
            let from = |start: u64| start.wrapping_add(value).wrapping_add(addend);
            let words: &[u64] = match kind {
                RELOCATION_ABSOLUTE
                | RELOCATION_GLOBAL_DATA
                | RELOCATION_JUMP_SLOT
                | RELOCATION_RELATIVE => &[from(place.base)],
                RELOCATION_THREAD_OFFSET => &[from(place.thread_offset)],
                RELOCATION_THREAD_DESCRIPTOR => {
                    &[place.descriptor_function, from(place.thread_offset)]
                }
                _ => return Err(UNKNOWN_RELOCATION),
            };
            let offset = usize::try_from(relocation.offset.get()).or(Err(MALFORMED))?;
            let target = memory.get_mut(offset..).ok_or(MALFORMED)?;
            words.write_to_prefix(target).or(Err(MALFORMED))?;
        }
        Ok(())
    }

    fn relocate_32(
        &self,
        memory: &mut [u8],
        own: Place,
        mut resolve: impl FnMut(&[u8]) -> Option<(Place, u64)>,
    ) -> Result<(), &'static str> {
        for relocation in self.entries::<Relocation>(SECTION_ARM_RELOCATIONS) {
            let (kind, offset) = (relocation.kind.get(), relocation.offset.get());
            let (place, value) = match kind {
                RELOCATION_NONE => continue,
                ARM_RELOCATION_RELATIVE => (own, 0),
                _ => self.definition(relocation.symbol.get(), own, &mut resolve)?,
            };
            let target = memory
                .get_mut(offset as usize..)
                .and_then(<[u8]>::first_chunk_mut);
            let target = target.ok_or(MALFORMED)?;
            let (address, addend) = (place.base.wrapping_add(value), u32::from_le_bytes(*target));
            let (word, addend) = match kind {
                ARM_RELOCATION_ABSOLUTE | ARM_RELOCATION_RELATIVE => (address, addend),
                ARM_RELOCATION_GLOBAL_DATA | ARM_RELOCATION_JUMP_SLOT => (address, 0),
                ARM_RELOCATION_DISTANCE => {
                    (address.wrapping_sub(own.base.wrapping_add(offset)), addend)
                }
                ARM_RELOCATION_THREAD_MODULE => (place.number, 0),
                ARM_RELOCATION_THREAD_OFFSET => (value, addend),
                _ => return Err(UNKNOWN_RELOCATION),
            };
            *target = (word as u32).wrapping_add(addend).to_le_bytes();
        }
        Ok(())
    }

    fn definition(
        &self,
        index: u32,
        own: Place,
        resolve: impl FnOnce(&[u8]) -> Option<(Place, u64)>,
    ) -> Result<(Place, u64), &'static str> {
        let symbol = self.width.get::<Symbol>(self.symbols.table, index as usize);
        let symbol = symbol.ok_or(MALFORMED)?;
        let name = self.symbols.text(symbol.name.get().into());
        let name = name.ok_or(MALFORMED)?;
        match symbol.information >> 4 {
            BINDING_LOCAL => Ok((own, symbol.value.get())),
            BINDING_WEAK => Ok(resolve(name).unwrap_or_default()),
            _ => resolve(name).ok_or("it needs a symbol that no library defines"),
        }
    }

    fn load(&self, segment: &Segment) -> Option<Load<'a>> {
        let load = Load {
            address: segment.address.get(),
            size: segment.memory_size.get(),
            bytes: bytes(self.file, segment.offset, segment.file_size)?,
            is_writable: segment.flags.get() & SEGMENT_WRITABLE != 0,
            is_executable: segment.flags.get() & SEGMENT_EXECUTABLE != 0,
        };
        (segment.file_size.get() <= load.size).then_some(load)
    }

    fn entries<T: Record>(&self, kind: u32) -> impl Iterator<Item = T> {
        let sections = self.width.all::<Section>(self.sections);
        let sections = sections.filter(move |section| section.kind == kind);
        sections.flat_map(|section| {
            self.width
                .all(bytes(self.file, section.offset, section.size).unwrap_or_default())
        })
    }
}

fn bytes(file: &[u8], offset: U64, size: U64) -> Option<&[u8]> {
    file.get(usize::try_from(offset.get()).ok()?..)?
        .get(..usize::try_from(size.get()).ok()?)
}
