//! The engine's registers (BCM2835 ARM Peripherals, section 4.2.1).

use ravelin_hal::register_bitfields;

/// How many channels the engine has.
pub const CHANNELS: usize = 16;

/// The offset at which the guard expects channel 15, whose registers are in a page of their own.
/// Offsets below it are those of the page that holds channels 0 to 14.
pub const CHANNEL_15: u32 = 0x1000;

pub const CHANNEL_STRIDE: u32 = 0x100;
pub const GLOBALS: u32 = 0xF00;
pub const INTERRUPT_STATUS: u32 = 0xFE0;
pub const ENABLE: u32 = 0xFF0;

pub const STATUS: u32 = 0x00;
pub const BLOCK_ADDRESS: u32 = 0x04;
pub const NEXT_BLOCK: u32 = 0x1C;
pub const DEBUG: u32 = 0x20;

register_bitfields![u32,
    /// CS.
    pub Status [ACTIVE 0, ERROR 8, ABORT 30, RESET 31],
    pub Diagnostics [
        ERRORS OFFSET(0) NUMBITS(3) [],
        READ_ERROR OFFSET(2) NUMBITS(1) [],
    ],
    /// TI, the first word of a control block.
    pub Information [
        INTERRUPT OFFSET(0) NUMBITS(1) [],
        TWO_DIMENSIONAL OFFSET(1) NUMBITS(1) [],
        DESTINATION OFFSET(4) NUMBITS(4) [],
        SOURCE OFFSET(8) NUMBITS(4) [],
    ],
    /// The bits of `Information::SOURCE` and of `Information::DESTINATION`.
    pub EndFlags [INCREMENT 0, WIDE 1, IGNORE 3],
    /// TXFR_LEN. It has rows only in 2D mode.
    pub Length [
        ROW_BYTES OFFSET(0) NUMBITS(16) [],
        // One less than the number of rows.
        ROWS OFFSET(16) NUMBITS(16) [],
        RESERVED OFFSET(30) NUMBITS(2) [],
    ],
    /// STRIDE. Both halves are signed.
    pub Stride [SOURCE OFFSET(0) NUMBITS(16) [], DESTINATION OFFSET(16) NUMBITS(16) []],
];

pub const BLOCK_SIZE: u32 = 32;

/// The bytes of shadow memory needed for chains of up to `blocks_per_channel` blocks.
pub const fn shadow_size(blocks_per_channel: u32) -> usize {
    CHANNELS * (blocks_per_channel * BLOCK_SIZE) as usize
}

/// The channel that `offset` belongs to, and the register within it.
pub fn decode(offset: u32) -> Option<(usize, u32)> {
    match offset {
        ..GLOBALS => Some(((offset / CHANNEL_STRIDE) as usize, offset % CHANNEL_STRIDE)),
        _ if offset.wrapping_sub(CHANNEL_15) < CHANNEL_STRIDE => Some((15, offset - CHANNEL_15)),
        _ => None,
    }
}

/// The offset of a channel's first register.
pub fn base(channel: usize) -> u32 {
    match channel {
        15 => CHANNEL_15,
        _ => channel as u32 * CHANNEL_STRIDE,
    }
}
