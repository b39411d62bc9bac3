//! Decodes a firmware's log: plain lines, and defmt frames sent as lines of hexadecimal.

use anyhow::{Context, Result};
use defmt_decoder::Table;
use ravelin_tool_firmware::Elf;

/// Starts a line that holds an rzCOBS-encoded defmt frame.
const FRAME_MARK: u8 = 0x1E;
/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 10;

/// Turns the bytes of a serial port into lines of text.
#[derive(Default)]
pub struct FirmwareLog {
    table: Option<Table>,
    partial: Vec<u8>,
}

impl FirmwareLog {
    /// Decodes frames with the strings kept in `elf`.
    pub fn new(elf: &Elf) -> Result<Self> {
        let table = Table::parse(elf.bytes())
            .with_context(|| format!("cannot read the log strings of {}", elf.path().display()))?;
        Ok(Self {
            table,
            partial: Vec::new(),
        })
    }

    /// The lines that `bytes` complete. A decoded frame reads `ravelin: MESSAGE`.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for &byte in bytes {
            if byte != b'\n' {
                self.partial.push(byte);
            }
            if byte == b'\n' || self.partial.len() == LONGEST_LINE {
                lines.push(self.take_line());
            }
        }
        lines
    }

    /// The last line, if the firmware did not end it.
    pub fn flush(&mut self) -> Option<String> {
        (!self.partial.is_empty()).then(|| self.take_line())
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.partial);
        match line.trim_ascii_end() {
            [FRAME_MARK, digits @ ..] => match self.decode(digits) {
                Some(message) => format!("ravelin: {message}"),
                None => format!("ravelin: unreadable log frame {}", digits.escape_ascii()),
            },
            text => String::from_utf8_lossy(text).into_owned(),
        }
    }

    fn decode(&self, digits: &[u8]) -> Option<String> {
        let frame = hex::decode(digits).ok()?;
        let mut decoder = self.table.as_ref()?.new_stream_decoder();
        decoder.received(&frame);
        // The line's end stands for the frame's delimiter, whether or not that was sent.
        decoder.received(&[0]);
        Some(decoder.decode().ok()?.display_message().to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_across_reads_and_bad_frames_are_shown() {
        let mut log = FirmwareLog::default();
        assert!(log.feed(b"ravelin: he").is_empty());
        assert_eq!(
            log.feed(b"llo\r\n\x1e0zz\nrest"),
            ["ravelin: hello", "ravelin: unreadable log frame 0zz"]
        );
        assert_eq!(log.flush().as_deref(), Some("rest"));
    }
}
