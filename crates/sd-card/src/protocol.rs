//! The SDHOST controller's registers and the SD commands, under their data sheets' names.
#![allow(missing_docs)]

use ravelin_hal::register_bitfields;

pub const SDCMD: u32 = 0x00;
pub const SDARG: u32 = 0x04;
pub const SDTOUT: u32 = 0x08;
pub const SDCDIV: u32 = 0x0C;
pub const SDRSP0: u32 = 0x10;
pub const SDHSTS: u32 = 0x20;
pub const SDVDD: u32 = 0x30;
pub const SDEDM: u32 = 0x34;
pub const SDHCFG: u32 = 0x38;
pub const SDHBCT: u32 = 0x3C;
pub const SDDATA: u32 = 0x40;
pub const SDHBLC: u32 = 0x50;

register_bitfields![u32,
    pub SdCmd [
        INDEX OFFSET(0) NUMBITS(6) [],
        READ OFFSET(6) NUMBITS(1) [],
        WRITE OFFSET(7) NUMBITS(1) [],
        RESPONSE OFFSET(9) NUMBITS(2) [Long = 1, Absent = 2],
        BUSY_WAIT OFFSET(11) NUMBITS(1) [],
        FAILED OFFSET(14) NUMBITS(1) [],
        START OFFSET(15) NUMBITS(1) [],
    ],
    pub SdHsts [
        DATA_READY OFFSET(0) NUMBITS(1) [],
        // The FIFO's, two checksums' and two time-outs'.
        ERRORS OFFSET(3) NUMBITS(5) [],
        CRC7_ERROR OFFSET(4) NUMBITS(1) [],
        SDIO_INTERRUPT OFFSET(8) NUMBITS(1) [],
        // The interrupts for the end of a block and of a busy signal.
        REQUEST_ENDED OFFSET(9) NUMBITS(2) [],
    ],
    pub SdHcfg [WIDE_INTERNAL_BUS 1, FOUR_DATA_LINES 2, ALWAYS_DIVIDE 3],
    pub SdEdm [
        STATE OFFSET(0) NUMBITS(4) [Identification = 0, Data = 1, ReadWait = 4, WriteStart = 10],
        FIFO_LEVEL OFFSET(4) NUMBITS(5) [],
        WRITE_THRESHOLD OFFSET(9) NUMBITS(5) [],
        READ_THRESHOLD OFFSET(14) NUMBITS(5) [],
        FORCE_DATA_MODE OFFSET(19) NUMBITS(1) [],
    ],
    /// What a card answers to most commands (SD Physical Layer, section 4.10.1).
    pub CardStatus [
        STATE OFFSET(9) NUMBITS(4) [Transfer = 4],
        OUT_OF_RANGE OFFSET(31) NUMBITS(1) [],
    ],
    /// The argument of a command for one card.
    pub Addressed [RELATIVE_ADDRESS OFFSET(16) NUMBITS(16) []],
];

// The same fields as masks, to combine with a command's index or with what a guest wrote.
pub const CMD_READ: u32 = SdCmd::READ::SET.value;
pub const CMD_WRITE: u32 = SdCmd::WRITE::SET.value;
pub const CMD_LONG_RESPONSE: u32 = SdCmd::RESPONSE::Long.value;
pub const CMD_NO_RESPONSE: u32 = SdCmd::RESPONSE::Absent.value;
pub const CMD_FAILED: u32 = SdCmd::FAILED::SET.value;
pub const CMD_START: u32 = SdCmd::START::SET.value;

pub const HSTS_CRC7: u32 = SdHsts::CRC7_ERROR::SET.value;
pub const HSTS_ERRORS: u32 = SdHsts::ERRORS::SET.value;
pub const HSTS_ALL: u32 = SdHsts::DATA_READY::SET.value
    | HSTS_ERRORS
    | SdHsts::SDIO_INTERRUPT::SET.value
    | SdHsts::REQUEST_ENDED::SET.value;

/// A wide internal bus, and `SDCDIV` in force in every state.
pub const HCFG_BASE: u32 = SdHcfg::WIDE_INTERNAL_BUS::SET.value | SdHcfg::ALWAYS_DIVIDE::SET.value;
pub const HCFG_FOUR_BITS: u32 = SdHcfg::FOUR_DATA_LINES::SET.value;

pub const EDM_THRESHOLDS: u32 =
    SdEdm::WRITE_THRESHOLD::SET.value | SdEdm::READ_THRESHOLD::SET.value;
pub const EDM_FORCE_DATA_MODE: u32 = SdEdm::FORCE_DATA_MODE::SET.value;

pub const GO_IDLE_STATE: u32 = 0;
pub const ALL_SEND_CID: u32 = 2;
pub const SEND_RELATIVE_ADDR: u32 = 3;
pub const SET_BUS_WIDTH: u32 = 6;
pub const SELECT_CARD: u32 = 7;
pub const SEND_IF_COND: u32 = 8;
pub const SEND_CSD: u32 = 9;
pub const STOP_TRANSMISSION: u32 = 12;
pub const SEND_STATUS: u32 = 13;
pub const SET_BLOCKLEN: u32 = 16;
pub const READ_SINGLE_BLOCK: u32 = 17;
pub const READ_MULTIPLE_BLOCK: u32 = 18;
pub const WRITE_BLOCK: u32 = 24;
pub const WRITE_MULTIPLE_BLOCK: u32 = 25;
pub const SD_SEND_OP_COND: u32 = 41;
pub const APP_CMD: u32 = 55;

/// The number of words in the FIFO, from `SDEDM`.
#[inline]
pub fn fifo_level(edm: u32) -> u32 {
    SdEdm::FIFO_LEVEL.read(edm)
}

/// Whether `SDEDM` shows the data path at rest, in identification or data mode.
#[inline]
pub fn is_at_rest(edm: u32) -> bool {
    SdEdm::STATE::Identification.matches_all(edm) || SdEdm::STATE::Data.matches_all(edm)
}

/// Whether a card's status shows it selected and waiting for a transfer.
#[inline]
pub fn is_transfer_state(status: u32) -> bool {
    CardStatus::STATE::Transfer.matches_all(status)
}
