//! A guest aims a copy at its own RAM, then past the end of it.

use ravelin_dma_shadow::{Config, DmaGuard, Refusal, shadow_size};
use ravelin_hal::{Access, BusAddress, BusMap, Denied, GuestAddress, GuestMemory, Registers};

const STATUS: u32 = 0x00;
const BLOCK_ADDRESS: u32 = 0x04;
const ACTIVE: u32 = 1;
const INCREMENT_BOTH: u32 = 0x110;
const GUEST_RAM: u32 = 0x1_0000;

/// Stands in for the engine's registers, and for uncached memory.
struct Words(Vec<u32>);

impl Registers for Words {
    fn read(&mut self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    fn write(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }
}

/// A guest whose RAM is full of one control block.
struct Guest([u32; 6]);

impl GuestMemory for Guest {
    fn allows(&self, start: GuestAddress, length: u64, _: Access) -> bool {
        start.0 + length <= GUEST_RAM.into()
    }

    fn read(&self, _: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        into.copy_from_slice(self.0.map(u32::to_le_bytes).as_flattened());
        Ok(())
    }

    fn write(&self, _: GuestAddress, _: &[u8]) -> Result<(), Denied> {
        Err(Denied)
    }
}

fn copy_to(destination: u32) -> Result<(), Refusal> {
    let config = Config {
        bus: BusMap {
            alias_size: 0x4000_0000,
            uncached_alias: BusAddress(0xC000_0000),
            peripherals: BusAddress(0x7E00_0000),
        },
        channels: 0x7F35,
        lite_channels: 0xFF80,
        fifos: &[],
        shadow: BusAddress(0xC000_0000 + GUEST_RAM),
        blocks_per_channel: 8,
        whole_words_only: false,
    };
    let (engine, shadow) = (Words(vec![0; 0x440]), Words(vec![0; shadow_size(8) / 4]));
    let mut guard = DmaGuard::new(config, engine, shadow);

    // A trap handler passes on each of the guest's writes.
    let guest = Guest([INCREMENT_BOTH, 0x1000, destination, 256, 0, 0]);
    guard.write(&guest, &mut (), BLOCK_ADDRESS, 0x100)?;
    guard.write(&guest, &mut (), STATUS, ACTIVE)
}

fn main() {
    assert_eq!(copy_to(0x2000), Ok(()));
    assert_eq!(copy_to(0xFF80), Err(Refusal::Target(BusAddress(0xFF80))));
}
