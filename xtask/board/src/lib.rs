//! The [`Board`] trait: all that the tool's verbs need from a board, and the flags that they pass it.

pub mod device_secret;
mod options;

use anyhow::{Result, bail};
pub use options::{BuildOptions, CardOptions, CopiedFile, RunOptions};
use ravelin_tool_size::Component;

/// A board that the tool can build for and emulate.
pub trait Board: Sync {
    /// The value of `--board`.
    fn name(&self) -> &'static str;

    /// The flags of [`BuildOptions`] and [`RunOptions`] that it takes beyond the common ones,
    /// without their dashes. The tool refuses the others.
    fn flags(&self) -> &'static [&'static str] {
        &[]
    }

    /// The flags of [`CardOptions`] that [`Self::card`] takes, for `--help`.
    fn card_flags(&self) -> &'static [&'static str] {
        &[]
    }

    /// Builds the image into [`BuildOptions::out_dir`], and prints its memory map and sizes.
    fn build(&self, options: &BuildOptions) -> Result<()>;

    /// Builds the image, and writes a card that boots it into [`BuildOptions::out_dir`].
    fn card(&self, _build: &BuildOptions, _card: &CardOptions) -> Result<()> {
        bail!(
            "the tool makes no card for {}: `build` writes what to flash",
            self.name()
        )
    }

    /// Builds and boots the image, keeping stdout for the guest. Returns the exit status.
    fn run(&self, build: &BuildOptions, run: &RunOptions) -> Result<u8>;

    /// Runs `Firmware::clippy` on all its firmware and guest programs, and
    /// compiles its C with `Gcc::strict`.
    fn lint(&self) -> Result<()>;

    /// Builds the default image and lists its parts, for `size`.
    fn components(&self, _options: &BuildOptions) -> Result<Vec<Component>> {
        Ok(Vec::new())
    }
}
