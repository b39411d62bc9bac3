//! A NOR flash behind the Zynq's QSPI controller, with the commands that every such flash has.

use ravelin_hal::{FieldValue, Mmio, Register, register_bitfields};

use crate::vault::{BANK_SIZE, Flash, PAGE_SIZE, Status};

/// Polls that outlast the slowest erase.
const MAX_POLLS: usize = 8_000_000;

register_bitfields![u32,
    Config [
        MASTER OFFSET(0) NUMBITS(1) [],
        CLOCK OFFSET(3) NUMBITS(3) [Eighth = 0b010],
        FIFO_WIDTH OFFSET(6) NUMBITS(2) [Word = 0b11],
        /// A clear bit selects its chip.
        CHIP_SELECT OFFSET(10) NUMBITS(4) [First = 0b1110, Nobody = 0b1111],
        MANUAL_CHIP_SELECT OFFSET(14) NUMBITS(1) [],
        DRIVE_HOLD OFFSET(19) NUMBITS(1) [],
        FLASH_INTERFACE OFFSET(31) NUMBITS(1) [],
    ],
    Interrupts [HAS_RECEIVED 4],
];

const CONFIG: Register<Config::Register> = Register::at(0x00);
const STATUS: Register<Interrupts::Register> = Register::at(0x04);
const ENABLE: u32 = 0x14;
const TRANSMIT: u32 = 0x1c;
const RECEIVE: u32 = 0x20;
const RECEIVE_THRESHOLD: u32 = 0x2c;
const LINEAR_CONFIG: u32 = 0xa0;
/// Sends the low byte alone.
const TRANSMIT_ONE: u32 = 0x80;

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
    registers: Mmio,
    /// Known once the flash has answered.
    sector_size: Option<u32>,
}

impl Qspi {
    /// Takes over the controller.
    pub fn new(registers: Mmio) -> Self {
        registers.write(ENABLE, 0);
        registers.write(LINEAR_CONFIG, 0);
        configure(registers, Config::CHIP_SELECT::Nobody);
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

    fn exchange(&self, register: u32, word: [u8; 4]) -> Result<[u8; 4]> {
        self.registers.write(register, u32::from_le_bytes(word));
        let arrived =
            (0..MAX_POLLS).any(|_| STATUS.read(self.registers).is_set(Interrupts::HAS_RECEIVED));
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
        configure(self.registers, Config::CHIP_SELECT::First);
        let result = transfer();
        configure(self.registers, Config::CHIP_SELECT::Nobody);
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
        for _ in 0..MAX_POLLS {
            let [_, status, ..] =
                self.selected(|| self.exchange(TRANSMIT, [READ_STATUS, 0, 0, 0]))?;
            if status & BUSY == 0 {
                return Ok(());
            }
        }
        Err(Status::FlashFailed)
    }
}

fn configure(registers: Mmio, chip_select: FieldValue<u32, Config::Register>) {
    let settings = Config::MASTER::SET
        + Config::CLOCK::Eighth
        + Config::FIFO_WIDTH::Word
        + Config::MANUAL_CHIP_SELECT::SET
        + Config::DRIVE_HOLD::SET
        + Config::FLASH_INTERFACE::SET;
    CONFIG.write(registers, settings + chip_select);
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
        #[repr(align(4096))]
        struct Page(#[expect(dead_code)] [u8; 4096]);
        let mut page = Page([0; _]);
        // SAFETY: the page is this test's own RAM, which it reaches only through `registers`.
        let registers = unsafe { Mmio::new((&raw mut page).expose_provenance() as u64) };
        STATUS.write(registers, Interrupts::HAS_RECEIVED::SET);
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
