//! The user's terminal, handed to the guest key by key and always restored.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

use libc::{STDIN_FILENO, TCSANOW, termios};
use ravelin_tool_host::interrupt;

const CONTROL_A: u8 = 1;

static ORIGINAL: OnceLock<termios> = OnceLock::new();

/// Keeps the terminal raw until it is dropped.
pub struct RawTerminal {
    after_control_a: bool,
}

impl RawTerminal {
    /// `None` if stdin is not a terminal that we are in the foreground of.
    pub fn enter() -> Option<Self> {
        let mut settings = MaybeUninit::uninit();
        // SAFETY: tcgetattr fills `settings` when it succeeds; the other calls take no pointer.
        let mut settings = unsafe {
            let foreground = libc::tcgetpgrp(STDIN_FILENO) == libc::getpgrp();
            (foreground && libc::tcgetattr(STDIN_FILENO, settings.as_mut_ptr()) == 0)
                .then(|| settings.assume_init())?
        };
        ORIGINAL.get_or_init(|| settings);
        // Output is left as it is, so that our own messages still start at the margin.
        settings.c_lflag &= !(libc::ICANON | libc::ECHO | libc::ISIG | libc::IEXTEN);
        settings.c_iflag &= !(libc::ICRNL | libc::IXON);
        settings.c_cc[libc::VMIN] = 1;
        interrupt::set_last_step(restore);
        // SAFETY: `settings` is what tcgetattr gave, with some flags changed.
        unsafe { libc::tcsetattr(STDIN_FILENO, TCSANOW, &settings) };
        Some(Self {
            after_control_a: false,
        })
    }

    /// The keys meant for the guest, or `None` once the user has typed Ctrl-A, X.
    pub fn filter(&mut self, keys: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::new();
        for &key in keys {
            match (std::mem::take(&mut self.after_control_a), key) {
                (true, b'x' | b'X') => return None,
                (false, CONTROL_A) => self.after_control_a = true,
                (true, CONTROL_A) | (false, _) => passed.push(key),
                (true, _) => passed.extend([CONTROL_A, key]),
            }
        }
        Some(passed)
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    if let Some(settings) = ORIGINAL.get() {
        // SAFETY: `settings` is what tcgetattr gave.
        unsafe { libc::tcsetattr(STDIN_FILENO, TCSANOW, settings) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_a_then_x_is_kept_from_the_guest() {
        let mut terminal = RawTerminal {
            after_control_a: false,
        };
        assert_eq!(
            terminal.filter(b"x\x03\x01e\x01\x01x\x01").unwrap(),
            b"x\x03\x01e\x01x"
        );
        assert_eq!(terminal.filter(b"x"), None);
    }
}
