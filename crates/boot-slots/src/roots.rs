//! Where a card keeps a root file system for each slot, and the data that outlives them.

use core::ops::Range;

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::layout::UNIT;
use crate::{SECTOR_SIZE, Sector, Slot};

const MAGIC: [u8; 8] = *b"RVLNROOT";
const FORMAT: u16 = 1;
/// Its place in sector 0.
const OFFSET: usize = 64;

/// Two roots, then an erase unit for the mark of a new card, then the data. Ranges are in sectors.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned,
)]
#[repr(C)]
pub struct Roots {
    magic: [u8; 8],
    format: U16,
    reserved: U16,
    start: U32,
    root_sectors: U32,
}

#[cfg(feature = "defmt")]
impl defmt::Format for Roots {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "Roots {{ {=u64} bytes each }}", self.root_size());
    }
}

impl Roots {
    /// How the sector [`Self::mark`] starts until the data has been formatted. Nothing else permits
    /// formatting, so data that is only damaged is never taken for none.
    pub const UNFORMATTED: [u8; 16] = *b"RVLN UNFORMATTED";

    /// Roots of `root_size` bytes, rounded up to 4 MiB, from the sector `start`. `None` if they
    /// would end beyond 2 TiB.
    pub fn new(start: u32, root_size: u64) -> Option<Self> {
        let sectors = u32::try_from(root_size.div_ceil(SECTOR_SIZE as u64)).ok()?;
        let sectors = sectors.checked_next_multiple_of(UNIT)?;
        (sectors.checked_mul(2)?.checked_add(start)?).checked_add(UNIT)?;
        Some(Self {
            magic: MAGIC,
            format: FORMAT.into(),
            reserved: 0.into(),
            start: start.into(),
            root_sectors: sectors.into(),
        })
    }

    /// Reads them from a card's sector 0. `None` if the card has none.
    pub fn parse(sector: &Sector) -> Option<Self> {
        let (found, _) = Self::read_from_prefix(&sector[OFFSET..]).ok()?;
        Self::new(found.start.get(), found.root_size()).filter(|roots| *roots == found)
    }

    /// Records them in sector 0, leaving the slots' layout and the partition table alone.
    pub fn write_to(&self, sector: &mut Sector) {
        sector[OFFSET..][..size_of::<Self>()].copy_from_slice(self.as_bytes());
    }

    /// Where the root of the image in `slot` lies.
    pub fn root(&self, slot: Slot) -> Range<u32> {
        let start = self.start.get() + slot as u32 * self.root_sectors.get();
        start..start + self.root_sectors.get()
    }

    /// The size of the largest root, in bytes.
    pub fn root_size(&self) -> u64 {
        u64::from(self.root_sectors.get()) * SECTOR_SIZE as u64
    }

    /// The sector that holds [`Self::UNFORMATTED`] on a new card.
    pub fn mark(&self) -> u32 {
        self.root(Slot::B).end
    }

    /// The first sector of the data, which ends where the card does.
    pub fn data_start(&self) -> u32 {
        self.mark() + UNIT
    }
}
