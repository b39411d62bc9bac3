//! Using the card between two of the guest's requests.

use crate::SdHostGuard;
use crate::policy::{ERASE_END, ERASE_START, SET_BLOCK_COUNT};
use crate::sdhost::{CMD_BUSY_WAIT, CMD_INDEX, Mode, drain};
use ravelin_hal::Registers;
use ravelin_sd_card::{Card, Error, Host, SECTOR_SIZE, TRANSFER_DIVIDER, protocol::*};

/// Errors, and the interrupts that end a request. The guest has yet to act on any that is set.
const HSTS_UNREAD: u32 = HSTS_ERRORS | SdHsts::REQUEST_ENDED::SET.value;

/// Why a borrowed transfer did not happen, or did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum BorrowError {
    /// The guest is in the middle of something. Let it run, and try again.
    Busy,
    /// The card is absent, or failed.
    Card(Error),
}

impl SdHostGuard {
    /// Whether the guest has the card selected and is between requests.
    pub fn is_idle(&self, mut sdhost: impl Registers) -> bool {
        // First, as the other registers are only steady once the command has ended.
        if sdhost.read(SDCMD) & CMD_START != 0 {
            return false;
        }
        let [last, previous] = self.history;
        let complete = match last & CMD_INDEX {
            APP_CMD | SET_BLOCK_COUNT | ERASE_START | ERASE_END => false,
            READ_MULTIPLE_BLOCK => previous & CMD_INDEX == SET_BLOCK_COUNT,
            // Asking a card that is still programming would consume the guest's error bits.
            SEND_STATUS if !matches!(self.mode, Mode::Failed) => {
                is_transfer_state(sdhost.read(SDRSP0))
            }
            _ => true,
        };
        let edm = sdhost.read(SDEDM);
        complete
            && last & (CMD_WRITE | CMD_BUSY_WAIT) == 0
            && !matches!(&self.mode, Mode::Split(read) if read.is_in_flight())
            && self.card.relative_address != 0
            && (is_at_rest(edm) && fifo_level(edm) == 0)
            && sdhost.read(SDVDD) != 0
            && sdhost.read(SDHSTS) & HSTS_UNREAD == 0
    }

    /// Runs `work` on the card, free of the policy, and leaves the controller as the guest had it.
    ///
    /// Until this returns, no core may reach SDHOST or sample the card's pins, and no DMA channel
    /// may name the FIFO. `clock` counts microseconds.
    pub fn borrow<R: Registers, C: FnMut() -> u64, T>(
        &mut self,
        mut sdhost: R,
        clock: C,
        work: impl FnOnce(&mut Host<&mut R, C>, &Card) -> Result<T, Error>,
    ) -> Result<T, BorrowError> {
        if !self.has_card() {
            return Err(BorrowError::Card(Error::NoCard));
        }
        if !self.is_idle(&mut sdhost) {
            return Err(BorrowError::Busy);
        }
        let response = [0, 4, 8, 12].map(|word| self.read(&mut sdhost, SDRSP0 + word));
        self.mode = Mode::Returned(response);
        // The divider is read back because some drivers have the firmware set it, unseen by us.
        let [size, edm, divider, timeout] =
            [SDHBCT, SDEDM, SDCDIV, SDTOUT].map(|offset| sdhost.read(offset));

        let mut host = Host::new(&mut sdhost, clock);
        host.configure(self.has_four_bit_bus);
        let result = match host.is_ready(&self.card) {
            Ok(true) => {
                let result = work(&mut host, &self.card);
                // Sector 0 displaces what the FIFO and the card's buffer last held. If that fails
                // the card may still be sending, so reset it: the guest's driver will recover.
                if host.read(&self.card, 0, &mut [0; SECTOR_SIZE]).is_err() {
                    let _ = host.command(GO_IDLE_STATE | CMD_NO_RESPONSE, 0);
                    self.card.relative_address = 0;
                }
                result.map_err(BorrowError::Card)
            }
            Ok(false) => Err(BorrowError::Busy),
            Err(error) => Err(BorrowError::Card(error)),
        };

        drain(&mut sdhost);
        let thresholds = edm & EDM_THRESHOLDS | sdhost.read(SDEDM) & !EDM_THRESHOLDS;
        // The firmware rewrites the divider when the core clock changes. Its newer value stays.
        if sdhost.read(SDCDIV) == TRANSFER_DIVIDER {
            sdhost.write(SDCDIV, divider);
        }
        let settings = [
            (SDEDM, thresholds),
            (SDTOUT, timeout),
            (SDHBCT, size),
            (SDHBLC, self.block_count),
            (SDHSTS, HSTS_ALL),
            (SDHCFG, self.configuration),
        ];
        for (offset, value) in settings {
            sdhost.write(offset, value);
        }
        result
    }
}
