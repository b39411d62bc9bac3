//! Compresses an initramfs as Linux can unpack it, and looks inside one.

use std::io::{Read, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

/// Linux could not unpack more in the RAM of any board of ours.
const LARGEST: u64 = 512 << 20;

/// `archive` for a kernel with `CONFIG_RD_GZIP`, which all of Debian's have. The same archive
/// always gives the same bytes.
pub fn compress_initramfs(archive: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(archive)?;
    Ok(encoder.finish()?)
}

/// An initramfs, to be searched. Of its compressed archives, only one that is first and gzipped
/// can be seen into.
pub struct InitramfsContents<'a> {
    stored: &'a [u8],
    unpacked: Vec<u8>,
}

impl<'a> InitramfsContents<'a> {
    /// Unpacks what it can of `stored`.
    pub fn new(stored: &'a [u8]) -> Self {
        let mut unpacked = Vec::new();
        // It may not be gzipped at all. Of a damaged one, Linux too keeps the start.
        _ = GzDecoder::new(stored)
            .take(LARGEST)
            .read_to_end(&mut unpacked);
        Self { stored, unpacked }
    }

    /// Whether a file's name or contents hold `text`.
    pub fn holds(&self, text: impl AsRef<[u8]>) -> bool {
        let finder = memchr::memmem::Finder::new(&text);
        finder.find(&self.unpacked).is_some() || finder.find(self.stored).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_in_a_compressed_archive_and_in_a_plain_one_after_it() {
        let first = "first ".repeat(100);
        let packed = compress_initramfs(first.as_bytes()).unwrap();
        assert!(packed.len() < first.len());
        let both = [&packed[..], b"\0\0second"].concat();
        let contents = InitramfsContents::new(&both);
        assert!(contents.holds(&first) && contents.holds("second"));
        assert!(!contents.holds("third"));
        assert!(InitramfsContents::new(b"plain").holds("plain"));
    }
}
