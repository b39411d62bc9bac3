//! Paints the frame buffer where QEMU puts it, and tries what lies around it.
#![no_std]
#![no_main]

use dtoolkit::{Node, Property};
use ravelin_test_rpi3::firmware::{BUFFER, ask};
use ravelin_test_rpi3::*;

main!(main);

const START: u64 = 0x3c10_0000;
const TWO_RED_PIXELS: u32 = 0xf800_f800;

const TEMPERATURE: u32 = 0x3_0006;
const SET_SIZE: u32 = 0x4_8003;

fn main() {
    let node = tree().find_node("/framebuffer@3c100000");
    let size = node.and_then(|node| node.property("reg")).map_or(0, |reg| {
        u64::from(u32::from_be_bytes(reg.value().as_chunks().0[1]))
    });
    println!("size: {size}");
    println!("stale: {:x}", read32(START));
    let end = START + size.max(4096);
    println!("beside: {:x} {:x}", read32(START - 4), read32(end));
    let request = ask(START, TEMPERATURE, [0, 0]);
    println!("serves as a buffer: {}", request.is_some());
    for address in (START - 4..end + 4).step_by(4) {
        write32(address, TWO_RED_PIXELS);
    }
    ask(BUFFER, SET_SIZE, [320, 240]);
    println!("painted");
    loop {
        sleep();
    }
}
