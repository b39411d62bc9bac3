//! The guard on the model, and the steps of a random guest.

use ravelin_dma_shadow::{CHANNEL_15, Config, DmaGuard, Refusal};
use ravelin_hal::{BusAddress, BusMap, GuestAddress};

use super::model::*;

/// The alias that Linux uses.
pub const RAM: u32 = 0xC000_0000;
pub const BLOCKS: u32 = RAM + 0x100;
pub const CAPACITY: u32 = 160;
pub const COPY: u32 = SRC_INC | DEST_INC;

pub const CONFIG: Config = Config {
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

pub struct Rig {
    pub machine: Machine,
    pub guard: DmaGuard<Machine, ShadowMemory>,
}

pub fn register(channel: u32, offset: u32) -> u32 {
    offset
        + if channel == 15 {
            CHANNEL_15
        } else {
            channel * 0x100
        }
}

pub fn block_address(index: u32) -> u32 {
    BLOCKS + 32 * index
}

/// Links transfers, given as a block's first five words, from [`BLOCKS`]. The last leads to `then`.
pub fn put_chain(machine: &Machine, transfers: &[[u32; 5]], then: u32) {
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

impl Default for Rig {
    fn default() -> Self {
        Self::new()
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(CONFIG)
    }

    pub fn with(config: Config) -> Self {
        let machine = Machine::new();
        let guard = DmaGuard::new(config, machine.clone(), ShadowMemory(machine.clone()));
        Self { machine, guard }
    }

    pub fn write(&mut self, channel: u32, offset: u32, value: u32) -> Result<(), Refusal> {
        self.guard
            .write(&self.machine, &mut (), register(channel, offset), value)
    }

    pub fn read(&mut self, channel: u32, offset: u32) -> u32 {
        self.guard.read(register(channel, offset))
    }

    pub fn start(
        &mut self,
        channel: u32,
        transfers: &[[u32; 5]],
        then: u32,
    ) -> Result<(), Refusal> {
        put_chain(&self.machine, transfers, then);
        self.write(channel, CONBLK_AD, BLOCKS)?;
        self.write(channel, CS, ACTIVE)
    }

    pub fn escapes(&self) -> Vec<String> {
        self.machine.0.borrow().escapes.clone()
    }

    pub fn fifo_output(&self, fifo: u32) -> Vec<u8> {
        let writes = &self.machine.0.borrow().fifo_writes;
        writes
            .iter()
            .filter(|write| write.0 == fifo)
            .map(|write| write.1)
            .collect()
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    PutBlock(u32, [u32; 6]),
    Write(u32, u32, u32),
    Start(u32, u32),
    Enable(u32),
    Run(u32),
    Race(Vec<u8>),
    OverwriteBlocks(Option<[u32; 6]>),
    TakePage(u32),
}

pub fn take(rig: &mut Rig, step: Step) {
    let machine = rig.machine.clone();
    match step {
        Step::PutBlock(slot, block) => machine.put_block(block_address(slot), block),
        Step::Write(channel, offset, value) => _ = rig.write(channel, offset, value),
        Step::Start(channel, slot) => {
            _ = rig.write(channel, CONBLK_AD, block_address(slot));
            _ = rig.write(channel, CS, ACTIVE);
        }
        Step::Enable(value) => _ = rig.write(0, ENABLE, value),
        Step::Run(steps) => machine.run(steps),
        Step::Race(steps) => machine.0.borrow_mut().interleaving = steps.into(),
        Step::OverwriteBlocks(block) => machine.0.borrow_mut().overwrite_blocks = block,
        Step::TakePage(page) => {
            machine.0.borrow_mut().denied_pages.insert(page);
            if !rig.guard.covers(GuestAddress(page.into()), 0x1000) {
                machine.0.borrow_mut().taken_pages.insert(page);
            }
        }
    }
}
