//! What a card says of itself.

use crate::SECTOR_SIZE;

/// An initialised card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Card {
    /// Its capacity.
    pub sectors: u32,
    /// An erase command clears whole units of this many sectors.
    pub erase_unit: u32,
    /// Whether commands name sectors (SDHC, SDXC) rather than bytes (SDSC).
    pub block_addressed: bool,
    /// Its address on the bus, in the upper half as commands carry it.
    pub relative_address: u32,
}

impl Card {
    /// No card: it has no sectors.
    pub const NONE: Self = Self {
        sectors: 0,
        erase_unit: 1,
        block_addressed: false,
        relative_address: 0,
    };

    /// Decodes the card-specific data register, of version 1 or 2.
    pub(crate) fn new(csd: u128, block_addressed: bool, relative_address: u32) -> Self {
        let field = |low: u32, width: u32| (csd >> low) as u32 & ((1 << width) - 1);
        let sectors = match field(126, 2) {
            0 => (field(62, 12) + 1) << (field(47, 3) + 2 + field(80, 4).saturating_sub(9)),
            _ => (field(48, 22) + 1).saturating_mul(1024),
        };
        let erase_unit = match field(46, 1) {
            0 => (field(39, 7) + 1) << field(22, 4).saturating_sub(9),
            _ => 1,
        };
        Self {
            sectors,
            erase_unit,
            block_addressed,
            relative_address,
        }
    }

    /// How far a command's address moves from one sector to the next.
    #[inline]
    pub fn address_step(&self) -> u32 {
        let bytes = SECTOR_SIZE as u32;
        if self.block_addressed { 1 } else { bytes }
    }
}
