//! Decodes a firmware's log: plain lines, and defmt frames sent as lines of hexadecimal.

use std::path::Path;

use anyhow::{Context, Result};
use defmt_decoder::Table;
use ravelin_abi::trusted_os::{LOG_FRAME_PREFIX, NAME};
use ravelin_tool_firmware::Elf;
use ravelin_tool_host::workspace;

use crate::TaSymbols;

/// Starts a line that holds an rzCOBS-encoded defmt frame.
const FRAME_MARK: u8 = 0x1E;
/// Starts such a line from a loader, which has strings of its own.
const LOADER_FRAME_MARK: u8 = 0x1D;
/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 16 << 10;

/// Turns the bytes of a serial port into lines of text.
#[derive(Default)]
pub struct FirmwareLog {
    table: Option<Table>,
    loader_table: Option<Table>,
    partial: Vec<u8>,
    trusted_os_table: Option<Table>,
    ta_symbols: TaSymbols,
}

impl FirmwareLog {
    /// Decodes frames with the strings kept in `elf`.
    pub fn new(elf: &Elf) -> Result<Self> {
        let table = Table::parse(elf.bytes())
            .with_context(|| format!("cannot read the log strings of {}", elf.path().display()))?;
        Ok(Self {
            table,
            ..Self::default()
        })
    }

    /// Also decodes the frames of the loader whose ELF file is at `path`.
    pub fn with_loader(self, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            loader_table: Self::new(&Elf::read(path)?)?.table,
            ..self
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

    /// Also decodes the frames of the trusted OS, if there is an ELF file at `path`, and the call
    /// stacks of the TAs that were built beside it or by the verb `ta`.
    pub fn with_trusted_os(mut self, path: &Path) -> Result<Self> {
        if path.exists() {
            self.trusted_os_table = Self::new(&Elf::read(path)?)?.table;
            let directories = [path.with_file_name(""), workspace::output_dir()?.join("ta")];
            self.ta_symbols = TaSymbols(directories.into());
        }
        Ok(self)
    }

    /// The last line, if the firmware did not end it.
    pub fn flush(&mut self) -> Option<String> {
        (!self.partial.is_empty()).then(|| self.take_line())
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.partial);
        match line.trim_ascii_end() {
            [mark @ (FRAME_MARK | LOADER_FRAME_MARK), digits @ ..] => {
                let table = match *mark {
                    LOADER_FRAME_MARK => &self.loader_table,
                    _ => &self.table,
                };
                match decode(table, digits) {
                    Some(message) => format!("ravelin: {message}"),
                    None => format!("ravelin: unreadable log frame {}", digits.escape_ascii()),
                }
            }
            text => {
                let text = String::from_utf8_lossy(text);
                self.decode_trusted_os(&text).unwrap_or(text.into_owned())
            }
        }
    }

    /// The hypervisor prints a TEE's frame as it does any other line of that TEE's.
    fn decode_trusted_os(&self, line: &str) -> Option<String> {
        let source = format!("ravelin: tee {NAME}: ");
        let Some(rest) = line.strip_prefix(&source)?.strip_prefix(LOG_FRAME_PREFIX) else {
            return self.ta_symbols.annotate(line);
        };
        // A count of the lines that the rate limit dropped may follow.
        let (digits, dropped) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
        let message = decode(&self.trusted_os_table, digits.as_bytes())?;
        Some(format!("{source}{message}{dropped}"))
    }
}

fn decode(table: &Option<Table>, digits: &[u8]) -> Option<String> {
    let frame = hex::decode(digits).ok()?;
    let mut decoder = table.as_ref()?.new_stream_decoder();
    decoder.received(&frame);
    // The line's end stands for the frame's delimiter, whether or not that was sent.
    decoder.received(&[0]);
    Some(decoder.decode().ok()?.display_message().to_string())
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
