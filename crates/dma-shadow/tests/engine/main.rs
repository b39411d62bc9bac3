//! The guard against a model of the engine.

mod drivers;
mod model;
mod properties;
mod refusals;

use ravelin_dma_shadow::{CHANNEL_15, Config, DmaGuard, Refusal};
use ravelin_hal::{BusAddress, BusMap};

use model::*;

/// The alias that Linux uses.
const RAM: u32 = 0xC000_0000;
const BLOCKS: u32 = RAM + 0x100;
const CAPACITY: u32 = 160;
const COPY: u32 = SRC_INC | DEST_INC;

const CONFIG: Config = Config {
    bus: BusMap {
        alias_size: 0x4000_0000,
        uncached_alias: BusAddress(RAM),
        peripherals: BusAddress(0x7E00_0000),
    },
    channels: 0xFFFF,
    lite_channels: 0xFFFF << FIRST_LITE,
    fifos: &[
        BusAddress(SD_FIFO),
        BusAddress(PCM_FIFO),
        BusAddress(SPI_CS),
        BusAddress(SPI_FIFO),
    ],
    shadow: BusAddress(RAM + SHADOW),
    blocks_per_channel: CAPACITY,
    whole_words_only: false,
};

struct Rig {
    machine: Machine,
    guard: DmaGuard<Machine, ShadowMemory>,
}

fn register(channel: u32, offset: u32) -> u32 {
    offset
        + if channel == 15 {
            CHANNEL_15
        } else {
            channel * 0x100
        }
}

fn block_address(index: u32) -> u32 {
    BLOCKS + 32 * index
}

/// Links transfers, given as a block's first five words, from [`BLOCKS`]. The last leads to `then`.
fn put_chain(machine: &Machine, transfers: &[[u32; 5]], then: u32) {
    for (index, &[info, source, destination, length, stride]) in (0..).zip(transfers) {
        let is_last = index + 1 == transfers.len() as u32;
        let next = if is_last {
            then
        } else {
            block_address(index + 1)
        };
        machine.put_block(
            block_address(index),
            [info, source, destination, length, stride, next],
        );
    }
}

impl Rig {
    fn new() -> Self {
        Self::with(CONFIG)
    }

    fn with(config: Config) -> Self {
        let machine = Machine::new();
        let guard = DmaGuard::new(config, machine.clone(), ShadowMemory(machine.clone()));
        Self { machine, guard }
    }

    fn write(&mut self, channel: u32, offset: u32, value: u32) -> Result<(), Refusal> {
        self.guard
            .write(&self.machine, &mut (), register(channel, offset), value)
    }

    fn read(&mut self, channel: u32, offset: u32) -> u32 {
        self.guard.read(register(channel, offset))
    }

    fn start(&mut self, channel: u32, transfers: &[[u32; 5]], then: u32) -> Result<(), Refusal> {
        put_chain(&self.machine, transfers, then);
        self.write(channel, CONBLK_AD, BLOCKS)?;
        self.write(channel, CS, ACTIVE)
    }

    fn escapes(&self) -> Vec<String> {
        self.machine.0.borrow().escapes.clone()
    }

    fn fifo_output(&self, fifo: u32) -> Vec<u8> {
        let writes = &self.machine.0.borrow().fifo_writes;
        writes
            .iter()
            .filter(|write| write.0 == fifo)
            .map(|write| write.1)
            .collect()
    }
}
