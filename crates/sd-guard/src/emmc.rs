//! The EMMC controller, which serves Wi-Fi.
//!
//! The pin guard keeps the card away from it. Should the card get there all the same, no command
//! that this lets through moves a sector.

use crate::Refusal;
use ravelin_hal::Registers;

const DMA_ADDRESS: u32 = 0x00;
const COMMAND: u32 = 0x0C;
const ADMA_ADDRESS: u32 = 0x58;
const ADMA_ADDRESS_HIGH: u32 = 0x5C;
const DMA_ENABLE: u32 = 1;

/// Reset, identification, selection, abort, and SDIO's register and block transfers.
const ALLOWED: [u32; 15] = [0, 1, 2, 3, 5, 7, 8, 9, 11, 12, 13, 41, 52, 53, 55];

/// The offsets whose writes must go through [`write_emmc`]. The others are harmless.
pub const EMMC_INSPECTED: [core::ops::Range<u32>; 3] = [
    DMA_ADDRESS..DMA_ADDRESS + 4,
    COMMAND..COMMAND + 4,
    ADMA_ADDRESS..0x1000,
];

/// Takes the guest's write to the EMMC register at `offset`. A refused command times out.
pub fn write_emmc(mut emmc: impl Registers, offset: u32, value: u32) -> Result<(), Refusal> {
    /// The reserved index 39, expecting a 48-bit response.
    const UNANSWERED: u32 = 39 << 24 | 2 << 16;
    match offset {
        COMMAND if ALLOWED.contains(&(value >> 24)) => emmc.write(COMMAND, value & !DMA_ENABLE),
        COMMAND => {
            emmc.write(COMMAND, UNANSWERED);
            return Err(Refusal::Command);
        }
        // Writing an address starts DMA in QEMU's model, enabled or not.
        DMA_ADDRESS | ADMA_ADDRESS | ADMA_ADDRESS_HIGH | 0x100.. => return Err(Refusal::Register),
        _ => emmc.write(offset, value),
    }
    Ok(())
}
