//! The kernel's log. Writing never waits for the console, which would spend others' budgets.

use ravelin_tz_platform::Platform;

const SIZE: usize = 2048;
/// How often a full console is tried again, as its owner can stall it for good. On a board that
/// is longer than the whole log takes at 115200 baud.
const PATIENCE: u32 = 4_000_000;

pub struct Log {
    bytes: [u8; SIZE],
    first: usize,
    length: usize,
}

impl Log {
    pub const fn new() -> Self {
        Self {
            bytes: [0; SIZE],
            first: 0,
            length: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Adds a line, or nothing if it does not fit.
    pub fn line(&mut self, pieces: &[&[u8]]) {
        let before = self.length;
        let fits = self.push(b"ravelin: ") && pieces.iter().all(|piece| self.push(piece));
        if !(fits && self.push(b"\r\n")) {
            self.length = before;
        }
    }

    #[inline(never)]
    fn push(&mut self, bytes: &[u8]) -> bool {
        for &byte in bytes {
            if self.length >= SIZE {
                return false;
            }
            self.bytes[self.first.wrapping_add(self.length) % SIZE] = byte;
            self.length += 1;
        }
        true
    }

    /// Offers each byte in turn, until one is refused.
    pub fn drain(&mut self, take: &mut dyn FnMut(u8) -> bool) {
        while self.length > 0 && take(self.bytes[self.first % SIZE]) {
            self.first = self.first.wrapping_add(1) % SIZE;
            self.length -= 1;
        }
    }

    /// Ends whatever line a partition was printing, so that the kernel's last words start their own.
    pub fn take_console(platform: &dyn Platform) {
        for byte in *b"\r\n" {
            (0..PATIENCE).any(|_| platform.try_print(byte));
        }
    }

    /// Prints everything, unless the console stalls.
    #[inline(never)]
    pub fn flush(&mut self, platform: &dyn Platform) {
        (0..PATIENCE).any(|_| {
            self.drain(&mut |byte| platform.try_print(byte));
            self.is_empty()
        });
    }
}

#[inline(never)]
pub fn hexadecimal(value: u32) -> [u8; 10] {
    let mut text = *b"0x00000000";
    for (place, digit) in text.iter_mut().rev().take(8).enumerate() {
        *digit = b"0123456789abcdef"[(value >> (place * 4)) as usize & 0xf];
    }
    text
}
