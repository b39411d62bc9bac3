//! Gives /var what the root's packages expect there, which an update may add to.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{cannot, run_program};
use crate::failure::Failure;

/// Copies wait here until they are whole and on the card.
const STAGING: &str = ".ravelin-partial";

/// Copies to `var` whatever `factory` has and it lacks. Nothing that is there is changed.
pub fn add_missing(factory: &Path, var: &Path) -> Result<(), Failure> {
    let (mut missing, staging) = (Vec::new(), var.join(STAGING));
    find_missing(factory, var, &mut missing).map_err(cannot("examine /var"))?;
    _ = fs::remove_dir_all(&staging);
    if missing.is_empty() {
        return Ok(());
    }
    fs::create_dir(&staging).map_err(cannot("write in /var"))?;
    let staged = |index: usize| staging.join(index.to_string());
    for (index, (from, _)) in missing.iter().enumerate() {
        run_program(
            Command::new("cp").arg("-a").arg(from).arg(staged(index)),
            &[],
            0,
        )?;
    }
    run_program(Command::new("sync").arg("-f").arg(var), &[], 0)?;
    (missing.iter().enumerate())
        .try_for_each(|(index, (_, to))| fs::rename(staged(index), to))
        .and_then(|()| fs::remove_dir(&staging))
        .map_err(cannot("write in /var"))
}

/// No link in `to` is followed, since any service may have left one.
fn find_missing(from: &Path, to: &Path, missing: &mut Vec<(PathBuf, PathBuf)>) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        match target.symlink_metadata() {
            Ok(found) if found.is_dir() && entry.file_type()?.is_dir() => {
                find_missing(&entry.path(), &target, missing)?;
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                missing.push((entry.path(), target));
            }
            other => _ = other?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_missing_is_added_and_no_link_is_followed() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        for (name, text) in [
            ("factory/lib/kept", "default"),
            ("factory/lib/new/file", "new"),
            ("factory/linked/file", "new"),
            ("var/lib/kept", "mine"),
            ("var/.ravelin-partial/0/file", "ne"),
            ("elsewhere/other", ""),
        ] {
            fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            fs::write(path(name), text).unwrap();
        }
        std::os::unix::fs::symlink(path("elsewhere"), path("var/linked")).unwrap();
        add_missing(&path("factory"), &path("var")).unwrap();
        assert_eq!(fs::read(path("var/lib/kept")).unwrap(), b"mine");
        assert_eq!(fs::read(path("var/lib/new/file")).unwrap(), b"new");
        assert!(!path("elsewhere/file").exists() && !path("var").join(STAGING).exists());
    }
}
