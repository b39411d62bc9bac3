//! Debian's own kernels, unmodified.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ravelin_tool_firmware::LinuxArch;
use ravelin_tool_provision::{self as provision, DebianRoot};

/// The value of `--guest`, the architecture and Debian's meta-package.
const GUESTS: [(&str, LinuxArch, &str); 3] = [
    ("debian-arm64", LinuxArch::Arm64, "linux-image-arm64"),
    ("debian-arm64-rt", LinuxArch::Arm64, "linux-image-rt-arm64"),
    ("debian-armhf", LinuxArch::Armhf, "linux-image-armmp"),
];

/// One of Debian's kernel packages, unpacked.
pub struct StockKernel {
    root: DebianRoot,
    release: String,
}

impl StockKernel {
    /// Obtains the guest called `name`, such as `debian-arm64`.
    pub fn named(name: &str) -> Result<Self> {
        Self::unpacked_by(provision::debian, name)
    }

    /// Like [`Self::named`], but replaces the one in the cache with Debian's latest.
    pub fn latest(name: &str) -> Result<Self> {
        Self::unpacked_by(provision::debian_latest, name)
    }

    fn unpacked_by(unpack: fn(&str, &[&str]) -> Result<DebianRoot>, name: &str) -> Result<Self> {
        let guest = GUESTS
            .iter()
            .find(|guest| guest.0.eq_ignore_ascii_case(name));
        let (_, architecture, package) = guest.with_context(|| {
            format!(
                "there is no guest `{name}`; the guests are {}",
                GUESTS.map(|guest| guest.0).join(", ")
            )
        })?;
        let root = unpack(architecture.debian_name(), &[package])?;
        let release = fs::read_dir(root.file("usr/lib/modules")?)?.next();
        let release = release
            .with_context(|| format!("{package} holds no kernel"))??
            .file_name();
        Ok(Self {
            root,
            release: release.to_string_lossy().into_owned(),
        })
    }

    /// Obtains the usual kernel of an architecture.
    pub fn default_for(architecture: LinuxArch) -> Result<Self> {
        Self::named(&format!("debian-{}", architecture.debian_name()))
    }

    /// What `uname -r` prints.
    pub fn release(&self) -> &str {
        &self.release
    }

    /// The kernel itself.
    pub fn image(&self) -> Result<PathBuf> {
        self.root.file(format!("boot/vmlinuz-{}", self.release))
    }

    /// One of its device trees. Only the 64-bit packages sort them by `vendor`.
    pub fn device_tree(&self, vendor: &str, name: &str) -> Result<PathBuf> {
        let directory = format!("usr/lib/linux-image-{}", self.release);
        self.root
            .file(format!("{directory}/{name}.dtb"))
            .or_else(|_| self.root.file(format!("{directory}/{vendor}/{name}.dtb")))
    }

    /// The directory of its modules.
    pub fn modules(&self) -> Result<PathBuf> {
        self.root.file(format!("usr/lib/modules/{}", self.release))
    }
}
