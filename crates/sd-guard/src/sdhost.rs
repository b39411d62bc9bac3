//! The guest's accesses to SDHOST.

use crate::policy::{Plan, SET_BLOCK_COUNT};
use crate::split_read::SplitRead;
use crate::{Policy, Refusal};
use ravelin_hal::{Registers, register_bitfields};
use ravelin_sd_card::{Card, protocol::*};

pub(crate) const CMD_INDEX: u32 = SdCmd::INDEX::SET.value;
pub(crate) const CMD_BUSY_WAIT: u32 = SdCmd::BUSY_WAIT::SET.value;
/// The response's length is not the guest's to choose: a command sent over the end of a response
/// could be heard as another.
const GUEST_CONTROLLED: u32 = CMD_INDEX | CMD_READ | CMD_WRITE | CMD_BUSY_WAIT;
/// A reserved index. No card answers it, so the controller itself reports a failed command.
const UNANSWERED: u32 = 39;

register_bitfields![u32,
    /// The argument of `SET_BUS_WIDTH`.
    BusWidth [LINES OFFSET(0) NUMBITS(2) [Four = 2]],
    /// The first word of the card's configuration register, as the FIFO gives it.
    Scr [
        // Extension registers, and so caching and queueing.
        EXTENSIONS OFFSET(26) NUMBITS(2) [],
    ],
];

/// What a DMA channel that names SDHOST's FIFO may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Port {
    /// It runs.
    Open,
    /// It must stay idle: its command failed, so the driver expects no completion.
    Closed,
    /// The CPU must supply its data, from [`SdHostGuard::pump`].
    Pumped,
}

/// What the guard is doing until the guest's next command.
#[derive(Debug)]
pub(crate) enum Mode {
    Direct,
    Failed,
    Split(SplitRead),
    /// The next word read is the first of the card's configuration register.
    Configuration,
    /// The controller has been borrowed since it received this response for the guest.
    Returned([u32; 4]),
}

/// Guards the card on an SDHOST controller.
#[derive(Debug)]
pub struct SdHostGuard {
    pub(crate) card: Card,
    pub(crate) policy: Policy,
    pub(crate) mode: Mode,
    /// Held back until its command, so that no core can change it after the check.
    argument: u32,
    /// The guest's last two commands that reached the card, latest first.
    pub(crate) history: [u32; 2],
    /// What the guest last wrote to `SDHCFG`, which QEMU does not read back.
    pub(crate) configuration: u32,
    /// What the guest last wrote to `SDHBLC`. On the chip, that register reads as a live counter.
    pub(crate) block_count: u32,
    /// The card's bus width. The controller's differs while a driver changes it or resets.
    pub(crate) has_four_bit_bus: bool,
}

impl SdHostGuard {
    /// Registers whose writes need not trap, unless [`Self::is_watching`].
    pub const HARMLESS: [u32; 3] = [SDHSTS, SDHBCT, SDDATA];

    /// Guards `card`, as `ravelin-sd-card` left it. With [`Card::NONE`], no card can be written.
    pub const fn new(card: Card, mut policy: Policy) -> Self {
        if policy.hidden.start == 0 {
            policy.hidden.start = 1;
        }
        if policy.hidden.start >= policy.hidden.end {
            policy.hidden = 0..0;
        }
        if policy.protected < policy.hidden.end {
            policy.protected = policy.hidden.end;
        }
        Self {
            card,
            policy,
            mode: Mode::Direct,
            argument: 0,
            history: [SEND_STATUS; 2],
            configuration: HCFG_BASE | HCFG_FOUR_BITS,
            block_count: 0,
            has_four_bit_bus: true,
        }
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Whether there was a card at boot.
    pub fn has_card(&self) -> bool {
        self.card.sectors != 0
    }

    /// The argument of the guest's next or latest command.
    pub fn argument(&self) -> u32 {
        self.argument
    }

    /// Whether it is neither watching nor diverting DMA, as is usual. Commands change it.
    #[inline]
    pub fn is_plain(&self) -> bool {
        matches!(self.mode, Mode::Direct)
    }

    /// Whether every access, reads included, must come to the guard. Commands change it.
    #[inline]
    pub fn is_watching(&self) -> bool {
        !matches!(self.mode, Mode::Direct | Mode::Failed)
    }

    /// What DMA may do with the FIFO. Commands change it.
    #[inline]
    pub fn port(&self) -> Port {
        match self.mode {
            Mode::Failed => Port::Closed,
            Mode::Split(_) => Port::Pumped,
            _ => Port::Open,
        }
    }

    /// Takes the guest's write to the register at `offset`. A refused command times out.
    #[inline]
    pub fn write(
        &mut self,
        mut sdhost: impl Registers,
        offset: u32,
        mut value: u32,
    ) -> Result<(), Refusal> {
        match (offset, &mut self.mode) {
            (SDARG, _) => {
                self.argument = value;
                return Ok(());
            }
            (SDCMD, _) => return self.command(sdhost, value),
            (SDHCFG, _) => self.configuration = value,
            // Its other bits drive the pins directly.
            (SDEDM, _) => {
                let allowed = EDM_THRESHOLDS | EDM_FORCE_DATA_MODE;
                value = value & allowed | sdhost.read(SDEDM) & !allowed;
            }
            // The count is for the guest's next command, and reaches the controller with it.
            (SDHBLC, Mode::Split(_)) => {
                self.block_count = value;
                return Ok(());
            }
            (SDHBLC, _) => self.block_count = value,
            // The guest is about to clear the only sign that the sector in flight will not come.
            (SDHSTS, Mode::Split(read)) if sdhost.read(SDHSTS) & HSTS_ERRORS != 0 => read.abandon(),
            (SDVDD, Mode::Split(read)) => read.abandon(),
            (SDVDD | SDHSTS | SDHBCT | SDDATA | SDCDIV | SDTOUT, _) => {}
            _ => return Err(Refusal::Register),
        }
        sdhost.write(offset, value);
        Ok(())
    }

    /// Answers the guest's read of the register at `offset`.
    pub fn read(&mut self, mut sdhost: impl Registers, offset: u32) -> u32 {
        match (offset, &mut self.mode) {
            (SDDATA, Mode::Split(read)) => read.word_for_cpu(&mut sdhost).unwrap_or(0),
            (SDDATA, Mode::Configuration) => {
                self.mode = Mode::Direct;
                Scr::EXTENSIONS::CLEAR.modify(sdhost.read(SDDATA))
            }
            (SDRSP0..SDHSTS, Mode::Returned(response)) => response[(offset - SDRSP0) as usize / 4],
            _ => sdhost.read(offset),
        }
    }

    /// The next word for a DMA channel while the port is pumped. `None` if the read has ended.
    pub fn pump(&mut self, mut sdhost: impl Registers) -> Option<u32> {
        match &mut self.mode {
            Mode::Split(read) => read.word_for_dma(&mut sdhost),
            _ => None,
        }
    }

    /// A short cut for a write to `SDCMD`: sends the commands of an ordinary request, which leave
    /// the guard plain. If it returns false it has done nothing, and [`Self::write`] must decide.
    #[inline(always)]
    pub fn try_routine_command(&mut self, mut sdhost: impl Registers, word: u32) -> bool {
        let is_routine = match !word & CMD_START | word & CMD_INDEX {
            STOP_TRANSMISSION | SEND_STATUS | SET_BLOCK_COUNT => true,
            READ_SINGLE_BLOCK | READ_MULTIPLE_BLOCK | WRITE_BLOCK | WRITE_MULTIPLE_BLOCK => {
                let sector = self.argument / self.card.address_step();
                (self.policy.protected..self.card.sectors).contains(&sector)
            }
            _ => false,
        };
        let goes = is_routine && self.is_plain() && sdhost.read(SDCMD) & CMD_START == 0;
        if goes {
            send(&mut sdhost, word & GUEST_CONTROLLED, self.argument);
            self.history = [word & GUEST_CONTROLLED, self.history[0]];
        }
        goes
    }

    fn command(&mut self, mut sdhost: impl Registers, word: u32) -> Result<(), Refusal> {
        if sdhost.read(SDCMD) & CMD_START != 0 {
            return Err(Refusal::Overlap);
        }
        let mut command = word & GUEST_CONTROLLED;
        if word & CMD_START == 0 {
            sdhost.write(SDCMD, command);
            return Ok(());
        }
        let mut argument = self.argument;
        if !self.is_plain() {
            (command, argument) = self.leave_mode(&mut sdhost, command);
        }
        let index = command & CMD_INDEX;
        match self.policy.plan(&self.card, index, argument) {
            Ok(Plan::Send(response)) => send(&mut sdhost, command | response, argument),
            Ok(Plan::Configuration) => {
                self.mode = Mode::Configuration;
                send(&mut sdhost, command, argument);
            }
            Ok(Plan::Split(sector)) => {
                let multiple = index == READ_MULTIPLE_BLOCK;
                let read = SplitRead::start(&mut sdhost, self, sector, multiple);
                self.mode = Mode::Split(read);
            }
            failed => {
                self.mode = Mode::Failed;
                send(&mut sdhost, UNANSWERED, 0);
                return failed.map(|_| ());
            }
        }
        match index {
            GO_IDLE_STATE => (self.card.relative_address, self.has_four_bit_bus) = (0, false),
            SET_BUS_WIDTH if self.history[0] & CMD_INDEX == APP_CMD => {
                self.has_four_bit_bus = BusWidth::LINES::Four.matches_all(argument);
            }
            SELECT_CARD => {
                self.card.relative_address = argument & Addressed::RELATIVE_ADDRESS::SET.mask()
            }
            _ => {}
        }
        self.history = [command, self.history[0]];
        Ok(())
    }

    /// Clears up after the previous command, and returns the command and argument to go on with.
    #[cold]
    fn leave_mode(&mut self, sdhost: &mut impl Registers, command: u32) -> (u32, u32) {
        match core::mem::replace(&mut self.mode, Mode::Direct) {
            // A driver may have sent its data regardless.
            Mode::Failed => drain(sdhost),
            Mode::Split(mut read) => {
                read.finish(sdhost);
                sdhost.write(SDHBLC, self.block_count);
                // The card has no transfer to stop, so ask it for an answer of the same form.
                if command & CMD_INDEX == STOP_TRANSMISSION {
                    let flags = command & CMD_BUSY_WAIT;
                    return (SEND_STATUS | flags, self.card.relative_address);
                }
            }
            _ => {}
        }
        (command, self.argument)
    }
}

#[inline]
pub(crate) fn send(sdhost: &mut impl Registers, command: u32, argument: u32) {
    sdhost.write(SDARG, argument);
    sdhost.write(SDCMD, command | CMD_START);
}

pub(crate) fn drain(sdhost: &mut impl Registers) {
    for _ in 0..fifo_level(sdhost.read(SDEDM)) {
        sdhost.read(SDDATA);
    }
}
