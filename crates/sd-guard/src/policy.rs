//! Which commands the card may receive.

use crate::Refusal;
use core::ops::Range;
use ravelin_hal::register_bitfields;
use ravelin_sd_card::{Card, SECTOR_SIZE, protocol::*};

const SEND_OP_COND: u32 = 1;
const IO_SEND_OP_COND: u32 = 5;
const SWITCH_FUNCTION: u32 = 6;
const SEND_CID: u32 = 10;
const SEND_NUM_WR_BLOCKS: u32 = 22;
pub(crate) const SET_BLOCK_COUNT: u32 = 23;
pub(crate) const ERASE_START: u32 = 32;
pub(crate) const ERASE_END: u32 = 33;
const ERASE: u32 = 38;
const SEND_SCR: u32 = 51;
const IO_RW_DIRECT: u32 = 52;

/// The highest argument of `ERASE` that keeps to its range. The next erases the whole card.
const DISCARD: u32 = 1;

register_bitfields![u32,
    /// The argument of `SWITCH_FUNCTION` (SD Physical Layer, section 4.3.10).
    Switch [
        COMMAND_SET OFFSET(4) NUMBITS(4) [Default = 0, Unchanged = 0xF],
        MODE OFFSET(31) NUMBITS(1) [Check = 0],
    ],
];

/// What is kept from the guest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Policy {
    /// This many sectors, from sector 0, cannot be changed.
    pub protected: u32,
    /// These sectors read as zeros, and all up to their end are protected. Sector 0 is never hidden.
    pub hidden: Range<u32>,
}

/// What becomes of an allowed command.
pub(crate) enum Plan {
    /// Send it, and expect the response that these flags describe.
    Send(u32),
    /// A read that starts at this sector, from which it could run into hidden ones.
    Split(u32),
    /// A read of the card's configuration register.
    Configuration,
    /// Fail it, as a driver that probes for other kinds of card expects.
    Ignore,
}

impl Policy {
    /// Nothing.
    pub const NONE: Self = Self {
        protected: 0,
        hidden: 0..0,
    };

    /// Judges a command by its index alone: a card may take what follows `APP_CMD` either way.
    #[inline]
    pub(crate) fn plan(&self, card: &Card, index: u32, argument: u32) -> Result<Plan, Refusal> {
        let sector = argument / card.address_step();
        // Some cards wrap an address that is too high.
        let on_card = || {
            (sector < card.sectors)
                .then_some(())
                .ok_or(Refusal::OffCard)
        };
        let writable = |first: u32| match first >= self.protected {
            true => on_card().map(|()| Plan::Send(0)),
            false => Err(Refusal::Protected),
        };
        match index {
            STOP_TRANSMISSION | SEND_STATUS | SET_BLOCK_COUNT | APP_CMD => Ok(Plan::Send(0)),
            // Transfers only run upwards, so their start settles it.
            WRITE_BLOCK | WRITE_MULTIPLE_BLOCK => writable(sector),
            READ_SINGLE_BLOCK | READ_MULTIPLE_BLOCK => match self.hidden.end {
                0 => Ok(Plan::Send(0)),
                end if sector < end => on_card().map(|()| Plan::Split(sector)),
                _ => on_card().map(|()| Plan::Send(0)),
            },
            ERASE_START | ERASE_END => writable(sector - sector % card.erase_unit.max(1)),
            ERASE if argument <= DISCARD => Ok(Plan::Send(0)),
            SET_BLOCKLEN if argument == SECTOR_SIZE as u32 => Ok(Plan::Send(0)),
            SWITCH_FUNCTION if keeps_command_set(argument) => Ok(Plan::Send(0)),
            GO_IDLE_STATE => Ok(Plan::Send(CMD_NO_RESPONSE)),
            SELECT_CARD if !Addressed::RELATIVE_ADDRESS.is_set(argument) => {
                Ok(Plan::Send(CMD_NO_RESPONSE))
            }
            ALL_SEND_CID | SEND_CSD | SEND_CID => Ok(Plan::Send(CMD_LONG_RESPONSE)),
            SEND_RELATIVE_ADDR | SELECT_CARD | SEND_IF_COND | SD_SEND_OP_COND
            | SEND_NUM_WR_BLOCKS => Ok(Plan::Send(0)),
            SEND_SCR => Ok(Plan::Configuration),
            // These would wake an MMC or SDIO card, whose commands mean other things.
            SEND_OP_COND | IO_SEND_OP_COND | IO_RW_DIRECT => Ok(Plan::Ignore),
            _ => Err(Refusal::Command),
        }
    }
}

/// In another command set, the allowed indices would mean other things.
fn keeps_command_set(argument: u32) -> bool {
    Switch::MODE::Check.matches_all(argument)
        || Switch::COMMAND_SET::Default.matches_all(argument)
        || Switch::COMMAND_SET::Unchanged.matches_all(argument)
}
