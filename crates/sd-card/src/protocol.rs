//! The SDHOST controller's registers and the SD commands, under their data sheets' names.
#![allow(missing_docs)]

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

pub const CMD_READ: u32 = 1 << 6;
pub const CMD_WRITE: u32 = 1 << 7;
pub const CMD_LONG_RESPONSE: u32 = 1 << 9;
pub const CMD_NO_RESPONSE: u32 = 1 << 10;
pub const CMD_FAILED: u32 = 1 << 14;
pub const CMD_START: u32 = 1 << 15;

pub const HSTS_CRC7: u32 = 1 << 4;
pub const HSTS_ERRORS: u32 = 0xF8;
pub const HSTS_ALL: u32 = 0x7F9;

/// A wide internal bus, and `SDCDIV` in force in every state.
pub const HCFG_BASE: u32 = 0b1010;
pub const HCFG_FOUR_BITS: u32 = 1 << 2;

pub const EDM_THRESHOLDS: u32 = 0x3FF << 9;
pub const EDM_FORCE_DATA_MODE: u32 = 1 << 19;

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
pub const fn fifo_level(edm: u32) -> u32 {
    (edm >> 4) & 0x1F
}

/// Whether `SDEDM` shows the data path at rest, in identification or data mode.
pub const fn is_at_rest(edm: u32) -> bool {
    edm & 0xF <= 1
}

/// Whether a card's status shows it selected and waiting for a transfer.
pub const fn is_transfer_state(status: u32) -> bool {
    (status >> 9) & 0xF == 4
}
