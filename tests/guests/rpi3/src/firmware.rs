//! Property requests to the VideoCore. QEMU's firmware answers within the write.

use crate::{read32, write32};

const READ: u64 = 0x3f00_b880;
const WRITE: u64 = READ + 0x20;
const PROPERTY_CHANNEL: u32 = 8;
const SUCCESS: u32 = 0x8000_0000;

/// Free RAM.
pub const BUFFER: u64 = 0x100_0000;

/// Sends one tag from a request at `buffer`, and returns the answer unless it is refused.
pub fn ask<const N: usize>(buffer: u64, tag: u32, value: [u32; N]) -> Option<[u32; N]> {
    let size = 4 * N as u32;
    let words = [size + 24, 0, tag, size, 0].into_iter().chain(value);
    for (address, word) in (buffer..).step_by(4).zip(words.chain([0])) {
        write32(address, word);
    }
    write32(WRITE, buffer as u32 | PROPERTY_CHANNEL);
    read32(READ);
    let answer = core::array::from_fn(|index| read32(buffer + 20 + 4 * index as u64));
    (read32(buffer + 4) == SUCCESS).then_some(answer)
}
