//! Where the private records and the slots lie.

use core::fmt;
use core::ops::Range;

use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Error, SECTOR_SIZE, Sector};

const MAGIC: [u8; 8] = *b"RVLNCARD";
const FORMAT: u16 = 1;
/// Sectors in the largest erase unit of cards up to 32 GB. Each thing starts a unit of its own,
/// because a card that loses power may damage the whole unit that it was writing.
pub(crate) const UNIT: u32 = 8192;
/// Unit 0 holds only the partition table.
const SECRET_UNITS: [u32; 2] = [1, 2];
const STATE_UNITS: [u32; 2] = [3, 4];
const SLOTS_START: u32 = 5 * UNIT;
/// An image is smaller than 4 GiB.
const MAX_SLOT_SECTORS: u32 = 512 * UNIT;

/// The start of sector 0, where a PC would keep its boot code.
#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Mark {
    magic: [u8; 8],
    format: U16,
    reserved: U16,
    slot_sectors: U32,
}

/// One of the two places for an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Slot {
    /// The first, which a new card boots.
    A,
    /// The second.
    B,
}

impl Slot {
    /// The slot that this one is not.
    pub fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::A => "A",
            Self::B => "B",
        })
    }
}

/// Where things lie on a card. Every range is in sectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Layout {
    slot_sectors: u32,
}

impl Layout {
    /// A layout whose slots hold `slot_size` bytes, rounded up to 4 MiB. The most is 2 GiB.
    pub fn new(slot_size: u64) -> Option<Self> {
        let sectors = u32::try_from(slot_size.div_ceil(SECTOR_SIZE as u64)).ok()?;
        (1..=MAX_SLOT_SECTORS).contains(&sectors).then(|| Self {
            slot_sectors: sectors.next_multiple_of(UNIT),
        })
    }

    /// Reads the layout from a card's sector 0.
    pub fn parse(sector: &Sector) -> Result<Self, Error> {
        let (mark, _) = Mark::ref_from_prefix(sector).map_err(|_| Error::NoLayout)?;
        if mark.magic != MAGIC {
            return Err(Error::NoLayout);
        }
        if mark.format != FORMAT {
            return Err(Error::UnknownFormat(mark.format.get()));
        }
        let sectors = mark.slot_sectors.get();
        Self::new(u64::from(sectors) * SECTOR_SIZE as u64)
            .filter(|layout| layout.slot_sectors == sectors)
            .ok_or(Error::NoLayout)
    }

    /// Records the layout in the first 16 bytes of sector 0, leaving the partition table alone.
    pub fn write_to(&self, sector: &mut Sector) {
        let mark = Mark {
            magic: MAGIC,
            format: FORMAT.into(),
            reserved: 0.into(),
            slot_sectors: self.slot_sectors.into(),
        };
        sector[..size_of::<Mark>()].copy_from_slice(mark.as_bytes());
    }

    /// The secret and the state, which untrusted code must neither read nor write.
    pub fn private(&self) -> Range<u32> {
        UNIT..SLOTS_START
    }

    /// Where `slot` lies.
    pub fn slot(&self, slot: Slot) -> Range<u32> {
        let start = SLOTS_START + slot as u32 * self.slot_sectors;
        start..start + self.slot_sectors
    }

    /// The size of the largest image, in bytes.
    pub fn slot_size(&self) -> u64 {
        u64::from(self.slot_sectors) * SECTOR_SIZE as u64
    }

    /// The first sector that is free for partitions. Untrusted code must write nothing below it.
    pub fn end(&self) -> u32 {
        self.slot(Slot::B).end
    }

    pub(crate) fn secret_copies(&self) -> [u32; 2] {
        SECRET_UNITS.map(|unit| unit * UNIT)
    }

    pub(crate) fn state_copies(&self) -> [u32; 2] {
        STATE_UNITS.map(|unit| unit * UNIT)
    }
}
