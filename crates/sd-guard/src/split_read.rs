//! A read near hidden sectors, carried out one sector at a time.
//!
//! Only a single-block command bounds a read on the card's side. Sector 0 stands in for each hidden
//! one, so the guest gets real FIFO levels and interrupts while hidden data never leaves the card.
//! A guest that upsets the counting here only spoils its own read.

use crate::SdHostGuard;
use crate::sdhost::{drain, send};
use core::ops::Range;
use ravelin_hal::Registers;
use ravelin_sd_card::{SECTOR_SIZE, protocol::*};

const SECTOR_WORDS: u32 = SECTOR_SIZE as u32 / 4;
/// Bounds the time that a guest can make one exit take: about a second on a board.
const POLLS: u32 = 1 << 23;
/// The chip asks for DMA only when the FIFO holds this many words. Linux relies on it: its CPU takes
/// the last three words of a read without waiting for them.
const DMA_THRESHOLD: u32 = 4;

#[derive(Debug)]
pub(crate) struct SplitRead {
    hidden: Range<u32>,
    address_step: u32,
    /// The sector in flight, or the next one if `words` is 0.
    sector: u32,
    /// The sector after the last one that the guest asked for.
    end: u32,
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
        let count = if multiple { guard.block_count } else { 1 };
        let mut read = Self {
            hidden: guard.policy.hidden.clone(),
            address_step: guard.card.address_step(),
            sector,
            end: sector.saturating_add(count.max(1)).min(guard.card.sectors),
            words: 0,
            polls: POLLS,
        };
        read.request(sdhost);
        read
    }

    /// Each of the CPU's reads is an exit of its own, so each has the whole allowance of polls.
    pub(crate) fn word_for_cpu(&mut self, sdhost: &mut impl Registers) -> Option<u32> {
        self.polls = POLLS;
        self.next_word(sdhost, 1)
    }

    /// A DMA chain is served in one exit, so its words share one allowance.
    pub(crate) fn word_for_dma(&mut self, sdhost: &mut impl Registers) -> Option<u32> {
        self.next_word(sdhost, DMA_THRESHOLD)
    }

    /// Takes a word once the FIFO holds `level` of them, or all that is left of the sector.
    fn next_word(&mut self, sdhost: &mut impl Registers, level: u32) -> Option<u32> {
        let words = self.words.checked_sub(1)?;
        let level = level.min(self.words);
        self.wait(sdhost, |sdhost| fifo_level(sdhost.read(SDEDM)) >= level)?;
        let word = sdhost.read(SDDATA);
        let hidden = self.hidden.contains(&self.sector);
        self.words = words;
        if words == 0 {
            self.sector += 1;
            // The checksum follows the data. Only then may the controller be given more to do.
            let ended = |edm| is_at_rest(edm) || SdEdm::STATE::ReadWait.matches_all(edm);
            self.wait(sdhost, |sdhost| ended(sdhost.read(SDEDM)))?;
            bring_to_rest(sdhost);
            if sdhost.read(SDHSTS) & HSTS_ERRORS != 0 {
                self.abandon();
                return None;
            }
            self.request(sdhost);
        }
        Some(if hidden { 0 } else { word })
    }

    /// Discards the rest of the sector in flight, and whatever a failed one left behind.
    pub(crate) fn finish(&mut self, sdhost: &mut impl Registers) {
        (self.end, self.polls) = (0, POLLS);
        while self.next_word(sdhost, 1).is_some() {}
        bring_to_rest(sdhost);
        drain(sdhost);
    }

    /// Expects no more data, after an error or a reset of the controller.
    pub(crate) fn abandon(&mut self) {
        (self.end, self.words) = (0, 0);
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

    /// Abandons the read when the polls run out, or on a bus error, which stays in the status
    /// register for the guest.
    fn wait<R: Registers>(&mut self, sdhost: &mut R, done: impl Fn(&mut R) -> bool) -> Option<()> {
        while self.polls > 0 {
            self.polls -= 1;
            if done(sdhost) {
                return Some(());
            }
            if sdhost.read(SDHSTS) & HSTS_ERRORS != 0 {
                break;
            }
        }
        self.abandon();
        None
    }
}

fn bring_to_rest(sdhost: &mut impl Registers) {
    let edm = sdhost.read(SDEDM);
    if !is_at_rest(edm) {
        sdhost.write(SDEDM, edm | EDM_FORCE_DATA_MODE);
    }
}
