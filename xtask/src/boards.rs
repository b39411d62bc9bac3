//! What the verbs need from a board, and the list of boards.

mod hikey;
mod linux_guest;
mod rpi3;
pub mod stm32;
mod zynq;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};

pub use crate::options::{
    BuildOptions, CardOptions, CopiedFile, MemoryDump, OutputLock, RunOptions,
};
use crate::size::Component;

/// Every board, one a line.
#[rustfmt::skip]
pub const BOARDS: &[&dyn Board] = &[
    &rpi3::Rpi3,
    &hikey::Hikey,
    &zynq::Zynq,
    &stm32::Stm32l475,
];

/// The flags that every board takes.
const COMMON: &[&str] = &[
    "board",
    "config",
    "out",
    "timeout",
    "gdb",
    "icount",
    "reboot",
    "dump",
    "qmp",
    "qemu-arg",
    "key",
    "production",
    "image-version",
];

/// A board that the tool can build for and emulate.
pub trait Board: Sync {
    /// The value of `--board`.
    fn name(&self) -> &'static str;

    /// The flags of [`BuildOptions`] and [`RunOptions`] that it takes beyond the common ones,
    /// without their dashes. The tool refuses the others.
    fn flags(&self) -> &'static [&'static str] {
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

    /// Runs [`crate::build::Firmware::clippy`] on all its firmware and guest programs, and
    /// compiles its C with [`crate::provision::Gcc::strict`].
    fn lint(&self) -> Result<()>;

    /// Builds the default image and lists its parts, for `size`.
    fn components(&self, _options: &BuildOptions) -> Result<Vec<Component>> {
        Ok(Vec::new())
    }
}

/// The board called `name`, in any letter case.
pub fn find(name: &str) -> Result<&'static dyn Board> {
    match BOARDS
        .iter()
        .find(|board| board.name().eq_ignore_ascii_case(name))
    {
        Some(board) => Ok(*board),
        None => {
            let names: Vec<_> = BOARDS.iter().map(|board| board.name()).collect();
            bail!(
                "there is no board `{name}`; the boards are {}",
                names.join(", ")
            )
        }
    }
}

/// The board called `name`, or all of them.
pub fn select(name: Option<&str>) -> Result<Vec<&'static dyn Board>> {
    name.map_or(Ok(BOARDS.to_vec()), |name| Ok(vec![find(name)?]))
}

impl BuildOptions {
    /// The board, once it is known to take every flag in `given`, and the flags agree.
    pub(crate) fn checked_board(&self, given: &ArgMatches) -> Result<&'static dyn Board> {
        let board = find(&self.board)?;
        let all = RunOptions::augment_args(Self::augment_args(Command::new("run")));
        for argument in all.get_arguments() {
            let (id, flag) = (argument.get_id(), argument.get_long().unwrap_or_default());
            let is_given = given.ids().any(|given| given == id)
                && given.value_source(id.as_str()) == Some(ValueSource::CommandLine);
            if is_given && !COMMON.contains(&flag) && !board.flags().contains(&flag) {
                bail!("--{flag} does not apply to the board {}", board.name());
            }
        }
        self.has_shell()?;
        Ok(board)
    }
}
