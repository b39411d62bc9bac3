//! The executable memory of a linked image, and what its symbols say about it.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::decode::{self, Op};

/// Which code an address belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    TrustedKernel,
    TrustedFiles,
    UntrustedKernel,
    Application,
    /// Not code.
    Outside,
}

/// In the order of their addresses. All from the first to the last is executable.
const SECTIONS: [(&str, Area); 5] = [
    (".kage.kernel", Area::TrustedKernel),
    (".kage.program", Area::Outside),
    (".kage.trusted", Area::TrustedFiles),
    (".kage.untrusted", Area::UntrustedKernel),
    (".text", Area::Application),
];

const LARGEST_IMAGE: u64 = 16 << 20;

pub struct Image {
    pub start: u32,
    pub bytes: Vec<u8>,
    pub areas: Vec<(Range<u32>, Area)>,
    pub functions: BTreeMap<u32, String>,
}

/// An instruction, decoded.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// Its bits. A 32-bit instruction's first half is the upper one.
    pub code: u32,
    pub op: Op,
    /// The address after it.
    pub next: u32,
}

impl Image {
    pub fn read(elf: &[u8]) -> Result<Self, String> {
        let file = object::File::parse(elf).map_err(|error| error.to_string())?;
        let mut image = Self {
            start: 0,
            bytes: Vec::new(),
            areas: Vec::new(),
            functions: BTreeMap::new(),
        };
        for (name, area) in SECTIONS {
            let Some(section) = file
                .section_by_name(name)
                .filter(|section| section.size() > 0)
            else {
                match area {
                    Area::TrustedKernel | Area::Application => {
                        return Err(format!("it has no section {name}"));
                    }
                    _ => continue,
                }
            };
            let data = section.data().map_err(|error| error.to_string())?;
            let start = u32::try_from(section.address())
                .ok()
                .filter(|start| *start < 1 << 31);
            let start = start.ok_or(format!("{name} is not in flash"))?;
            if image.areas.is_empty() {
                image.start = start;
            }
            // A gap would be executable too, with whatever the flash held before.
            if start != image.end() || section.size() > LARGEST_IMAGE {
                return Err(format!("{name} does not follow the section before it"));
            }
            image.bytes.extend(data);
            image.areas.push((start..image.end(), area));
        }
        let functions = file
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.section_index().is_some());
        for symbol in functions {
            let name = symbol.name().map_err(|error| error.to_string())?;
            image
                .functions
                .entry(symbol.address() as u32 & !1)
                .or_insert(name.into());
        }
        Ok(image)
    }

    pub fn end(&self) -> u32 {
        self.start + self.bytes.len() as u32
    }

    pub fn area(&self, address: u32) -> Area {
        let found = self
            .areas
            .iter()
            .find(|(range, _)| range.contains(&address));
        found.map_or(Area::Outside, |(_, area)| *area)
    }

    /// A little-endian number of `size` bytes.
    pub fn number(&self, address: u32, size: u32) -> Option<u32> {
        let offset = address.checked_sub(self.start)? as usize;
        let bytes = self.bytes.get(offset..offset + size as usize)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |value, byte| value << 8 | u32::from(*byte)),
        )
    }

    /// The instruction at `address`, if all of it is the program's code.
    pub fn instruction(&self, address: u32) -> Option<Instruction> {
        let half = |address| {
            let hardened = matches!(
                self.area(address),
                Area::TrustedFiles | Area::UntrustedKernel | Area::Application
            );
            self.number(address, 2).filter(|_| hardened)
        };
        let first = half(address)?;
        let (code, op, size) = if decode::is_wide(first) {
            let code = first << 16 | half(address + 2)?;
            (code, decode::wide(address, code), 4)
        } else {
            (first, decode::narrow(address, first), 2)
        };
        Some(Instruction {
            code,
            op,
            next: address + size,
        })
    }
}
