//! The records of an ELF file. Those of a 32-bit file are widened as they are read.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

/// The size of a program's addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    /// AArch32.
    Bits32,
    /// AArch64.
    #[default]
    Bits64,
}

impl Width {
    /// That size in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bits32 => 4,
            Self::Bits64 => 8,
        }
    }

    pub(super) fn size_of<T: Record>(self) -> usize {
        match self {
            Self::Bits32 => size_of::<T::Narrow>(),
            Self::Bits64 => size_of::<T>(),
        }
    }

    pub(super) fn get<T: Record>(self, table: &[u8], index: usize) -> Option<T> {
        let bytes = table.get(index.checked_mul(self.size_of::<T>())?..)?;
        Some(match self {
            Self::Bits32 => T::Narrow::read_from_prefix(bytes).ok()?.0.into(),
            Self::Bits64 => T::read_from_prefix(bytes).ok()?.0,
        })
    }

    pub(super) fn all<T: Record>(self, table: &[u8]) -> impl Iterator<Item = T> {
        (0..).map_while(move |index| self.get(table, index))
    }
}

pub trait Record: FromBytes + Sized {
    type Narrow: FromBytes + Into<Self>;
}

/// Defines each record from its 64-bit layout and its 32-bit one.
macro_rules! records {
    ($(
        $name:ident { $($field:ident: $type:ty),* $(,)? }
        $narrow:ident { $($narrow_field:ident: $narrow_type:ty),* $(,)? }
    )*) => {$(
        #[derive(FromBytes)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        #[derive(FromBytes)]
        #[repr(C)]
        pub struct $narrow { $($narrow_field: $narrow_type),* }

        impl From<$narrow> for $name {
            fn from(narrow: $narrow) -> Self {
                Self { $($narrow_field: narrow.$narrow_field.into()),* }
            }
        }

        impl Record for $name {
            type Narrow = $narrow;
        }
    )*};
}

records! {
    Header {
        identity: [u8; 16], kind: U16, machine: U16, version: U32, entry: U64,
        segments_at: U64, sections_at: U64, flags: U32, size: U16,
        segment_size: U16, segment_count: U16, section_size: U16, section_count: U16, names: U16,
    }
    Header32 {
        identity: [u8; 16], kind: U16, machine: U16, version: U32, entry: U32,
        segments_at: U32, sections_at: U32, flags: U32, size: U16,
        segment_size: U16, segment_count: U16, section_size: U16, section_count: U16, names: U16,
    }
    Segment {
        kind: U32, flags: U32, offset: U64, address: U64, physical_address: U64,
        file_size: U64, memory_size: U64, alignment: U64,
    }
    Segment32 {
        kind: U32, offset: U32, address: U32, physical_address: U32,
        file_size: U32, memory_size: U32, flags: U32, alignment: U32,
    }
    Section {
        name: U32, kind: U32, flags: U64, address: U64, offset: U64, size: U64,
        link: U32, information: U32, alignment: U64, entry_size: U64,
    }
    Section32 {
        name: U32, kind: U32, flags: U32, address: U32, offset: U32, size: U32,
        link: U32, information: U32, alignment: U32, entry_size: U32,
    }
    Symbol { name: U32, information: u8, other: u8, section: U16, value: U64, size: U64 }
    Symbol32 { name: U32, value: U32, size: U32, information: u8, other: u8, section: U16 }
    Dynamic { tag: U64, value: U64 }
    Dynamic32 { tag: U32, value: U32 }
}

#[derive(FromBytes)]
#[repr(C)]
pub struct Relocation {
    pub offset: U64,
    pub kind: U32,
    pub symbol: U32,
    pub addend: U64,
}

/// Its addend is the word that it changes.
#[derive(FromBytes)]
#[repr(C)]
pub struct Relocation32 {
    offset: U32,
    kind_and_symbol: U32,
}

impl From<Relocation32> for Relocation {
    fn from(narrow: Relocation32) -> Self {
        Self {
            offset: narrow.offset.into(),
            kind: narrow.kind_and_symbol & 0xff,
            symbol: narrow.kind_and_symbol >> 8,
            addend: U64::ZERO,
        }
    }
}

impl Record for Relocation {
    type Narrow = Relocation32;
}
