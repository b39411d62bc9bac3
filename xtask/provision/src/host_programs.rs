//! Debian 13's programs for this host, run from the cache through their own dynamic loader.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use ravelin_tool_host::{files, process};

use super::{DebianRoot, debian};

/// Unpacked packages whose programs run here, whatever the host's own distribution.
pub struct HostPrograms {
    root: DebianRoot,
    libraries: PathBuf,
    loader: &'static str,
}

impl HostPrograms {
    /// Obtains these packages.
    pub fn of(packages: &[&str]) -> Result<Self> {
        let (architecture, triplet, loader) = match std::env::consts::ARCH {
            "x86_64" => ("amd64", "x86_64-linux-gnu", "ld-linux-x86-64.so.2"),
            "aarch64" => ("arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1"),
            other => bail!("Debian's programs are not unpacked on {other} hosts"),
        };
        let root = debian(architecture, packages)?;
        Ok(Self {
            libraries: root.file(format!("usr/lib/{triplet}"))?,
            root,
            loader,
        })
    }

    /// The packages' files.
    pub fn root(&self) -> &DebianRoot {
        &self.root
    }

    /// A command that starts the program at `path` in the packages, such as `usr/bin/ssh`.
    pub fn command(&self, path: &str) -> Result<Command> {
        let name = Path::new(path).file_name().context("it names no file")?;
        let mut command = process::command(self.libraries.join(self.loader));
        // A program's private libraries are in a directory of its name, if it has any.
        let search = std::env::join_paths([&self.libraries, &self.libraries.join(name)])?;
        command.arg("--library-path").arg(search);
        command.arg("--argv0").arg(name).arg(self.root.file(path)?);
        Ok(command)
    }

    /// Writes a script of the program's name in `directory`, for others to find on `PATH`.
    pub fn write_launcher(&self, path: &str, directory: &Path) -> Result<()> {
        let command = self.command(path)?;
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words = shlex::bytes::try_join(words.map(OsStr::as_encoded_bytes))?;
        let script = [b"#!/bin/sh\nexec ", &words[..], b" \"$@\"\n"].concat();
        let name = Path::new(path).file_name().unwrap_or_default();
        files::write_executable(directory.join(name), script)
    }
}
