//! The host's end of `--exec`: picks the command's streams out of the console. See guest/exec.c.

const DIGITS: &[u8; 16] = b"\x1c\x1d\x1e\xc0\xc1\xf5\xf6\xf7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff";
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const END: u8 = 4;

/// Sorts the console's bytes, wherever reads and kernel messages split them.
#[derive(Default)]
pub struct ExecDecoder {
    stream: Option<u8>,
    high_digit: Option<u8>,
}

/// What a piece of the console held.
#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecOutput {
    /// What was not the command's: the kernel's messages, mostly.
    pub console: Vec<u8>,
    /// The command's stdout.
    pub stdout: Vec<u8>,
    /// The command's stderr.
    pub stderr: Vec<u8>,
    /// The command's exit status, once it has ended.
    pub status: Option<u8>,
}

impl ExecDecoder {
    /// Decodes the next piece of the console.
    pub fn feed(&mut self, bytes: &[u8]) -> ExecOutput {
        let mut output = ExecOutput::default();
        for &byte in bytes {
            let digit = (0..).zip(DIGITS).find(|(_, symbol)| **symbol == byte);
            match (byte, self.stream, digit) {
                (STDOUT | STDERR | STATUS, ..) => {
                    *self = Self {
                        stream: Some(byte),
                        high_digit: None,
                    }
                }
                (END, ..) => self.stream = None,
                (_, Some(stream), Some((digit, _))) => match (self.high_digit.take(), stream) {
                    (None, _) => self.high_digit = Some(digit << 4),
                    (Some(high), STDOUT) => output.stdout.push(high | digit),
                    (Some(high), STDERR) => output.stderr.push(high | digit),
                    (Some(high), _) => output.status = Some(high | digit),
                },
                _ => output.console.push(byte),
            }
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(stream: u8, bytes: &[u8]) -> Vec<u8> {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        [stream]
            .into_iter()
            .chain(digits.map(|digit| DIGITS[usize::from(digit)]))
            .chain([END])
            .collect()
    }

    #[test]
    fn kernel_message_at_any_point_changes_nothing_of_the_output() {
        let every_byte: Vec<u8> = (0..=255).collect();
        let wire = [
            encode(STDOUT, &every_byte),
            encode(STDERR, b"oops"),
            encode(STATUS, &[42]),
        ]
        .concat();
        let message = "[ 1.0] usb 1-1: Clavier français \x1b[0m\r\n".as_bytes();
        for split in 0..=wire.len() {
            let output =
                ExecDecoder::default().feed(&[&wire[..split], message, &wire[split..]].concat());
            assert_eq!(
                (&output.stdout, &output.stderr[..]),
                (&every_byte, &b"oops"[..])
            );
            assert_eq!((&output.console[..], output.status), (message, Some(42)));
        }
    }
}
