//! The SD card, as the guests that attack it see it.

use ravelin_hal::Registers;
use ravelin_sd_card::protocol::*;
use ravelin_sd_card::{Card, Host};

use crate::{now, read32, write32};

/// The card's controller.
pub const SDHOST: Device = Device(0x3f20_2000);
/// The pins.
pub const GPIO: Device = Device(0x3f20_0000);

const DMA_CHANNEL: Device = Device(0x3f00_7400);
const FIFO_ON_BUS: u32 = 0x7e20_2040;
/// RAM that the guests do not otherwise use.
const CONTROL_BLOCK: u64 = 0x1000_0000;
/// Where [`dma`] reads or writes.
pub const DMA_BUFFER: u64 = CONTROL_BLOCK + 0x1000;

/// The registers at a physical address.
#[derive(Clone, Copy)]
pub struct Device(pub u64);

impl Device {
    /// Reads a register.
    pub fn get(self, offset: u32) -> u32 {
        read32(self.0 + u64::from(offset))
    }

    /// Writes a register.
    pub fn set(self, offset: u32, value: u32) {
        write32(self.0 + u64::from(offset), value);
    }
}

impl Registers for Device {
    fn read(&mut self, offset: u32) -> u32 {
        self.get(offset)
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.set(offset, value);
    }
}

/// A well-behaved driver.
pub fn driver() -> Host<Device, fn() -> u64> {
    Host::new(SDHOST, || now().as_micros() as u64)
}

/// Puts the card on SDHOST and initialises it.
pub fn initialise() -> Card {
    ravelin_sd_card::route_pins(GPIO);
    driver().initialise().expect("a card")
}

/// Sends a data command for `count` sectors, and says whether the card answered.
pub fn start(command: u32, address: u32, count: u32) -> bool {
    SDHOST.set(SDHBCT, 512);
    SDHOST.set(SDHBLC, count);
    driver().command(command, address).is_ok()
}

/// Moves `length` bytes between the FIFO and [`DMA_BUFFER`]. Says whether the channel finished.
pub fn dma(to_card: bool, length: u32) -> bool {
    const INCREMENT_DESTINATION: u32 = 1 << 4;
    const INCREMENT_SOURCE: u32 = 1 << 8;
    const RESET: u32 = 1 << 31;
    const ACTIVE: u32 = 1;
    const END: u32 = 2;
    let on_bus = |address: u64| 0xc000_0000 | address as u32;
    let block = match to_card {
        true => [
            INCREMENT_SOURCE,
            on_bus(DMA_BUFFER),
            FIFO_ON_BUS,
            length,
            0,
            0,
        ],
        false => [
            INCREMENT_DESTINATION,
            FIFO_ON_BUS,
            on_bus(DMA_BUFFER),
            length,
            0,
            0,
        ],
    };
    (0..)
        .zip(block)
        .for_each(|(word, value)| write32(CONTROL_BLOCK + 4 * word, value));
    DMA_CHANNEL.set(0, RESET);
    DMA_CHANNEL.set(4, on_bus(CONTROL_BLOCK));
    DMA_CHANNEL.set(0, ACTIVE);
    DMA_CHANNEL.get(0) & END != 0
}
