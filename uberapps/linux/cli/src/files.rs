//! The files that a command reads and writes. A missing name, or `-`, is a standard stream.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::failure::{Code, Failure};
use crate::json::{self, Object};

fn named(name: Option<&OsStr>) -> Option<&Path> {
    name.filter(|&name| name != "-").map(Path::new)
}

/// How an error names it.
pub fn title(name: Option<&OsStr>) -> String {
    named(name).map_or("the input".into(), |path| path.display().to_string())
}

/// Passes it to `work`.
pub fn with_input<T>(
    name: Option<&OsStr>,
    work: impl FnOnce(&mut dyn Read) -> io::Result<T>,
) -> Result<T, Failure> {
    match named(name) {
        Some(path) => File::open(path).and_then(|mut file| work(&mut file)),
        None => work(&mut io::stdin()),
    }
    .map_err(|error| {
        Failure::new(
            Code::Failed,
            format!("cannot read {}: {error}", title(name)),
        )
    })
}

/// Its first `limit` bytes.
pub fn read_start(name: Option<&OsStr>, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    with_input(name, |input| {
        input.take(limit as u64).read_to_end(&mut bytes)
    })?;
    Ok(bytes)
}

/// All of it, if that is at most `limit` bytes.
pub fn read(name: Option<&OsStr>, limit: usize) -> Result<Vec<u8>, Failure> {
    let bytes = read_start(name, limit + 1)?;
    if bytes.len() > limit {
        let message = format!("{} is over the limit of {limit} bytes", title(name));
        return Err(Failure::new(Code::Failed, message));
    }
    Ok(bytes)
}

/// Replaces a file whole or not at all, for its owner only. Else prints the bytes, or their JSON.
pub fn write(name: Option<&OsStr>, bytes: &[u8], json: bool) -> Result<(), Failure> {
    let failure = |what: &dyn std::fmt::Display, error| {
        Failure::new(Code::Failed, format!("cannot write {what}: {error}"))
    };
    if let Some(path) = named(name) {
        return replace(path, bytes).map_err(|error| failure(&path.display(), error));
    }
    let mut out = io::stdout();
    match json {
        true => writeln!(
            out,
            "{}",
            json::line(&Object(&[("hex", hex::encode(bytes))]))
        ),
        false => out.write_all(bytes).and_then(|()| out.flush()),
    }
    .map_err(|error| failure(&"the output", error))
}

/// Refuses to print a binary format on a terminal, where it would be lost.
pub fn require_destination(name: Option<&OsStr>, json: bool) -> Result<(), Failure> {
    if named(name).is_none() && !json && io::stdout().is_terminal() {
        return Err(Failure::usage(
            "the output is binary: give --out FILE, or redirect it",
        ));
    }
    Ok(())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().unwrap_or(&path);
    // A power cut can leave one behind, and boot scripts get the same process ids each time.
    let partial = directory.join(format!(".ravelin-{:x}", RandomState::new().hash_one(())));
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&partial)?;
    let written = file.write_all(bytes).and_then(|()| file.sync_all());
    written
        .and_then(|()| fs::rename(&partial, &path))
        .inspect_err(|_| _ = fs::remove_file(&partial))?;
    File::open(directory)?.sync_all()
}
