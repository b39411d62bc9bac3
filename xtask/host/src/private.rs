//! Keys and secrets: where they are kept, and how their files are made.
//!
//! They cannot be made again, so they stay out of the cache and of `target/`, which users delete.
//! Only their owner may read them, they reach the disk before they are used, and nothing here
//! replaces one.

use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, Xdg};

use crate::files;

const NAME: &str = "ravelin";

/// The directory for development keys: `ravelin` in `$XDG_DATA_HOME` or `~/.local/share`.
pub fn data_dir() -> Result<PathBuf> {
    Ok(base_directories()?.data_dir().join(NAME))
}

/// The directory for emulated devices' secrets: `ravelin` in `$XDG_STATE_HOME` or `~/.local/state`.
pub fn state_dir() -> Result<PathBuf> {
    let state = base_directories()?.state_dir();
    Ok(state.context("there is no state directory")?.join(NAME))
}

fn base_directories() -> Result<Xdg> {
    Xdg::new().context("there is no home directory to keep keys in: set HOME")
}

/// Creates a directory and its missing parents, for their owner only.
pub fn create_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Creates an owner-only file in one step, with its directory. Returns false, and changes nothing,
/// if the name is taken.
pub fn create(path: &Path, contents: &[u8]) -> Result<bool> {
    let directory = files::directory_of(path);
    create_dir(directory)?;
    let create = || -> std::io::Result<bool> {
        let file = files::temporary_in(directory, 0o600)?;
        file.as_file().write_all(contents)?;
        file.as_file().sync_all()?;
        match file.keep(|file| file.persist_noclobber(path)) {
            Ok(_) => File::open(directory)?.sync_all().map(|()| true),
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(failure.error),
        }
    };
    create().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a file, first creating it from `make` if it is missing. Commands that race to create it
/// all get the winner's contents.
pub fn read_or_create(path: &Path, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    if path.symlink_metadata().is_err() {
        create(path, &make()?)?;
    }
    files::read(path)
}

/// 32 bytes from the system's random source.
pub fn random_secret() -> Result<[u8; 32]> {
    let mut secret = [0; _];
    getrandom::getrandom(&mut secret).context("cannot read the system's random source")?;
    Ok(secret)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn file_and_its_new_directories_are_for_their_owner_only() {
        let root = tempfile::tempdir().unwrap();
        assert!(create(&root.path().join("a/b/key"), b"secret").unwrap());
        for (name, mode) in [("a", 0o700), ("a/b", 0o700), ("a/b/key", 0o600)] {
            let permissions = fs::metadata(root.path().join(name)).unwrap().permissions();
            assert_eq!(permissions.mode() & 0o777, mode, "{name}");
        }
    }

    #[test]
    fn existing_file_is_never_replaced() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("key");
        assert!(create(&path, b"first").unwrap());
        assert!(!create(&path, b"second").unwrap());
        assert_eq!(files::read(&path).unwrap(), b"first");
        assert_eq!(files::walk(root.path()).unwrap(), [path]);
    }

    #[test]
    fn commands_that_race_all_get_one_secret() {
        let root = tempfile::tempdir().unwrap();
        let path = &root.path().join("secret");
        let all_found_none = &std::sync::Barrier::new(8);
        std::thread::scope(|scope| {
            for number in 0..8 {
                scope.spawn(move || {
                    let make = || {
                        all_found_none.wait();
                        Ok(vec![number; 32])
                    };
                    let secret = read_or_create(path, make).unwrap();
                    assert_eq!(secret, files::read(path).unwrap());
                });
            }
        });
    }
}
