//! The bits of one table entry.

use ravelin_hal::{Permissions, register_bitfields};

pub(crate) const ENTRIES: usize = 512;
pub(crate) const ROOT_LEVEL: u32 = 1;
pub(crate) const PAGE_LEVEL: u32 = 3;
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 39;

register_bitfields![u64,
    /// A VMSAv8-64 descriptor with the 4 KiB granule. The names are stage 2's.
    Entry [
        VALID OFFSET(0) NUMBITS(1) [],
        TABLE_OR_PAGE OFFSET(1) NUMBITS(1) [],
        MEMORY OFFSET(2) NUMBITS(4) [],
        READ OFFSET(6) NUMBITS(1) [],
        WRITE OFFSET(7) NUMBITS(1) [],
        SHAREABILITY OFFSET(8) NUMBITS(2) [Inner = 3],
        ACCESSED OFFSET(10) NUMBITS(1) [],
        PAGE_NUMBER OFFSET(12) NUMBITS(36) [],
        NEVER_EXECUTE OFFSET(54) NUMBITS(1) [],
    ],
];

const READ: u64 = Entry::READ::SET.mask();
const WRITE: u64 = Entry::WRITE::SET.mask();
const NEVER_EXECUTE: u64 = Entry::NEVER_EXECUTE::SET.mask();
const PERMISSIONS: u64 = READ | WRITE | NEVER_EXECUTE;
pub(crate) const ADDRESS: u64 = Entry::PAGE_NUMBER::SET.mask();

/// The `MAIR_EL2` that [`Regime::El2`] tables need.
pub const MAIR_EL2: u64 = 0x04 << (8 * Memory::Device.index())
    | 0x44 << (8 * Memory::Uncached.index())
    | 0xff << (8 * Memory::Normal.index());

/// What the tables translate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Regime {
    /// A guest's physical addresses.
    Stage2,
    /// EL2's own addresses. Every mapped page is readable.
    El2,
}

/// How a mapping is cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Memory {
    /// Device registers (nGnRE).
    Device = 0b0001,
    /// RAM that is never cached.
    Uncached = 0b0101,
    /// Write-back RAM.
    Normal = 0b1111,
}

impl Memory {
    /// Stage 1 reads the low three bits of stage 2's encoding as an index into `MAIR_EL2`.
    const fn index(self) -> u64 {
        self as u64 & 7
    }
}

/// The bytes that one entry at `level` covers.
#[inline]
pub(crate) const fn span(level: u32) -> u64 {
    1 << (39 - 9 * level)
}

/// The entry at `level` that covers `address`.
#[inline]
pub(crate) const fn index(address: u64, level: u32) -> usize {
    (address / span(level)) as usize % ENTRIES
}

/// An entry. Only zero is empty: a broken one still tells software what it mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Descriptor(pub u64);

impl Descriptor {
    pub const EMPTY: Self = Self(0);

    pub fn table(address: u64) -> Self {
        Self((Entry::TABLE_OR_PAGE::SET + Entry::VALID::SET).modify(address))
    }

    /// A leaf that has yet to be given permissions and placed.
    pub fn leaf(memory: Memory) -> Self {
        let fixed = Entry::SHAREABILITY::Inner + Entry::ACCESSED::SET + Entry::VALID::SET;
        Self((fixed + Entry::MEMORY.val(memory as u64)).value)
    }

    /// The same attributes, for this address and level.
    pub fn placed(self, address: u64, level: u32) -> Self {
        let kind = Entry::TABLE_OR_PAGE.val((level == PAGE_LEVEL).into());
        match self {
            Self::EMPTY => self,
            _ => Self(kind.modify(self.0 & !ADDRESS | address)),
        }
    }

    pub fn with(self, permissions: Permissions, regime: Regime) -> Self {
        let bit = |wanted, bit| if permissions.contains(wanted) { bit } else { 0 };
        let bits = bit(Permissions::READ, READ)
            | bit(Permissions::WRITE, WRITE)
            | bit(Permissions::EXECUTE, NEVER_EXECUTE);
        let fixed = if regime == Regime::El2 { READ } else { 0 };
        Self(self.0 & !PERMISSIONS | (bits ^ inverted(regime)) | fixed)
    }

    pub fn broken(self) -> Self {
        Self(Entry::VALID::CLEAR.modify(self.0))
    }

    /// Whether TLBs may hold this entry and `new` at once.
    pub fn can_become(self, new: Self) -> bool {
        self == Self::EMPTY || new == Self::EMPTY || (self.0 ^ new.0) & !PERMISSIONS == 0
    }

    #[inline]
    pub fn is_table(self, level: u32) -> bool {
        level < PAGE_LEVEL && Entry::TABLE_OR_PAGE.is_set(self.0)
    }

    #[inline]
    pub fn address(self) -> u64 {
        self.0 & ADDRESS
    }

    #[inline]
    pub fn memory(self) -> Memory {
        match Entry::MEMORY.read(self.0) {
            bits if bits == Memory::Normal as u64 => Memory::Normal,
            bits if bits == Memory::Uncached as u64 => Memory::Uncached,
            _ => Memory::Device,
        }
    }

    #[inline]
    pub fn permissions(self, regime: Regime) -> Permissions {
        let bits = self.0 ^ inverted(regime);
        let grant = |bit, granted| {
            if bits & bit == 0 {
                Permissions::NONE
            } else {
                granted
            }
        };
        grant(READ, Permissions::READ)
            | grant(WRITE, Permissions::WRITE)
            | grant(NEVER_EXECUTE, Permissions::EXECUTE)
    }
}

/// The permission bits that forbid when set.
#[inline]
const fn inverted(regime: Regime) -> u64 {
    match regime {
        Regime::Stage2 => NEVER_EXECUTE,
        Regime::El2 => NEVER_EXECUTE | WRITE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_have_the_architectures_encoding() {
        let entry = |memory, permissions, regime, level| {
            Descriptor::leaf(memory)
                .with(permissions, regime)
                .placed(0x20_0000, level)
                .0
        };
        assert_eq!(
            entry(Memory::Normal, Permissions::ALL, Regime::Stage2, 2),
            0x20_07fd
        );
        assert_eq!(
            entry(Memory::Device, Permissions::READ, Regime::Stage2, 3),
            0x0040_0000_0020_0747
        );
        assert_eq!(
            entry(Memory::Normal, Permissions::READ_EXECUTE, Regime::El2, 3),
            0x20_07ff
        );
        assert_eq!(
            entry(Memory::Uncached, Permissions::READ_WRITE, Regime::El2, 3),
            0x0040_0000_0020_0757
        );
    }
}
