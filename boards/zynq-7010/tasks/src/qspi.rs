//! A NOR flash behind the Zynq's QSPI controller, with the commands that every such flash has.

use crate::Registers;
use crate::vault::{BANK_SIZE, Flash, PAGE_SIZE, Status};

/// Polls that outlast the slowest erase.
const PATIENCE: usize = 8_000_000;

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
const READ_ID: u8 = 0x9f;
/// Erases 64 KiB, or 256 KiB where the sectors are that large.
const ERASE_SECTOR: u8 = 0xd8;
const BUSY: u8 = 1 << 0;

type Result<T> = core::result::Result<T, Status>;

/// The flash.
pub struct Qspi {
    registers: Registers,
    /// Known once the flash has answered.
    sector_size: Option<u32>,
}

impl Qspi {
    /// Takes over the controller.
    pub fn new(registers: Registers) -> Self {
        registers.write(ENABLE, 0);
        registers.write(LINEAR_CONFIG, 0);
        registers.write(CONFIG, SETTINGS | DESELECTED);
        registers.write(RECEIVE_THRESHOLD, 1);
        registers.write(ENABLE, 1);
        Self {
            registers,
            sector_size: None,
        }
    }

    /// Fails if there is no flash, which would otherwise read as a blank one.
    fn identify(&mut self) -> Result<u32> {
        if let Some(size) = self.sector_size {
            return Ok(size);
        }
        // The task may have been restarted in the middle of an erase.
        self.wait_until_idle()?;
        let mut words = [READ_ID, 0, 0, 0, 0, 0, 0, 0];
        self.selected(|| self.exchange_all(&mut words))?;
        let [_, id @ .., _, _] = words;
        self.sector_size = sector_size(id);
        self.sector_size.ok_or(Status::FlashFailed)
    }

    fn exchange(&self, register: usize, word: [u8; 4]) -> Result<[u8; 4]> {
        self.registers.write(register, u32::from_le_bytes(word));
        let arrived = (0..PATIENCE).any(|_| self.registers.read(STATUS) & HAS_RECEIVED != 0);
        let word = arrived.then(|| self.registers.read(RECEIVE).to_le_bytes());
        word.ok_or(Status::FlashFailed)
    }

    fn exchange_all(&self, data: &mut [u8]) -> Result<()> {
        for word in data.as_chunks_mut().0 {
            *word = self.exchange(TRANSMIT, *word)?;
        }
        Ok(())
    }

    fn selected<T>(&self, transfer: impl FnOnce() -> Result<T>) -> Result<T> {
        self.registers.write(CONFIG, SETTINGS | SELECTED);
        let result = transfer();
        self.registers.write(CONFIG, SETTINGS | DESELECTED);
        result
    }

    /// Sends a command with an address, then exchanges `data`, whose length is a multiple of 4.
    fn command(&self, command: u8, address: u32, data: &mut [u8]) -> Result<()> {
        let [_, high, middle, low] = address.to_be_bytes();
        self.selected(|| {
            self.exchange(TRANSMIT, [command, high, middle, low])?;
            self.exchange_all(data)
        })
    }

    fn change(&self, command: u8, address: u32, data: &mut [u8]) -> Result<()> {
        self.selected(|| self.exchange(TRANSMIT_ONE, [WRITE_ENABLE, 0, 0, 0]))?;
        self.command(command, address, data)?;
        self.wait_until_idle()
    }

    fn wait_until_idle(&self) -> Result<()> {
        for _ in 0..PATIENCE {
            let [_, status, ..] =
                self.selected(|| self.exchange(TRANSMIT, [READ_STATUS, 0, 0, 0]))?;
            if status & BUSY == 0 {
                return Ok(());
            }
        }
        Err(Status::FlashFailed)
    }
}

/// How much [`ERASE_SECTOR`] erases, given the flash's JEDEC identifier.
fn sector_size(id: [u8; 5]) -> Option<u32> {
    const SPANSION: u8 = 0x01;
    match id {
        [0x00 | 0xff, ..] => None,
        // The S25FL parts of 128, 256 and 512 Mbit give their sectors' size in the fifth byte.
        [SPANSION, 0x20, 0x18, _, 0] | [SPANSION, 0x02, 0x19 | 0x20, _, 0] => Some(256 << 10),
        _ => Some(64 << 10),
    }
}

impl Flash for Qspi {
    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<()> {
        self.identify()?;
        // The bus sends a byte for each that it receives, and the buffer may hold secrets.
        bytes.fill(0);
        self.command(READ, address, bytes)
    }

    fn program(&mut self, address: u32, bytes: &[u8; PAGE_SIZE]) -> Result<()> {
        self.change(PROGRAM, address, &mut bytes.clone())
    }

    fn erase(&mut self, bank: u32) -> Result<()> {
        let mut sectors = (bank..bank + BANK_SIZE).step_by(self.identify()? as usize);
        sectors.try_for_each(|address| self.change(ERASE_SECTOR, address, &mut []))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_sends_nothing_of_what_the_buffer_held() {
        let mut words = [0u32; 64];
        let registers = Registers(core::ptr::slice_from_raw_parts_mut(
            words.as_mut_ptr().cast(),
            256,
        ));
        registers.write(STATUS, HAS_RECEIVED);
        registers.write(RECEIVE, u32::from_le_bytes(*b"byte"));
        let mut flash = Qspi {
            registers,
            sector_size: Some(64 << 10),
        };
        let mut buffer = *b"1234";
        flash.read(0x100, &mut buffer).unwrap();
        assert_eq!((flash.registers.read(TRANSMIT), &buffer), (0, b"byte"));
    }

    #[test]
    fn sector_size_follows_the_identifier() {
        let (s25fl128s_256, s25fl128s_64) = ([1, 0x20, 0x18, 0x4d, 0], [1, 0x20, 0x18, 0x4d, 1]);
        let (n25q128, w25q128) = ([0x20, 0xba, 0x18, 0x10, 0], [0xef, 0x40, 0x18, 0, 0]);
        assert_eq!(sector_size(s25fl128s_256), Some(256 << 10));
        for id in [s25fl128s_64, n25q128, w25q128] {
            assert_eq!(sector_size(id), Some(64 << 10));
        }
        assert_eq!([[0; 5], [0xff; 5]].map(sector_size), [None; 2]);
    }
}
