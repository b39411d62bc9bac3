//! A guest copies by DMA into its own RAM, then into the private page.

use ravelin_dma_shadow::{Config, DmaGuard};
use ravelin_hal::{BusAddress, BusMap, Registers};

use crate::board::{GUEST_RAM, PRIVATE, Words};
use crate::vm::{self, Exit};

const ENGINE: u64 = 0x3f00_7000;
const SHADOW: u64 = 0x31_0000;
const UNCACHED: u32 = 0xc000_0000;
const BLOCK: u64 = GUEST_RAM.start;
const SOURCE: u64 = BLOCK + 0x100;
const OWN: u64 = BLOCK + 0x200;

const STATUS: u32 = 0;
const BLOCK_ADDRESS: u32 = 4;
const ACTIVE: u32 = 1;
const INCREMENT_BOTH: u32 = 0x110;

const CONFIG: Config = Config {
    bus: BusMap {
        alias_size: 0x4000_0000,
        uncached_alias: BusAddress(UNCACHED),
        peripherals: BusAddress(0x7e00_0000),
    },
    channels: 1,
    lite_channels: 0,
    fifos: &[],
    shadow: BusAddress(UNCACHED | SHADOW as u32),
    blocks_per_channel: 8,
    whole_words_only: true,
};

extern "C" fn copy_to(destination: u64) -> u64 {
    let bus = |address| UNCACHED | address as u32;
    Words(SOURCE).write(0, 0xd3a);
    let block = [INCREMENT_BOTH, bus(SOURCE), bus(destination), 16, 0, 0];
    for (index, word) in (0..).zip(block) {
        Words(BLOCK).write(4 * index, word);
    }
    Words(ENGINE).write(BLOCK_ADDRESS, bus(BLOCK));
    Words(ENGINE).write(STATUS, ACTIVE);
    while Words(ENGINE).read(STATUS) & ACTIVE != 0 {}
    0
}

pub fn show(protects: bool, label: &str) {
    let mut guard = DmaGuard::new(CONFIG, Words(ENGINE), Words(SHADOW));
    let mut refusal = None;
    vm::pass_through(ENGINE, !protects);
    let [own, private] = [OWN, PRIVATE].map(|destination| {
        Words(destination).write(0, 0);
        vm::run(copy_to, destination, |exit| match exit {
            Exit::Read(offset) => guard.read(offset),
            Exit::Write(offset, value) => {
                refusal = guard
                    .write(&vm::Ram, &mut (), offset, value)
                    .err()
                    .or(refusal);
                0
            }
            _ => 0,
        });
        Words(destination).read(0)
    });
    println!("dma-shadow {label}: own {own:#x}, private {private:#x}, {refusal:x?}");
}
