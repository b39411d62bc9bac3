//! What a card says of itself.

use crate::SECTOR_SIZE;
use ravelin_hal::{Field, register_bitfields};

register_bitfields![u128,
    /// The card-specific data register (SD Physical Layer, section 5.3).
    Csd [
        WRITE_BL_LEN OFFSET(22) NUMBITS(4) [],
        SECTOR_SIZE OFFSET(39) NUMBITS(7) [],
        ERASE_BLK_EN OFFSET(46) NUMBITS(1) [],
        V1_C_SIZE_MULT OFFSET(47) NUMBITS(3) [],
        V2_C_SIZE OFFSET(48) NUMBITS(22) [],
        V1_C_SIZE OFFSET(62) NUMBITS(12) [],
        READ_BL_LEN OFFSET(80) NUMBITS(4) [],
        CSD_STRUCTURE OFFSET(126) NUMBITS(2) [],
    ],
];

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
        let field = |field: Field<u128, Csd::Register>| field.read(csd) as u32;
        // A block's length is given as a power of two, in bytes.
        let sectors_log2 = |length| field(length).saturating_sub(SECTOR_SIZE.ilog2());
        let sectors = match field(Csd::CSD_STRUCTURE) {
            0 => {
                let unit_log2 = field(Csd::V1_C_SIZE_MULT) + 2 + sectors_log2(Csd::READ_BL_LEN);
                (field(Csd::V1_C_SIZE) + 1) << unit_log2
            }
            _ => (field(Csd::V2_C_SIZE) + 1).saturating_mul(1024),
        };
        let erase_unit = match field(Csd::ERASE_BLK_EN) {
            0 => (field(Csd::SECTOR_SIZE) + 1) << sectors_log2(Csd::WRITE_BL_LEN),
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
