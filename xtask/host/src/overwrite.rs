//! Keeps a command's output from taking the place of a file that cannot be made again.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, bail, ensure};

/// How the stored formats start, and what to call each.
const STORED: [(&[u8], &str); 4] = [
    (b"RVLNCARD", "a card, with its device's secret and data"),
    (b"RVLSTORE", "a secure store"),
    (b"RVLNSEAL", "a sealed blob"),
    (b"RVLENCFS", "an encrypted store's header"),
];
const PRIVATE_KEY: &str = "a private key";
const ZYNQ_FLASH_SIZE: u64 = 16 << 20;
/// The Zynq's vault is at the end of its flash, and has one of these labels in each of its formats.
const VAULT_SIZE: u64 = 1 << 20;
const VAULT_LABELS: [&[u8]; 2] = [b"RVLSTORE", b"RVLVAULT"];

/// Fails if `path` is a key, a card, stored data, or anything but a file.
pub fn check(path: &Path) -> Result<()> {
    let Ok(metadata) = path.metadata() else {
        return Ok(());
    };
    ensure!(
        metadata.is_file(),
        "cannot write {}: it is not a file",
        path.display()
    );
    if let Some(kind) = irreplaceable_kind(path, metadata.len()) {
        bail!(
            "{} is {kind}, which is never overwritten: move it away, or write somewhere else",
            path.display()
        );
    }
    Ok(())
}

/// Whether `path` is a file with a private key in PEM.
pub fn is_private_key(path: &Path) -> bool {
    let file = path.metadata().ok().filter(|file| file.is_file());
    file.is_some_and(|file| irreplaceable_kind(path, file.len()) == Some(PRIVATE_KEY))
}

fn irreplaceable_kind(path: &Path, length: u64) -> Option<&'static str> {
    const LARGEST_KEY: u64 = 64 << 10;
    let file = File::open(path).ok()?;
    let read = |offset, size: u64| {
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    };
    let has = |bytes: &[u8], text: &[u8]| memchr::memmem::find(bytes, text).is_some();
    let has_vault = |end: Vec<u8>| VAULT_LABELS.iter().any(|label| has(&end, label));
    let start = read(0, length.min(LARGEST_KEY))?;
    if let Some((_, kind)) = STORED.iter().find(|(magic, _)| start.starts_with(magic)) {
        Some(kind)
    } else if !start.contains(&0) && has(&start, b"PRIVATE KEY-----") {
        Some(PRIVATE_KEY)
    } else if length == ZYNQ_FLASH_SIZE && has_vault(read(length - VAULT_SIZE, VAULT_SIZE)?) {
        Some("a Zynq's flash, with its vault")
    } else {
        None
    }
}

/// Whether both paths lead to one file that exists.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(first).is_some_and(|found| identity(second) == Some(found))
}
