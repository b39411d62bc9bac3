//! Gives /var what the root's packages expect there, which an update may add to.

use std::os::unix::fs::symlink;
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

/// Makes `names` in `home` links to those in `factory`. What had such a name is kept beside it.
pub fn link_files(factory: &Path, home: &Path, names: &[&str]) -> Result<(), Failure> {
    let link = |name: &&str| {
        let (target, path) = (factory.join(name), home.join(name));
        if fs::read_link(&path).is_ok_and(|found| found == target) {
            return Ok(());
        }
        let is_copy = path.is_file() && fs::read(&path).ok() == fs::read(&target).ok();
        let mut spare = (1..).map(|number| home.join(format!("{name}.unused-{number}")));
        match spare.find(|path| path.symlink_metadata().is_err()) {
            Some(spare) if !is_copy => _ = fs::rename(&path, spare),
            _ => fs::remove_file(&path)?,
        }
        symlink(target, path)
    };
    names
        .iter()
        .try_for_each(link)
        .map_err(cannot("restore the shell's files"))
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
    fn planted_shell_file_is_set_aside() {
        let [factory, home] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (factory, home) = (factory.path(), home.path());
        fs::write(factory.join("rc"), "signed").unwrap();
        fs::write(home.join("rc"), "planted").unwrap();
        for _ in 0..2 {
            link_files(factory, home, &["rc"]).unwrap();
        }
        assert_eq!(fs::read(home.join("rc")).unwrap(), b"signed");
        assert_eq!(fs::read(home.join("rc.unused-1")).unwrap(), b"planted");
        assert_eq!(fs::read_dir(home).unwrap().count(), 2);
    }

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
        symlink(path("elsewhere"), path("var/linked")).unwrap();
        add_missing(&path("factory"), &path("var")).unwrap();
        assert_eq!(fs::read(path("var/lib/kept")).unwrap(), b"mine");
        assert_eq!(fs::read(path("var/lib/new/file")).unwrap(), b"new");
        assert!(!path("elsewhere/file").exists() && !path("var").join(STAGING).exists());
    }
}
