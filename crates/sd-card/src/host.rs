//! The controller: commands, card initialisation and sector transfers.

use crate::{Card, Error, SECTOR_SIZE, protocol::*};
use ravelin_hal::{Register, Registers, register_bitfields};

/// Twice what the specification allows a card for its slowest step, powering up.
const WAIT_MICROSECONDS: u64 = 2_000_000;
/// The controller divides its clock by this plus 2: 400 kHz from 400 MHz.
const IDENTIFICATION_DIVIDER: u32 = 998;
/// What [`Host::configure`] writes to `SDCDIV`: 25 MHz from a core clock of 400 MHz.
pub const TRANSFER_DIVIDER: u32 = 14;
const TIMEOUT_CLOCKS: u32 = 0xF0_0000;
/// The FIFO misbehaves with thresholds above four words.
const SAFE_THRESHOLDS: u32 =
    SdEdm::READ_THRESHOLD.val(4).value | SdEdm::WRITE_THRESHOLD.val(4).value;
/// Half the FIFO.
const BURST_WORDS: usize = 8;
/// Fits the block counter's documented nine bits.
const BYTES_PER_COMMAND: usize = 256 * SECTOR_SIZE;

register_bitfields![u32,
    /// The operating conditions register (SD Physical Layer, section 5.1).
    Ocr [
        VOLTAGES OFFSET(15) NUMBITS(9) [],
        HIGH_CAPACITY OFFSET(30) NUMBITS(1) [],
        POWERED_UP OFFSET(31) NUMBITS(1) [],
    ],
    /// GPFSEL4. A card's pin takes three bits, and function 4 (ALT0) gives it to SDHOST.
    Functions4 [PINS_48_TO_49 OFFSET(24) NUMBITS(6) [SdHost = 0o44]],
    /// GPFSEL5.
    Functions5 [PINS_50_TO_53 OFFSET(0) NUMBITS(12) [SdHost = 0o4444]],
];

const FUNCTIONS_4: Register<Functions4::Register> = Register::at(0x10);
const FUNCTIONS_5: Register<Functions5::Register> = Register::at(0x14);

const VOLTAGE_AND_PATTERN: u32 = 0x1AA;
/// Not the two bits that speak of the previous command, which may have been someone else's.
const STATUS_ERRORS: u32 = 0xE638_0000;

/// Gives the card's pins, GPIO 48 to 53, to SDHOST. `gpio` is the GPIO controller.
pub fn route_pins(mut gpio: impl Registers) {
    FUNCTIONS_4.modify(&mut gpio, Functions4::PINS_48_TO_49::SdHost);
    FUNCTIONS_5.modify(&mut gpio, Functions5::PINS_50_TO_53::SdHost);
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
            Ok(_) => Ocr::VOLTAGES::SET + Ocr::HIGH_CAPACITY::SET,
            Err(_) => Ocr::VOLTAGES::SET,
        };
        let conditions = self.wait(|host| {
            host.command(APP_CMD, 0).map_err(|_| Error::NoCard)?;
            let conditions = host.command(SD_SEND_OP_COND, offer.value)?;
            Ok(Ocr::POWERED_UP.is_set(conditions).then_some(conditions))
        })?;
        self.command(ALL_SEND_CID | CMD_LONG_RESPONSE, 0)?;
        let address =
            self.command(SEND_RELATIVE_ADDR, 0)? & Addressed::RELATIVE_ADDRESS::SET.mask();
        self.command(SEND_CSD | CMD_LONG_RESPONSE, address)?;
        let words = (0..4).map(|n| u128::from(self.registers.read(SDRSP0 + 4 * n)) << (32 * n));
        let card = Card::new(words.sum(), Ocr::HIGH_CAPACITY.is_set(conditions), address);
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
            let is_waiting = |edm| {
                SdEdm::STATE::ReadWait.matches_all(edm) || SdEdm::STATE::WriteStart.matches_all(edm)
            };
            self.wait_for_data(|edm| fifo_level(edm) == 0 && (is_at_rest(edm) || is_waiting(edm)))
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
        let status = CardStatus::OUT_OF_RANGE::CLEAR.modify(stopped.unwrap_or(Ok(0))?);
        checked(status).and(moved.and(ready))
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
