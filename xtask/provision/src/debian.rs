//! Debian packages of any architecture, unpacked with their dependencies and never installed.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_host::{files, process, progress};

use super::cache::cached_unless;
use super::system_program;

pub(super) const SUITE: &str = "trixie";
/// Part of each item's name, and raised whenever what an item holds changes.
const LAYOUT: u32 = 1;

/// Keeps the version and the list of files of each package in $PACKAGES, beside the root.
const RECORD_PACKAGES: &str = r#"#!/bin/sh -e
for name in $PACKAGES; do
    for deb in "$1/var/cache/apt/archives/$name"_*.deb; do
        dpkg-deb --field "$deb" Version >"$1/../$name.version"
        dpkg-deb --fsys-tarfile "$deb" | tar --list --quoting-style=literal >"$1/../$name.list"
    done
done"#;

/// A directory of unpacked packages.
#[derive(Clone, Debug)]
pub struct DebianRoot(PathBuf);

/// Unpacks Debian 13's `packages` for `architecture` (`arm64`, `armhf`), from any component.
pub fn debian(architecture: &str, packages: &[&str]) -> Result<DebianRoot> {
    unpack(architecture, packages, false)
}

/// Like [`debian`], but replaces the versions in the cache with the latest.
pub fn debian_latest(architecture: &str, packages: &[&str]) -> Result<DebianRoot> {
    unpack(architecture, packages, true)
}

fn unpack(architecture: &str, packages: &[&str], refresh: bool) -> Result<DebianRoot> {
    let mut packages = packages.to_vec();
    packages.sort_unstable();
    packages.dedup();
    for package in &packages {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
        ensure!(
            package.starts_with(char::is_alphanumeric) && package.chars().all(allowed),
            "`{package}` is not the name of a Debian package"
        );
    }
    let first = packages.first().context("no Debian package was named")?;
    let name = format!(
        "debian{LAYOUT}-{SUITE}-{architecture}-{first}-{}",
        files::fingerprint(&packages)
    );
    let subject = format!("Debian 13's {} for {architecture}", packages.join(", "));
    let item = cached_unless(refresh, &name, &subject, |directory| {
        files::write_executable(directory.join("record-packages"), RECORD_PACKAGES)?;
        let mut mmdebstrap = mmdebstrap()?;
        mmdebstrap
            .arg(format!("--architectures={architecture}"))
            .arg(format!("--include={}", packages.join(",")))
            .arg("--extract-hook=./record-packages")
            .current_dir(directory)
            .env("PACKAGES", packages.join(" "))
            .arg(SUITE)
            .arg(directory.join("root"));
        progress::run(&mut mmdebstrap, "Unpacking", &subject).context(
            "this needs the network once, and a debian-archive-keyring that knows Debian 13",
        )
    })?;
    Ok(DebianRoot(item.join("root")))
}

/// The command that unpacks packages, from any component.
pub(super) fn mmdebstrap() -> Result<Command> {
    let tools = ["mmdebstrap", "debian-archive-keyring"];
    let mut command = process::command(system_program("mmdebstrap", &tools)?);
    // The other unprivileged modes leave files that the user does not own.
    let mode = if process::is_root() {
        "--mode=root"
    } else {
        "--mode=chrootless"
    };
    command.args([
        mode,
        "--variant=extract",
        // With the host's /dev mounted in it, an interrupted root could not be removed safely.
        "--skip=chroot/mount",
        "--components=main,contrib,non-free,non-free-firmware",
    ]);
    Ok(command)
}

impl DebianRoot {
    /// The directory itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The version of `package`, which was asked for by name.
    pub fn version_of(&self, package: &str) -> Result<String> {
        let version = files::read(self.0.with_file_name(format!("{package}.version")))?;
        Ok(String::from_utf8_lossy(&version).trim().to_owned())
    }

    /// The absolute paths of the files and links of `package`, which was asked for by name.
    pub fn files_of(&self, package: &str) -> Result<Vec<String>> {
        let list = files::read(self.0.with_file_name(format!("{package}.list")))?;
        let list = String::from_utf8_lossy(&list);
        let paths = list.lines().filter(|line| !line.ends_with('/'));
        Ok(paths
            .map(|line| line.trim_start_matches('.').to_owned())
            .collect())
    }

    /// The host's path for the packages' `path`. Symbolic links are followed inside the root, so
    /// that an absolute one never leads to the host's file of that name.
    pub fn file(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        const MOST_LINKS: usize = 40;
        let path = path.as_ref();
        let mut remaining = path.to_owned();
        let mut resolved = PathBuf::new();
        let mut links = 0;
        loop {
            let mut components = remaining.components();
            let Some(next) = components.next() else { break };
            let mut rest = components.as_path().to_owned();
            match next {
                Component::Normal(name) => match fs::read_link(self.0.join(&resolved).join(name)) {
                    Ok(_) if links == MOST_LINKS => bail!("{} is a loop of links", path.display()),
                    Ok(target) => {
                        links += 1;
                        rest = target.join(rest);
                    }
                    Err(_) => resolved.push(name),
                },
                Component::ParentDir => _ = resolved.pop(),
                Component::RootDir => resolved.clear(),
                Component::CurDir | Component::Prefix(_) => {}
            }
            remaining = rest;
        }
        let file = self.0.join(resolved);
        ensure!(
            file.exists(),
            "{} has no {}",
            self.0.display(),
            path.display()
        );
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_never_lead_out_of_the_root() {
        let directory = tempfile::tempdir().unwrap();
        let root = DebianRoot(directory.path().to_owned());
        let inside = root.0.join("etc/passwd");
        files::write(&inside, "inside").unwrap();
        symlink("/etc", root.0.join("absolute")).unwrap();
        symlink("../../../etc/passwd", root.0.join("relative")).unwrap();
        symlink("loop", root.0.join("loop")).unwrap();
        assert_eq!(root.file("/absolute/passwd").unwrap(), inside);
        assert_eq!(root.file("relative").unwrap(), inside);
        assert!(root.file("loop").is_err());
    }
}
