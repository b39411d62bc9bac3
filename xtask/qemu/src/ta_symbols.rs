//! Turns the call stack of a TA that has died into names and lines.

use std::fs;
use std::path::PathBuf;

use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};
use ravelin_optee_abi::Uuid;

/// The directories that may hold a TA's or a library's `UUID.elf`. The first that does counts.
#[derive(Default)]
pub struct TaSymbols(pub Vec<PathBuf>);

impl TaSymbols {
    /// Adds the function and the source line to a line that ends in `#NUMBER UUID+0xADDRESS`.
    pub fn annotate(&self, line: &str) -> Option<String> {
        let (_, frame) = line.rsplit_once(" #")?;
        let (uuid, address) = frame.split_whitespace().nth(1)?.split_once("+0x")?;
        let name = format!("{}.elf", Uuid::parse(uuid)?);
        let file = self.0.iter().find_map(|it| fs::read(it.join(&name)).ok())?;
        let place = describe(&file, u64::from_str_radix(address, 16).ok()?)?;
        Some(format!("{} {place}", line.trim_end()))
    }
}

fn describe(file: &[u8], address: u64) -> Option<String> {
    let elf = object::File::parse(file).ok()?;
    let from_symbols = || {
        // A Thumb function's symbol has its lowest bit set.
        let name = elf.symbol_map().get(address | 1)?.name();
        Some(addr2line::demangle_auto(name.into(), None).into_owned())
    };
    from_dwarf(&elf, address).or_else(from_symbols)
}

/// The innermost function, and then each that it was inlined into.
fn from_dwarf(elf: &object::File, address: u64) -> Option<String> {
    let section = |id: gimli::SectionId| {
        let bytes = elf.section_by_name(id.name()).and_then(|it| it.data().ok());
        Ok::<_, gimli::Error>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    };
    let context = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let mut frames = context.find_frames(address).skip_all_loads().ok()?;
    let mut places = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let name = frame.function?.demangle().ok()?.into_owned();
        places.push(match frame.location.and_then(|it| it.file.zip(it.line)) {
            Some((file, line)) => format!("{name} at {file}:{line}"),
            None => name,
        });
    }
    (!places.is_empty()).then(|| places.join(", in "))
}
