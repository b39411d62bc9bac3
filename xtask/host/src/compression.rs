//! Recognises an image that is still packed as it was downloaded.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};

/// How each format starts, its name, and the command that unpacks it.
const FORMATS: [(&[u8], &str, &str); 6] = [
    (b"\xfd7zXZ", "xz", "unxz --keep"),
    (b"\x1f\x8b", "gzip", "gunzip --keep"),
    (b"PK\x03\x04", "zip", "unzip"),
    (b"\x28\xb5\x2f\xfd", "zstd", "unzstd"),
    (b"BZh", "bzip2", "bunzip2 --keep"),
    (b"7z\xbc\xaf\x27\x1c", "7-Zip", "7z x"),
];

/// Fails if `path` is a compressed file. Any other fault is left for its reader to name.
pub fn refuse(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    // Reading a pipe would take the bytes away.
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(8).read_to_end(&mut start));
    }
    if let Some((_, name, command)) = FORMATS.iter().find(|(magic, ..)| start.starts_with(magic)) {
        bail!(
            "{} is compressed with {name}: unpack it first, with `{command}`",
            path.display()
        );
    }
    Ok(())
}
