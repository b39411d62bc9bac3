//! Writes a key's files. Root may do that in a directory that a service owns, so no link is followed.

use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};

use super::User;
use crate::failure::{Code, Failure};

pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| {
        Failure::new(
            Code::Failed,
            format!("cannot {verb} {}: {error}", path.display()),
        )
    }
}

pub fn directory_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Creates it for `owner` if it is missing, and checks that it takes files.
pub fn prepare_directory(directory: &Path, owner: User) -> Result<(), Failure> {
    if !directory.is_dir() {
        fs::create_dir_all(directory).map_err(cannot("create", directory))?;
        if owner != User::current() {
            lchown(directory, Some(owner.0), None).map_err(cannot("give away", directory))?;
        }
    }
    (temporary_in(directory).and_then(|(path, _)| fs::remove_file(path)))
        .map_err(cannot("write in", directory))
}

/// The start of a file that is about to be replaced.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    // Without the flag, opening a pipe would wait for a writer.
    let file = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path);
    (file.and_then(|file| file.take(4096).read_to_end(&mut bytes)))
        .map_err(cannot("read", path))?;
    Ok(bytes)
}

/// Replaces a file whole or not at all.
pub fn replace(path: &Path, text: &str, mode: u32, owner: User) -> Result<(), Failure> {
    let directory = directory_of(path);
    let (partial, mut file) = temporary_in(directory).map_err(cannot("write", path))?;
    let mut write = || {
        file.write_all(text.as_bytes())?;
        file.set_permissions(Permissions::from_mode(mode))?;
        if owner != User::current() {
            fchown(&file, Some(owner.0), None)?;
        }
        file.sync_all()?;
        fs::rename(&partial, path)?;
        File::open(directory)?.sync_all()
    };
    (write().inspect_err(|_| _ = fs::remove_file(&partial))).map_err(cannot("write", path))
}

fn temporary_in(directory: &Path) -> io::Result<(PathBuf, File)> {
    let path = directory.join(format!(".ravelin-{:x}", RandomState::new().hash_one(())));
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path)?;
    Ok((path, file))
}
