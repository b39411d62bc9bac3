//! The EMMC controller, which serves Wi-Fi.
//!
//! The pin guard keeps the card away from it. Should the card get there all the same, no command
//! that this lets through moves a sector.

use crate::Refusal;
use ravelin_hal::{Registers, register_bitfields};

const DMA_ADDRESS: u32 = 0x00;
const COMMAND: u32 = 0x0C;
const ADMA_ADDRESS: u32 = 0x58;
const ADMA_ADDRESS_HIGH: u32 = 0x5C;

register_bitfields![u32,
    /// CMDTM (BCM2835 ARM Peripherals, section 5.4).
    Command [
        DMA_ENABLE OFFSET(0) NUMBITS(1) [],
        RESPONSE OFFSET(16) NUMBITS(2) [Bits48 = 2],
        // With the two reserved bits above it, so that a command which sets them is refused.
        INDEX OFFSET(24) NUMBITS(8) [Unanswered = 39],
    ],
];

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
    match offset {
        COMMAND if ALLOWED.contains(&Command::INDEX.read(value)) => {
            emmc.write(COMMAND, Command::DMA_ENABLE::CLEAR.modify(value))
        }
        COMMAND => {
            let unanswered = Command::INDEX::Unanswered + Command::RESPONSE::Bits48;
            emmc.write(COMMAND, unanswered.value);
            return Err(Refusal::Command);
        }
        // Writing an address starts DMA in QEMU's model, enabled or not.
        DMA_ADDRESS | ADMA_ADDRESS | ADMA_ADDRESS_HIGH | 0x100.. => return Err(Refusal::Register),
        _ => emmc.write(offset, value),
    }
    Ok(())
}
