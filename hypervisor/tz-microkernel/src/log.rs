//! The kernel's log. Writing never waits for the console, which would spend others' budgets.

use ravelin_tz_platform::Console;

const SIZE: usize = 2048;
/// How often a full console is tried again, as its owner can stall it for good. On a board that
/// is longer than the whole log takes at 115200 baud.
const MAX_ATTEMPTS: u32 = 4_000_000;

#[derive(Clone)]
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

    /// Ends whatever line a partition was printing, so that the kernel's next message starts its own.
    pub fn end_line(console: &mut impl Console) {
        for byte in *b"\r\n" {
            (0..MAX_ATTEMPTS).any(|_| console.try_print(byte));
        }
    }

    /// Prints everything, unless the console stalls.
    #[inline(never)]
    pub fn flush(&mut self, console: &mut impl Console) {
        (0..MAX_ATTEMPTS).any(|_| {
            self.drain(&mut |byte| console.try_print(byte));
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

/// Consoles that QEMU cannot play: a slow one and a stalled one.
#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    /// Has room at every hundredth attempt, until it has taken `room` bytes.
    #[derive(Default)]
    struct SlowConsole {
        room: usize,
        attempts: u32,
        printed: Vec<u8>,
    }

    impl Console for SlowConsole {
        fn try_print(&mut self, byte: u8) -> bool {
            self.attempts += 1;
            assert!(self.attempts < 20_000_000, "the kernel waits for ever");
            let has_room = self.attempts.is_multiple_of(100) && self.printed.len() < self.room;
            if has_room {
                self.printed.push(byte);
            }
            has_room
        }
    }

    fn final_message(room: usize) -> Vec<u8> {
        let mut console = SlowConsole {
            room,
            ..SlowConsole::default()
        };
        let mut log = Log::new();
        log.line(&[b"fatal at ", &hexadecimal(0xbad)]);
        Log::end_line(&mut console);
        log.flush(&mut console);
        console.printed
    }

    #[test]
    fn slow_console_gets_everything() {
        assert_eq!(final_message(99), b"\r\nravelin: fatal at 0x00000bad\r\n");
    }

    #[test]
    fn stalled_console_is_given_up() {
        assert_eq!(final_message(1), b"\r");
    }

    #[test]
    fn line_that_does_not_fit_is_dropped_whole() {
        let mut log = Log::new();
        log.line(&[&[b'x'; SIZE]]);
        assert!(log.is_empty());
    }
}
