//! The controller: commands, card initialisation and sector transfers.

use crate::{Card, Error, SECTOR_SIZE, protocol::*};
use ravelin_hal::Registers;

/// Twice what the specification allows a card for its slowest step, powering up.
const WAIT_MICROSECONDS: u64 = 2_000_000;
/// The controller divides its clock by this plus 2: 400 kHz from 400 MHz.
const IDENTIFICATION_DIVIDER: u32 = 998;
/// What [`Host::configure`] writes to `SDCDIV`: 25 MHz from a core clock of 400 MHz.
pub const TRANSFER_DIVIDER: u32 = 14;
const TIMEOUT_CLOCKS: u32 = 0xF0_0000;
/// The FIFO misbehaves with thresholds above four words.
const SAFE_THRESHOLDS: u32 = 4 << 14 | 4 << 9;
/// Half the FIFO.
const BURST_WORDS: usize = 8;
/// Fits the block counter's documented nine bits.
const BYTES_PER_COMMAND: usize = 256 * SECTOR_SIZE;

const VOLTAGE_AND_PATTERN: u32 = 0x1AA;
const OCR_VOLTAGES: u32 = 0x00FF_8000;
const OCR_HIGH_CAPACITY: u32 = 1 << 30;
const OCR_POWERED_UP: u32 = 1 << 31;
/// Not the two bits that speak of the previous command, which may have been someone else's.
const STATUS_ERRORS: u32 = 0xE638_0000;

/// Gives the card's pins, GPIO 48 to 53, to SDHOST. `gpio` is the GPIO controller.
pub fn route_pins(mut gpio: impl Registers) {
    for (select, mask) in [(0x10, 0o77 << 24), (0x14, 0o7777)] {
        let others = gpio.read(select) & !mask;
        gpio.write(select, others | 0o44_4444_4444 & mask);
    }
}

/// An SDHOST controller, and a clock that counts microseconds.
pub struct Host<R, C> {
    registers: R,
    clock: C,
}

impl<R: Registers, C: FnMut() -> u64> Host<R, C> {
    /// Touches no hardware, so it can take over a card that is already initialised.
    pub fn new(registers: R, clock: C) -> Self {
        Self { registers, clock }
    }

    /// Resets the controller and the card, and leaves the card selected on a 4-bit bus.
    pub fn initialise(&mut self) -> Result<Card, Error> {
        for power in [0, 1] {
            self.registers.write(SDCMD, 0);
            self.registers.write(SDHBLC, 0);
            self.configure(false);
            self.registers.write(SDCDIV, IDENTIFICATION_DIVIDER);
            self.registers.write(SDVDD, power);
            let settled = (self.clock)() + 10_000;
            while (self.clock)() < settled {}
        }
        self.command(GO_IDLE_STATE | CMD_NO_RESPONSE, 0)?;
        // A version 1 card does not answer, and must not be offered high capacity.
        let offer = match self.command(SEND_IF_COND, VOLTAGE_AND_PATTERN) {
            Ok(_) => OCR_VOLTAGES | OCR_HIGH_CAPACITY,
            Err(_) => OCR_VOLTAGES,
        };
        let conditions = self.wait(|host| {
            host.command(APP_CMD, 0).map_err(|_| Error::NoCard)?;
            let conditions = host.command(SD_SEND_OP_COND, offer)?;
            Ok((conditions & OCR_POWERED_UP != 0).then_some(conditions))
        })?;
        self.command(ALL_SEND_CID | CMD_LONG_RESPONSE, 0)?;
        let address = self.command(SEND_RELATIVE_ADDR, 0)? & !0xFFFF;
        self.command(SEND_CSD | CMD_LONG_RESPONSE, address)?;
        let words = (0..4).map(|n| u128::from(self.registers.read(SDRSP0 + 4 * n)) << (32 * n));
        let card = Card::new(words.sum(), conditions & OCR_HIGH_CAPACITY != 0, address);
        self.command(SELECT_CARD, address)?;
        self.command(APP_CMD, address)?;
        self.command(SET_BUS_WIDTH, 2)?;
        self.command(SET_BLOCKLEN, SECTOR_SIZE as u32)?;
        self.configure(true);
        Ok(card)
    }

    /// Sets the controller's clock, limits and bus width for transfers, with interrupts off.
    pub fn configure(&mut self, four_bits: bool) {
        let width = if four_bits { HCFG_FOUR_BITS } else { 0 };
        let others = self.registers.read(SDEDM) & !EDM_THRESHOLDS;
        self.registers.write(SDEDM, others | SAFE_THRESHOLDS);
        self.registers.write(SDHCFG, HCFG_BASE | width);
        self.registers.write(SDCDIV, TRANSFER_DIVIDER);
        self.registers.write(SDTOUT, TIMEOUT_CLOCKS);
    }

    /// Sends a command, an index with `CMD_` flags, and returns its response's lowest word.
    pub fn command(&mut self, command: u32, argument: u32) -> Result<u32, Error> {
        self.registers.write(SDHSTS, HSTS_ALL);
        self.registers.write(SDARG, argument);
        self.registers.write(SDCMD, command | CMD_START);
        let done = |word: &u32| word & CMD_START == 0;
        let word = self.wait(|host| Ok(Some(host.registers.read(SDCMD)).filter(done)))?;
        // The response with the operating conditions has no checksum.
        let excused = u32::from(command == SD_SEND_OP_COND) * HSTS_CRC7;
        if word & CMD_FAILED != 0 && self.registers.read(SDHSTS) & HSTS_ERRORS & !excused != 0 {
            return Err(Error::Failed);
        }
        Ok(self.registers.read(SDRSP0))
    }

    /// Whether the card is selected and waits for a transfer.
    pub fn is_ready(&mut self, card: &Card) -> Result<bool, Error> {
        checked(self.command(SEND_STATUS, card.relative_address)?).map(is_transfer_state)
    }

    /// Reads whole sectors, from `sector` on.
    pub fn read(&mut self, card: &Card, sector: u32, into: &mut [u8]) -> Result<(), Error> {
        let addresses = addresses(card, sector, into.len())?;
        for (part, address) in into.chunks_mut(BYTES_PER_COMMAND).zip(addresses) {
            let mut words = part.as_chunks_mut().0.iter_mut();
            let (length, command) = (words.len() * 4, READ_SINGLE_BLOCK | CMD_READ);
            self.transfer(card, command, address, length, |registers| {
                for word in words.by_ref().take(BURST_WORDS) {
                    *word = registers.read(SDDATA).to_le_bytes();
                }
            })?;
        }
        Ok(())
    }

    /// Writes whole sectors, from `sector` on, and returns once the card has stored them.
    pub fn write(&mut self, card: &Card, sector: u32, from: &[u8]) -> Result<(), Error> {
        let addresses = addresses(card, sector, from.len())?;
        for (part, address) in from.chunks(BYTES_PER_COMMAND).zip(addresses) {
            let mut words = part.as_chunks().0.iter();
            let (length, command) = (part.len(), WRITE_BLOCK | CMD_WRITE);
            self.transfer(card, command, address, length, |registers| {
                for word in words.by_ref().take(BURST_WORDS) {
                    registers.write(SDDATA, u32::from_le_bytes(*word));
                }
            })?;
        }
        Ok(())
    }

    /// Runs one data command, and ends it even if it fails. `single` is its one-sector form.
    fn transfer(
        &mut self,
        card: &Card,
        single: u32,
        address: u32,
        length: usize,
        mut move_burst: impl FnMut(&mut R),
    ) -> Result<(), Error> {
        let multiple = length > SECTOR_SIZE;
        self.registers.write(SDHBCT, SECTOR_SIZE as u32);
        self.registers.write(SDHBLC, (length / SECTOR_SIZE) as u32);
        // Each multiple-block command is numbered one above its single-block form.
        let response = self.command(single + u32::from(multiple), address);
        let moved = response.and_then(checked).and_then(|_| {
            for _ in 0..length / (4 * BURST_WORDS) {
                self.wait_for_data(|edm| match single & CMD_WRITE {
                    0 => fifo_level(edm) >= BURST_WORDS as u32,
                    _ => fifo_level(edm) <= BURST_WORDS as u32,
                })?;
                move_burst(&mut self.registers);
            }
            // After the last block the controller may wait for another, to read or to write.
            self.wait_for_data(|edm| fifo_level(edm) == 0 && matches!(edm & 0xF, 0 | 1 | 4 | 10))
        });
        let edm = self.registers.read(SDEDM);
        if !is_at_rest(edm) {
            self.registers.write(SDEDM, edm | EDM_FORCE_DATA_MODE);
        }
        let stopped = (multiple || moved.is_err()).then(|| self.command(STOP_TRANSMISSION, 0));
        for _ in 0..fifo_level(self.registers.read(SDEDM)) {
            self.registers.read(SDDATA);
        }
        let ready = self.wait(|host| Ok(host.is_ready(card)?.then_some(())));
        // A card that reads or writes ahead of its last sector reports that it is out of range.
        checked(stopped.unwrap_or(Ok(0))? & !(1 << 31)).and(moved.and(ready))
    }

    fn wait_for_data(&mut self, ready: impl Fn(u32) -> bool) -> Result<(), Error> {
        self.wait(|host| {
            let ready = ready(host.registers.read(SDEDM));
            match host.registers.read(SDHSTS) & HSTS_ERRORS {
                0 => Ok(ready.then_some(())),
                _ => Err(Error::Failed),
            }
        })
    }

    fn wait<T>(
        &mut self,
        mut poll: impl FnMut(&mut Self) -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let mut deadline = None;
        loop {
            if let Some(value) = poll(self)? {
                return Ok(value);
            }
            let now = (self.clock)();
            if now > *deadline.get_or_insert(now + WAIT_MICROSECONDS) {
                return Err(Error::Timeout);
            }
        }
    }
}

fn checked(status: u32) -> Result<u32, Error> {
    let clean = status & STATUS_ERRORS == 0;
    clean.then_some(status).ok_or(Error::Failed)
}

/// The address of each command that a transfer of `length` bytes takes.
fn addresses(card: &Card, sector: u32, length: usize) -> Result<impl Iterator<Item = u32>, Error> {
    let end = u64::from(sector) + (length / SECTOR_SIZE) as u64;
    if !length.is_multiple_of(SECTOR_SIZE) || end > u64::from(card.sectors) {
        return Err(Error::OutOfRange);
    }
    let starts = (sector..end as u32).step_by(BYTES_PER_COMMAND / SECTOR_SIZE);
    Ok(starts.map(|start| start.saturating_mul(card.address_step())))
}
