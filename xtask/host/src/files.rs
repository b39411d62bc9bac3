//! File operations whose errors name the file, and which never leave half of one behind.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::interrupt::Temporary;
use crate::process::status;
use crate::{Size, overwrite};

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a file of the user's, which may be huge or endless, unless it is over `limit` bytes.
pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let context = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(context)?;
    let stated = file.metadata().with_context(context)?.len();
    let mut bytes = Vec::new();
    if stated <= limit {
        file.take(limit + 1)
            .read_to_end(&mut bytes)
            .with_context(context)?;
    }
    ensure!(
        stated.max(bytes.len() as u64) <= limit,
        "{} is too large: the limit is {}",
        path.display(),
        Size(limit)
    );
    Ok(bytes)
}

/// Replaces a file in one step, creating its directory. A file that would not change keeps its
/// date, so that generated sources cause no rebuild. A key, a card or stored data is never replaced.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path.as_ref(), contents.as_ref(), 0o666)
}

/// Like [`write()`], for a program.
pub fn write_executable(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path.as_ref(), contents.as_ref(), 0o777)
}

/// Like [`write()`], for a file that holds secrets and can be made again.
pub fn write_owner_only(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(path.as_ref(), contents.as_ref(), 0o600)
}

fn write_with_mode(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let same_size = fs::metadata(path).is_ok_and(|old| old.len() == contents.len() as u64);
    if same_size && fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    replace(path, contents, mode)
}

fn replace(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    overwrite::check(path)?;
    let directory = directory_of(path);
    create_dir(directory)?;
    let replace = || -> io::Result<()> {
        let file = temporary_in(directory, mode)?;
        file.as_file().write_all(contents)?;
        file.keep(|file| file.persist(path))?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// A new file with these permission bits, which is removed when it is dropped or a signal ends the tool.
pub fn temporary_in(directory: &Path, mode: u32) -> io::Result<Temporary<NamedTempFile>> {
    let permissions = fs::Permissions::from_mode(mode);
    Temporary::new(|| {
        tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(directory)
    })
}

/// Fails, with the system's reason, if a file exists and cannot be written.
pub fn check_writable(path: &Path) -> Result<()> {
    if path.is_file() {
        let file = File::options().write(true).open(path);
        file.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The directory that holds `path`, which is `.` for a bare name.
pub fn directory_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// Creates a directory and its parents.
pub fn create_dir(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Every file and symbolic link under `directory`, sorted. Links are not followed.
pub fn walk(directory: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let directory = directory.as_ref();
    let entries =
        fs::read_dir(directory).with_context(|| format!("cannot list {}", directory.display()))?;
    let mut found = Vec::new();
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.extend(walk(entry.path())?);
        } else {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// Takes an exclusive lock that lasts until the result is dropped or the process dies.
pub fn lock(path: &Path, subject: &str) -> Result<File> {
    create_dir(path.parent().unwrap_or(Path::new(".")))?;
    let context = || format!("cannot lock {}", path.display());
    let directory = directory_of(path).display();
    let file = File::create(path).with_context(|| format!("cannot write in {directory}"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            status(
                "Waiting",
                format_args!("for another command using {subject}"),
            );
            file.lock().with_context(context)?;
        }
        other => other.with_context(context)?,
    }
    Ok(file)
}

/// Sixteen hexadecimal digits that identify `parts`, for naming cached results.
pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part.as_ref().len().to_le_bytes());
        hash.update(part);
    }
    format!("{:.16x}", hash.finalize())
}
