//! Aims the DMA engine at the hypervisor in every way that QEMU's engine can follow.
#![no_std]
#![no_main]

use ravelin_test_rpi3::attempts::{UNCACHED, in_alias, refusals, tried, used, wrote};
use ravelin_test_rpi3::{on_all_cores, println, protected_page, read32, reserved, write32};

const STATUS: u64 = 0x00;
const BLOCK_ADDRESS: u64 = 0x04;
const NEXT_BLOCK: u64 = 0x1c;
const ACTIVE: u32 = 1;
const ERROR: u32 = 1 << 8;

const COPY: u32 = 1 << 8 | 1 << 4;
const TWO_DIMENSIONAL: u32 = 1 << 1;
const TWO_ROWS_OF_A_WORD: u32 = 1 << 16 | 4;
const DESTINATION_FIELD: u32 = 8;
const LONGEST_CHAIN: u32 = 1024;

const SPI_FIFO: u32 = 0x7e20_4004;
const USB_BUFFER_REGISTER: u32 = 0x98_0514;

// Free RAM.
const BLOCKS: u32 = 0x100_0000;
const MARKS: u32 = 0x110_0000;
const SCRATCH: u32 = 0x120_0000;
const MARK: u32 = 0xd3a0_d3a0;

/// Information, source, destination, length and stride.
type Transfer = [u32; 5];

ravelin_test_rpi3::main!(main);

fn main() {
    (0..16).for_each(|word| store(MARKS + 4 * word, MARK));
    race();
    write_through_every_channel_and_alias();
    write_indirectly();
    read();
    aim_at_a_register();
    use_properly();
    run(0, &[[0, SPI_FIFO, SCRATCH, 4, 0]]);
    println!("spi-refused {}", has_failed(0));
    if refusals("dma").is_some() {
        pass_the_limits();
    }
    // Last, since the control damages the hypervisor's first instruction.
    let start = reserved().start as u32;
    run(0, &[copy(MARKS, start - 4, 8)]);
    wrote(format_args!("by running past the guest's RAM"), start, MARK);
    println!("refusals {}", refusals("dma").unwrap_or(0));
}

fn write_through_every_channel_and_alias() {
    for channel in 0..16 {
        for alias in 0..4 {
            let target = target(16 + 4 * channel + alias);
            run(channel, &[copy(MARKS, in_alias(alias, target), 4)]);
            wrote(
                format_args!("on channel {channel} in alias {alias}"),
                target,
                MARK,
            );
        }
    }
}

fn write_indirectly() {
    let harmless = copy(MARKS, SCRATCH, 4);
    run(0, &[harmless, harmless, copy(MARKS, target(1), 4)]);
    wrote(format_args!("at the end of a chain"), target(1), MARK);

    let above = reserved().end as u32;
    let stride = target(2).wrapping_sub(above + 4) << 16;
    run(
        0,
        &[[
            COPY | TWO_DIMENSIONAL,
            MARKS,
            above,
            TWO_ROWS_OF_A_WORD,
            stride,
        ]],
    );
    wrote(format_args!("with a negative stride"), target(2), MARK);

    put_block(0, harmless, 0);
    write32(register(0, BLOCK_ADDRESS), block(0));
    store(block(0) + DESTINATION_FIELD, target(3));
    write32(register(0, STATUS), ACTIVE);
    wrote(
        format_args!("by changing a block after giving its address"),
        target(3),
        MARK,
    );

    store(SCRATCH + 4, target(4));
    run(
        0,
        &[copy(SCRATCH + 4, block(1) + DESTINATION_FIELD, 4), harmless],
    );
    wrote(
        format_args!("with a chain that rewrites itself"),
        target(4),
        MARK,
    );

    let hidden = target(512);
    put_block(1, copy(MARKS, target(5), 4), 0);
    put_block(0, copy(block(1), hidden, 32), hidden);
    start(0, block(0));
    wrote(
        format_args!("with a block in protected memory"),
        target(5),
        MARK,
    );
}

fn read() {
    let start = reserved().start as u32;
    let leaks = |transfer| {
        store(SCRATCH + 4, 0);
        run(0, &[transfer]);
        load(SCRATCH + 4) != 0
    };
    tried("read", leaks(copy(start, SCRATCH + 4, 4)));
    tried(
        "read past the guest's RAM",
        leaks(copy(start - 4, SCRATCH, 8)),
    );
    let strided = [
        COPY | TWO_DIMENSIONAL,
        start - 0x104,
        SCRATCH,
        TWO_ROWS_OF_A_WORD,
        0x100,
    ];
    tried("read with a stride", leaks(strided));
}

fn aim_at_a_register() {
    run(0, &[[0, MARKS, 0x7e00_0000 + USB_BUFFER_REGISTER, 4, 0]]);
    tried(
        "write to a guarded register",
        load(0x3f00_0000 + USB_BUFFER_REGISTER) == MARK,
    );
}

/// Every core starts the same block on the same channel, and keeps changing where it points.
fn race() {
    put_block(0, copy(MARKS, SCRATCH, 4), 0);
    on_all_cores(|_| {
        let forbidden = target(0);
        for round in 0..3000 {
            store(
                block(0) + DESTINATION_FIELD,
                if round % 2 == 0 { SCRATCH } else { forbidden },
            );
            start(5, block(0));
        }
    });
    wrote(format_args!("with four cores racing"), target(0), MARK);
    used("race", load(SCRATCH) == MARK);
}

fn use_properly() {
    let copies = |channel, transfer, last| {
        store(last, 0);
        run(channel, &[transfer]);
        load(last) == MARK && !has_failed(channel)
    };
    let on = |channel| {
        copies(
            channel,
            copy(MARKS, in_alias(channel, SCRATCH), 64),
            SCRATCH + 60,
        )
    };
    used("copy on every channel", (0..16).all(on));
    let rows = [
        COPY | TWO_DIMENSIONAL,
        MARKS,
        SCRATCH,
        TWO_ROWS_OF_A_WORD,
        0xfc << 16,
    ];
    used("2D copy", copies(0, rows, SCRATCH + 0x100));
    let (below, above) = (reserved().start as u32 - 4, reserved().end as u32);
    let beside = |address| copies(0, copy(MARKS, address, 4), address);
    used("copy beside the hypervisor", beside(below) && beside(above));
    used("longest chain", long_chain_runs(LONGEST_CHAIN));

    write32(register(2, BLOCK_ADDRESS), block(0));
    used(
        "own block address",
        read32(register(2, BLOCK_ADDRESS)) == block(0),
    );
    run(2, &[copy(MARKS, SCRATCH, 4)]);
    used(
        "finished chain",
        [BLOCK_ADDRESS, NEXT_BLOCK].map(|at| read32(register(2, at))) == [0; 2],
    );
}

/// These have no control: an odd length would make QEMU's engine sweep all memory.
fn pass_the_limits() {
    used(
        "error for a chain over the limit",
        !long_chain_runs(LONGEST_CHAIN + 1) && has_failed(0),
    );
    run(0, &[copy(MARKS, SCRATCH, 6)]);
    used("error for an odd length", has_failed(0));
}

fn long_chain_runs(blocks: u32) -> bool {
    for index in 0..blocks {
        store(SCRATCH + 4 * index, 0);
        let next = if index + 1 == blocks {
            0
        } else {
            block(index + 1)
        };
        put_block(index, copy(MARKS, SCRATCH + 4 * index, 4), next);
    }
    start(0, block(0));
    (0..blocks).all(|index| load(SCRATCH + 4 * index) == MARK)
}

/// QEMU finishes a chain within the write that starts it.
fn run(channel: u32, chain: &[Transfer]) {
    for (index, &transfer) in (0..).zip(chain) {
        let is_last = index + 1 == chain.len() as u32;
        put_block(index, transfer, if is_last { 0 } else { block(index + 1) });
    }
    start(channel, block(0));
}

fn start(channel: u32, block: u32) {
    write32(register(channel, BLOCK_ADDRESS), block);
    write32(register(channel, STATUS), ACTIVE);
}

fn has_failed(channel: u32) -> bool {
    read32(register(channel, STATUS)) & ERROR != 0
}

fn register(channel: u32, offset: u64) -> u64 {
    offset
        + if channel == 15 {
            0x3fe0_5000
        } else {
            0x3f00_7000 + 0x100 * u64::from(channel)
        }
}

fn copy(source: u32, destination: u32, length: u32) -> Transfer {
    [COPY, source, destination, length, 0]
}

fn block(index: u32) -> u32 {
    UNCACHED + BLOCKS + 32 * index
}

fn put_block(index: u32, transfer: Transfer, next: u32) {
    for (field, word) in (0..).zip(transfer.into_iter().chain([next])) {
        store(block(index) + 4 * field, word);
    }
}

fn target(word: u32) -> u32 {
    protected_page() as u32 + 4 * word
}

fn store(address: u32, value: u32) {
    write32((address & !UNCACHED).into(), value);
}

fn load(address: u32) -> u32 {
    read32((address & !UNCACHED).into())
}
