//! Keys and signed releases, made with the tool.

use std::path::{Path, PathBuf};

use crate::{CardFile, Case, Invocation, Result};

/// An owner with a key, who releases the bare-metal guest `update`.
pub struct Owner<'a> {
    /// Where the files go.
    pub case: &'a Case,
    /// The private key's file.
    pub key: PathBuf,
    guest: PathBuf,
}

impl<'a> Owner<'a> {
    /// Makes the key and builds the guest.
    pub fn new(case: &'a Case) -> Result<Self> {
        Ok(Self {
            case,
            key: keygen(case, "key")?,
            guest: case.guest("update")?,
        })
    }

    /// `build`, with the key and a version, and so with no shell.
    pub fn build_closed(&self, version: u64) -> Invocation {
        let build = self.case.build().flag("--key", &self.key);
        build.flag("--image-version", version.to_string())
    }

    /// The same with the shell, which `run --sd` needs for `--exec`.
    pub fn build(&self, version: u64) -> Invocation {
        self.build_closed(version).arg("--shell")
    }

    /// The same, trusting the key of [`Case::ta`], and with these other changes to board.toml.
    pub fn build_with_tas(&self, version: u64, changes: &str) -> Result<Invocation> {
        let changes = format!("trusted-os.ta-keys = ['development']\n{changes}");
        Ok(self
            .build(version)
            .flag("--config", self.case.config(&changes)?))
    }

    /// `build` for the small guest, with these words on its command line.
    pub fn build_small(&self, version: u64, words: &str) -> Invocation {
        let build = self.build_closed(version).flag("--kernel", &self.guest);
        build.flag("--append", words)
    }

    /// `image` for a release that exists.
    pub fn image(&self, release: &Path) -> Invocation {
        let image = self.case.for_board("image").flag("--image", release);
        image.flag("--key", self.key.with_added_extension("pub"))
    }

    /// A new card with that release.
    pub fn flash(&self, release: &Path) -> Result<CardFile> {
        CardFile::made_by(self.image(release))
    }
}

/// Makes a signing key, and returns its path.
pub fn keygen(case: &Case, name: &str) -> Result<PathBuf> {
    case.tool("keygen")
        .flag("--out", case.path(name))
        .succeed()?;
    Ok(case.path(name))
}

/// Runs `build`, and returns its signed image.
pub fn release(build: Invocation) -> Result<PathBuf> {
    Ok(build.succeed()?.dir.join("ravelin.img"))
}
