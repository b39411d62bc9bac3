//! The register accesses that real drivers make for each request, in their order.
//!
//! Where a driver sleeps until an interrupt, this one polls for the interrupt's cause. A function
//! returns `None` where the driver would report an error or time out.

use ravelin_hal::Registers;
use ravelin_sd_card::protocol::*;

use super::machine::{Machine, PATIENCE};

const BUSY_WAIT: u32 = 1 << 11;
/// The same bit enables the interrupt in `SDHCFG` and reports it in `SDHSTS`.
const BUSY_INTERRUPT: u32 = 1 << 10;
const DATA_INTERRUPT: u32 = 1 << 4;
const SET_BLOCK_COUNT: u32 = 23;
const READ_WAIT: u32 = 4;
const WRITE_START: u32 = 10;
/// Linux's CPU takes these last words of a DMA read.
const DRAINED_WORDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Software {
    /// Linux's `bcm2835`.
    Linux,
    /// Raspberry Pi's `bcm2835-sdhost`, which has the firmware set the clock.
    RaspberryPi,
    /// U-Boot's, which does too. It uses no DMA, no interrupts and no `CMD23`.
    UBoot,
}

/// How a request is made, where the card or the driver's settings decide.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub uses_dma: bool,
    pub uses_cmd23: bool,
}

impl Form {
    const PLAIN: Self = Self {
        uses_dma: false,
        uses_cmd23: false,
    };
}

pub struct Driver {
    pub machine: Machine,
    software: Software,
    configuration: u32,
    /// What `SDCDIV` should hold.
    pub divider: u32,
    card_address: u32,
}

impl Driver {
    pub fn probe(machine: Machine, software: Software) -> Self {
        let mut driver = Self {
            machine,
            software,
            configuration: BUSY_INTERRUPT | HCFG_BASE | HCFG_FOUR_BITS,
            divider: 0,
            card_address: 0,
        };
        driver.reset();
        driver.initialise().expect("a card");
        driver
    }

    fn reset(&mut self) {
        let settings = [
            (SDVDD, 0),
            (SDCMD, 0),
            (SDARG, 0),
            (SDTOUT, 0xF0_0000),
            (SDCDIV, 0),
            (SDHSTS, 0x7F8),
            (SDHCFG, 0),
            (SDHBCT, 0),
            (SDHBLC, 0),
            (SDVDD, 1),
            (SDHCFG, self.configuration),
            (SDCDIV, 0x7FF),
        ];
        for (offset, value) in settings {
            self.machine.write(offset, value);
        }
    }

    pub fn set_clock(&mut self, divider: u32) {
        self.divider = divider;
        match self.software {
            Software::Linux => self.machine.write(SDCDIV, divider),
            _ => self.machine.rig.controller.write(SDCDIV, divider),
        }
        self.machine.write(SDTOUT, 125_000_000 / (divider + 2));
    }

    fn configure(&mut self, bits: u32, are_set: bool) {
        self.configuration = self.configuration & !bits | if are_set { bits } else { 0 };
        self.machine.write(SDHCFG, self.configuration);
    }

    fn initialise(&mut self) -> Option<()> {
        self.configure(HCFG_FOUR_BITS, false);
        self.set_clock(623);
        self.command(GO_IDLE_STATE | CMD_NO_RESPONSE, 0)?;
        let offer = self.command(SEND_IF_COND, 0x1AA).map_or(0, |_| 1 << 30);
        (0..PATIENCE).find(|_| {
            self.command(APP_CMD, 0);
            let conditions = self.command(SD_SEND_OP_COND, offer | 0x30_0000);
            conditions.is_some_and(|it| it >> 31 == 1)
        })?;
        self.command(ALL_SEND_CID | CMD_LONG_RESPONSE, 0)?;
        self.card_address = self.command(SEND_RELATIVE_ADDR, 0)? & !0xFFFF;
        self.command(SEND_CSD | CMD_LONG_RESPONSE, self.card_address)?;
        self.command(SELECT_CARD, self.card_address)?;
        self.read_register(51, &mut [0; 2])?;
        self.read_register(SEND_STATUS, &mut [0; 16])?;
        self.set_clock(3);
        self.command(APP_CMD, self.card_address)?;
        self.command(SET_BUS_WIDTH, 2)?;
        self.configure(HCFG_FOUR_BITS, true);
        Some(())
    }

    fn poll(&mut self, offset: u32, is_done: impl Fn(u32) -> bool) -> Option<u32> {
        let mut values = (0..PATIENCE).map(|_| self.machine.read(offset));
        values.find(|&value| is_done(value))
    }

    /// `blocks` is the size and the count, for a command with data.
    fn send(&mut self, command: u32, argument: u32, blocks: Option<[u32; 2]>) -> Option<()> {
        self.poll(SDCMD, |word| word & CMD_START == 0)?;
        let status = self.machine.read(SDHSTS);
        if status & HSTS_ERRORS != 0 {
            self.machine.write(SDHSTS, status);
        }
        if let Some([size, count]) = blocks {
            if self.software != Software::UBoot {
                self.configure(DATA_INTERRUPT, true);
            }
            self.machine.write(SDHBCT, size);
            self.machine.write(SDHBLC, count);
        }
        self.machine.write(SDARG, argument);
        self.machine.write(SDCMD, command | CMD_START);
        Some(())
    }

    fn response(&mut self) -> Option<u32> {
        if self.poll(SDCMD, |word| word & CMD_START == 0)? & CMD_FAILED != 0 {
            self.machine.write(SDHSTS, HSTS_ERRORS);
            return None;
        }
        Some(self.machine.read(SDRSP0))
    }

    /// Every driver gives up on a request that finds the data path busy.
    fn expect_rest(&mut self) -> Option<()> {
        is_at_rest(self.machine.read(SDEDM)).then_some(())
    }

    fn command(&mut self, command: u32, argument: u32) -> Option<u32> {
        if command & 0x3F != STOP_TRANSMISSION {
            self.expect_rest()?;
        }
        self.send(command, argument, None)?;
        if command & BUSY_WAIT != 0 {
            self.poll(SDHSTS, |status| status & BUSY_INTERRUPT != 0)?;
            self.machine.write(SDHSTS, BUSY_INTERRUPT);
        }
        self.response()
    }

    /// Asks for the card's status until it is ready for a transfer.
    pub fn wait_for_card(&mut self) -> Option<()> {
        for _ in 0..PATIENCE {
            if is_transfer_state(self.command(SEND_STATUS, self.card_address)?) {
                return Some(());
            }
        }
        None
    }

    fn expect_no_errors(&mut self) -> Option<()> {
        (self.machine.read(SDHSTS) & HSTS_ERRORS == 0).then_some(())
    }

    fn move_by_cpu(&mut self, is_write: bool, words: &mut [u32]) -> Option<()> {
        for block in words.chunks_mut(128) {
            for burst in block.chunks_mut(8) {
                let length = burst.len() as u32;
                self.poll(SDEDM, |edm| match is_write {
                    true => 16 - fifo_level(edm) >= length,
                    false => fifo_level(edm) >= length,
                })?;
                for word in burst {
                    match is_write {
                        true => self.machine.write(SDDATA, *word),
                        false => *word = self.machine.read(SDDATA),
                    }
                }
            }
            self.expect_no_errors()?;
        }
        Some(())
    }

    /// The channel starts before the driver has looked at the command's response.
    fn move_by_dma(&mut self, is_write: bool, words: &mut [u32]) -> Option<()> {
        let drained = if is_write { 0 } else { DRAINED_WORDS };
        let (most, last) = words.split_at_mut(words.len() - drained);
        let finished = self.machine.dma(is_write, most);
        self.response().and(finished)?;
        for word in last {
            if fifo_level(self.machine.read(SDEDM)) != 0 {
                *word = self.machine.read(SDDATA);
            }
        }
        Some(())
    }

    fn data_command(
        &mut self,
        command: u32,
        argument: u32,
        words: &mut [u32],
        form: Form,
    ) -> Option<()> {
        let is_write = command & CMD_WRITE != 0;
        let is_linux = self.software != Software::UBoot;
        let size = words.len().min(128) as u32 * 4;
        let count = words.len() as u32 * 4 / size;
        let is_counted = is_linux && form.uses_cmd23 && count > 1;
        self.expect_rest()?;
        if is_counted {
            self.command(SET_BLOCK_COUNT, count)?;
        }
        self.send(command, argument, Some([size, count]))?;
        if is_linux && form.uses_dma && count > 1 {
            self.move_by_dma(is_write, words)?;
        } else {
            self.response()?;
            self.move_by_cpu(is_write, words)?;
        }
        let between_blocks = if is_write { WRITE_START } else { READ_WAIT };
        let has_ended = |edm| is_at_rest(edm) || edm & 0xF == between_blocks;
        if is_write {
            self.poll(SDEDM, has_ended)?;
        }
        self.expect_no_errors()?;
        if is_linux {
            self.configure(DATA_INTERRUPT, false);
        }
        let needs_stop = count > 1 && !is_counted;
        if !needs_stop || !is_linux {
            let edm = self.poll(SDEDM, has_ended)?;
            if !is_at_rest(edm) {
                self.machine.write(SDEDM, edm | EDM_FORCE_DATA_MODE);
            }
        }
        if needs_stop {
            let flags = if is_write || !is_linux { BUSY_WAIT } else { 0 };
            self.command(STOP_TRANSMISSION | flags, 0)?;
        }
        Some(())
    }

    /// Reads one of the card's registers, as a block shorter than a sector.
    pub fn read_register(&mut self, index: u32, words: &mut [u32]) -> Option<()> {
        self.command(APP_CMD, self.card_address)?;
        self.data_command(index | CMD_READ, 0, words, Form::PLAIN)
    }

    pub fn read(&mut self, sector: u32, count: u32, form: Form) -> Option<Vec<u32>> {
        if self.software == Software::UBoot {
            self.command(SET_BLOCKLEN, 512)?;
        }
        let command = (READ_SINGLE_BLOCK + u32::from(count > 1)) | CMD_READ;
        let mut words = vec![0xDEAD; 128 * count as usize];
        self.data_command(command, self.machine.rig.address(sector), &mut words, form)?;
        Some(words)
    }

    pub fn write(&mut self, sector: u32, words: &mut [u32], form: Form) -> Option<()> {
        let command = (WRITE_BLOCK + u32::from(words.len() > 128)) | CMD_WRITE;
        self.data_command(command, self.machine.rig.address(sector), words, form)?;
        self.wait_for_card()
    }

    /// What follows a failed transfer: a stop and a reset in either order, and a fresh start.
    pub fn recover(&mut self, stops_first: bool) {
        if stops_first {
            self.command(STOP_TRANSMISSION, 0);
            self.command(SEND_STATUS, self.card_address);
        }
        self.reset();
        if !stops_first {
            self.command(STOP_TRANSMISSION, 0);
        }
        self.initialise().expect("the card starts again");
    }
}
