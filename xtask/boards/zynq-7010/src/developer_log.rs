//! Decodes the loader's and the kernel's `defmt` frames, which share the console with partitions.

use anyhow::Result;
use ravelin_tool_qemu::FirmwareLog;
use ravelin_zynq_7010::{KERNEL_FRAME_MARK, LOADER_FRAME_MARK};

use super::image::Built;

/// Replaces frames with their text. A frame can come in the middle of a partition's line, and its
/// text then waits for the end of that line.
#[derive(Default)]
pub struct DeveloperLog {
    loader: FirmwareLog,
    kernel: FirmwareLog,
    /// The mark of the frame that is arriving.
    frame: Option<u8>,
    is_mid_line: bool,
    decoded: String,
}

impl DeveloperLog {
    /// None, unless the firmware was built with `DEFMT_LOG`.
    pub fn of(built: &Built) -> Result<Option<Self>> {
        if std::env::var_os("DEFMT_LOG").is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            loader: FirmwareLog::new(&built.loader)?,
            kernel: FirmwareLog::new(&built.kernel)?,
            ..Self::default()
        }))
    }

    /// What to show for these bytes from the console.
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::new();
        for &byte in bytes {
            if [LOADER_FRAME_MARK, KERNEL_FRAME_MARK].contains(&byte) {
                self.frame = Some(byte);
                // This is the mark that `FirmwareLog` knows.
                self.feed(KERNEL_FRAME_MARK);
            } else if self.frame.is_some() {
                self.feed(byte);
                self.frame.take_if(|_| byte == b'\n');
            } else {
                shown.push(byte);
                self.is_mid_line = byte != b'\n';
            }
            if !self.is_mid_line {
                shown.extend(std::mem::take(&mut self.decoded).bytes());
            }
        }
        shown
    }

    fn feed(&mut self, byte: u8) {
        let log = match self.frame {
            Some(LOADER_FRAME_MARK) => &mut self.loader,
            _ => &mut self.kernel,
        };
        for line in log.feed(&[byte]) {
            self.decoded += &(line + "\r\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frame_in_the_middle_of_a_line_is_shown_after_it() {
        let mut log = DeveloperLog::default();
        assert_eq!(log.decode(b"alpha: he\x1d0"), b"alpha: he");
        let rest = "llo\r\nravelin: unreadable log frame 01\r\nbeta";
        assert_eq!(log.decode(b"1\nllo\r\nbeta"), rest.as_bytes());
    }
}
