//! The last mebibyte of a 16 MiB flash with 4 KiB sectors, through the QSPI controller.

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use ravelin_zynq_tasks::Registers;

pub const SECTOR: usize = 4096;
const START: u32 = 15 << 20;
const SIZE: usize = 1 << 20;
/// How much is programmed at once. It never crosses a page of the flash.
const CHUNK: usize = 128;
const SAMPLE: usize = 64;
/// Polls that outlast the slowest erase.
const PATIENCE: usize = 4_000_000;

const CONFIG: usize = 0x00;
const STATUS: usize = 0x04;
const ENABLE: usize = 0x14;
const TRANSMIT: usize = 0x1c;
const RECEIVE: usize = 0x20;
const RECEIVE_THRESHOLD: usize = 0x2c;
const LINEAR_CONFIG: usize = 0xa0;
const HAS_RECEIVED: u32 = 1 << 4;
/// Flash interface, HOLD driven, manual chip select, 32-bit FIFO, an eighth of the clock, master.
const SETTINGS: u32 = 1 << 31 | 1 << 19 | 1 << 14 | 0b11 << 6 | 0b010 << 3 | 1;
/// Deselects the chips that are not ours.
const SELECTED: u32 = 0b1110 << 10;
const DESELECTED: u32 = 0b1111 << 10;
/// Sends the low byte alone.
const TRANSMIT_ONE: usize = 0x80;

const PROGRAM: u8 = 0x02;
const READ: u8 = 0x03;
const READ_STATUS: u8 = 0x05;
const WRITE_ENABLE: u8 = 0x06;
const ERASE_SECTOR: u8 = 0x20;
const BUSY: u8 = 1 << 0;

type Result<T> = core::result::Result<T, NorFlashErrorKind>;

pub struct Flash(Registers);

impl Flash {
    pub fn new(registers: Registers) -> Self {
        registers.write(ENABLE, 0);
        registers.write(LINEAR_CONFIG, 0);
        registers.write(CONFIG, SETTINGS | DESELECTED);
        registers.write(RECEIVE_THRESHOLD, 1);
        registers.write(ENABLE, 1);
        Self(registers)
    }

    /// One of the pieces into which the store's first sectors divide.
    pub fn sample(&mut self, index: usize) -> Result<[u8; SAMPLE]> {
        let mut bytes = [0; SAMPLE];
        self.read((index * SAMPLE) as u32, &mut bytes)
            .map(|()| bytes)
    }

    fn exchange(&self, register: usize, word: [u8; 4]) -> Result<[u8; 4]> {
        self.0.write(register, u32::from_le_bytes(word));
        let arrived = (0..PATIENCE).any(|_| self.0.read(STATUS) & HAS_RECEIVED != 0);
        let word = arrived.then(|| self.0.read(RECEIVE).to_le_bytes());
        word.ok_or(NorFlashErrorKind::Other)
    }

    fn selected<T>(&self, transfer: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.write(CONFIG, SETTINGS | SELECTED);
        let result = transfer();
        self.0.write(CONFIG, SETTINGS | DESELECTED);
        result
    }

    /// Sends a command with an address, then exchanges `data`, whose length is a multiple of 4.
    fn command(&self, command: u8, offset: u32, data: &mut [u8]) -> Result<()> {
        let [_, high, middle, low] = (START + offset).to_be_bytes();
        self.selected(|| {
            self.exchange(TRANSMIT, [command, high, middle, low])?;
            for word in data.as_chunks_mut().0 {
                *word = self.exchange(TRANSMIT, *word)?;
            }
            Ok(())
        })
    }

    fn change(&self, command: u8, offset: u32, data: &mut [u8]) -> Result<()> {
        self.selected(|| self.exchange(TRANSMIT_ONE, [WRITE_ENABLE, 0, 0, 0]))?;
        self.command(command, offset, data)?;
        for _ in 0..PATIENCE {
            let [_, status, ..] =
                self.selected(|| self.exchange(TRANSMIT, [READ_STATUS, 0, 0, 0]))?;
            if status & BUSY == 0 {
                return Ok(());
            }
        }
        Err(NorFlashErrorKind::Other)
    }
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 4;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<()> {
        self.command(READ, offset, bytes)
    }

    fn capacity(&self) -> usize {
        SIZE
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = CHUNK;
    const ERASE_SIZE: usize = SECTOR;

    fn erase(&mut self, from: u32, to: u32) -> Result<()> {
        let mut sectors = (from..to).step_by(SECTOR);
        sectors.try_for_each(|offset| self.change(ERASE_SECTOR, offset, &mut []))
    }

    /// Reads each piece back: a flash without small sectors ignores the erase, and says nothing.
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<()> {
        for (offset, chunk) in (offset..).step_by(CHUNK).zip(bytes.as_chunks::<CHUNK>().0) {
            let mut copy = *chunk;
            self.change(PROGRAM, offset, &mut copy)?;
            self.read(offset, &mut copy)?;
            if copy != *chunk {
                return Err(NorFlashErrorKind::Other);
            }
        }
        Ok(())
    }
}
