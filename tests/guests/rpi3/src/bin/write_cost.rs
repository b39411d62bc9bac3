//! Counts the instructions that a write to a guarded register adds, at every exception level.
#![no_std]
#![no_main]

use core::arch::asm;

use ravelin_test_rpi3::attempts::{UNCACHED, refusals};
use ravelin_test_rpi3::{println, write32};

const USB_CHARACTER: u64 = 0x3f98_0500;
const USB_MASK: u64 = USB_CHARACTER + 0x0c;
const USB_SIZE: u64 = USB_CHARACTER + 0x10;
const USB_ADDRESS: u64 = USB_CHARACTER + 0x14;
const USB_RECEIVE: u32 = 1 << 31 | 1 << 15 | 512;
const USB_HALT: u32 = 3 << 30;
const FOUR_PACKETS: u32 = 4 << 19 | 2048;

const DMA_STATUS: u64 = 0x3f00_7000;
const DMA_BLOCK_ADDRESS: u64 = DMA_STATUS + 4;
const DMA_ACTIVE: u32 = 1;
const DMA_COPY: u32 = 0x110;

// Free RAM.
const BLOCK: u32 = 0x100_0000;
const BUFFER: u32 = UNCACHED | 0x100_1000;

const INSTRUCTIONS_RETIRED: u64 = 0x08;
const COUNT_AT_EL2: u64 = 1 << 27;

ravelin_test_rpi3::main!(main);

fn main() {
    // SAFETY: it only starts the first event counter.
    unsafe {
        asm!(
            "msr pmevtyper0_el0, {event}",
            "msr pmcntenset_el0, {one}",
            "msr pmcr_el0, {one}",
            event = in(reg) INSTRUCTIONS_RETIRED | COUNT_AT_EL2,
            one = in(reg) 1u64,
        );
    }
    let untrapped = median(|_| count(BLOCK.into(), 0));
    let report = |name, sample: fn(u64) -> u64| println!("{name}: {}", median(sample) - untrapped);

    report("forwarded", |_| count(USB_MASK, 0));
    report("usb-address", |_| count(USB_ADDRESS, BUFFER));
    report("usb-size", |_| count(USB_SIZE, FOUR_PACKETS));
    // With no device the channel stays enabled, so each sample has a channel of its own.
    report("usb-start", |channel| {
        let [size, address, character] =
            [USB_SIZE, USB_ADDRESS, USB_CHARACTER].map(|first| first + 0x20 * channel);
        write32(size, FOUR_PACKETS);
        write32(address, BUFFER);
        let cost = count(character, USB_RECEIVE);
        write32(character, USB_HALT);
        cost
    });

    let block = [DMA_COPY, BUFFER, BUFFER + 4096, 4096, 0, 0];
    (u64::from(BLOCK)..)
        .step_by(4)
        .zip(block)
        .for_each(|(address, word)| write32(address, word));
    report("dma-address", |_| count(DMA_BLOCK_ADDRESS, BLOCK));
    report("dma-start", |_| {
        write32(DMA_BLOCK_ADDRESS, BLOCK);
        count(DMA_STATUS, DMA_ACTIVE)
    });
    let guards = ["usb", "dma"].map(refusals);
    assert_eq!(guards, [Some(0); 2], "a guard is off, or refused a write");
}

/// A tick, or another core's turn, spoils a sample now and then.
fn median(sample: fn(u64) -> u64) -> u64 {
    let mut samples = [0, 1, 2, 3, 4, 5, 6].map(sample);
    samples.sort_unstable();
    samples[samples.len() / 2]
}

fn count(address: u64, value: u32) -> u64 {
    let (before, after): (u64, u64);
    // SAFETY: the address is a device register or free RAM.
    unsafe {
        asm!(
            "mrs {before}, pmevcntr0_el0",
            "str {value:w}, [{address}]",
            "mrs {after}, pmevcntr0_el0",
            before = out(reg) before,
            after = out(reg) after,
            value = in(reg) value,
            address = in(reg) address,
        );
    }
    after.wrapping_sub(before)
}
