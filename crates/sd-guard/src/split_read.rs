//! A read near hidden sectors, carried out one sector at a time.
//!
//! Only a single-block command bounds a read on the card's side. Sector 0 stands in for each hidden
//! one, so the guest gets real FIFO levels and interrupts while hidden data never leaves the card.
//! A guest that upsets the counting here only spoils its own read.

use crate::SdHostGuard;
use crate::sdhost::send;
use core::ops::Range;
use ravelin_hal::Registers;
use ravelin_sd_card::{SECTOR_SIZE, protocol::*};

const SECTOR_WORDS: u32 = SECTOR_SIZE as u32 / 4;
/// Bounds the time that a guest can make one read take: about a second on a board.
const POLLS: u32 = 1 << 23;

#[derive(Debug)]
pub(crate) struct SplitRead {
    hidden: Range<u32>,
    address_step: u32,
    /// The sector in flight, or the next one if `words` is 0.
    sector: u32,
    /// The end of what the guest has asked for so far, and the most that it could.
    end: u32,
    limit: u32,
    /// What is left of the sector in flight.
    words: u32,
    polls: u32,
}

impl SplitRead {
    #[cold]
    pub(crate) fn start(
        sdhost: &mut impl Registers,
        guard: &SdHostGuard,
        sector: u32,
        multiple: bool,
    ) -> Self {
        let mut read = Self {
            hidden: guard.policy.hidden.clone(),
            address_step: guard.card.address_step(),
            sector,
            end: sector,
            limit: if multiple {
                guard.card.sectors
            } else {
                sector + 1
            },
            words: 0,
            polls: POLLS,
        };
        let count = sdhost.read(SDHBLC).max(1);
        read.extend(sdhost, count);
        read
    }

    /// The guest has set the block count.
    #[cold]
    pub(crate) fn extend(&mut self, sdhost: &mut impl Registers, count: u32) {
        self.end = self.sector.saturating_add(count).min(self.limit);
        self.polls = POLLS;
        if self.words == 0 {
            self.request(sdhost);
        }
    }

    pub(crate) fn next_word(&mut self, sdhost: &mut impl Registers) -> Option<u32> {
        let words = self.words.checked_sub(1)?;
        self.wait(sdhost, |sdhost| fifo_level(sdhost.read(SDEDM)) > 0)?;
        let word = sdhost.read(SDDATA);
        let hidden = self.hidden.contains(&self.sector);
        self.words = words;
        if words == 0 {
            self.sector += 1;
            // The checksum follows the data. Only then may the controller be given more to do.
            let ended = |edm| is_at_rest(edm) || edm & 0xF == READ_WAIT;
            self.wait(sdhost, |sdhost| ended(sdhost.read(SDEDM)))?;
            let edm = sdhost.read(SDEDM);
            if !is_at_rest(edm) {
                sdhost.write(SDEDM, edm | EDM_FORCE_DATA_MODE);
            }
            if sdhost.read(SDHSTS) & HSTS_ERRORS != 0 {
                return None;
            }
            self.request(sdhost);
        }
        Some(if hidden { 0 } else { word })
    }

    /// Discards the rest of the sector in flight.
    pub(crate) fn finish(&mut self, sdhost: &mut impl Registers) {
        self.end = 0;
        while self.next_word(sdhost).is_some() {}
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        self.words != 0
    }

    fn request(&mut self, sdhost: &mut impl Registers) {
        let is_free = |sdhost: &mut dyn Registers| sdhost.read(SDCMD) & CMD_START == 0;
        if self.sector < self.end && is_free(sdhost) {
            let hidden = self.hidden.contains(&self.sector);
            let source = if hidden { 0 } else { self.sector };
            sdhost.write(SDHBLC, 1);
            send(
                sdhost,
                READ_SINGLE_BLOCK | CMD_READ,
                source.saturating_mul(self.address_step),
            );
            self.words = SECTOR_WORDS;
            // Whatever the guest sends next must find the command register free.
            while !is_free(sdhost) && self.polls > 0 {
                self.polls -= 1;
            }
        }
    }

    /// Gives up on a bus error, which stays in the status register for the guest.
    fn wait<R: Registers>(&mut self, sdhost: &mut R, done: impl Fn(&mut R) -> bool) -> Option<()> {
        loop {
            self.polls = self.polls.checked_sub(1)?;
            if done(sdhost) {
                return Some(());
            }
            if sdhost.read(SDHSTS) & HSTS_ERRORS != 0 {
                return None;
            }
        }
    }
}

/// The data path's state between two blocks of a read.
const READ_WAIT: u32 = 4;
