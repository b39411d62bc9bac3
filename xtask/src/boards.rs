//! The list of boards, and the check that a board takes the flags that it is given.

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
pub use ravelin_tool_board::{Board, BuildOptions, CardOptions, CopiedFile, RunOptions};
pub use ravelin_tool_stm32l475 as stm32;

/// Every board, one a line.
#[rustfmt::skip]
pub const BOARDS: &[&dyn Board] = &[
    &ravelin_tool_rpi3::Rpi3,
    &ravelin_tool_hikey::Hikey,
    &ravelin_tool_zynq_7010::Zynq,
    &ravelin_tool_stm32l475::Stm32l475,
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

/// The board, once it is known to take every flag in `given`, and the flags agree.
pub(crate) fn checked(options: &BuildOptions, given: &ArgMatches) -> Result<&'static dyn Board> {
    let board = find(&options.board)?;
    let all = RunOptions::augment_args(BuildOptions::augment_args(Command::new("run")));
    for argument in all.get_arguments() {
        let (id, flag) = (argument.get_id(), argument.get_long().unwrap_or_default());
        let is_given = given.ids().any(|given| given == id)
            && given.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        if is_given && !COMMON.contains(&flag) && !board.flags().contains(&flag) {
            bail!("--{flag} does not apply to the board {}", board.name());
        }
    }
    options.has_shell()?;
    Ok(board)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manual::assert_documented;

    #[test]
    fn every_board_has_a_paper() {
        for board in BOARDS {
            let name = board.name();
            assert!(ravelin_tool_size::paper(name).is_some(), "{name}");
        }
    }

    #[test]
    fn every_key_is_documented() {
        assert_documented::<ravelin_tool_rpi3::BoardToml>("rpi3");
        assert_documented::<ravelin_tool_hikey::BoardToml>("hikey");
        assert_documented::<ravelin_tool_zynq_7010::BoardToml>("zynq-7010");
        assert_documented::<ravelin_tool_stm32l475::BoardToml>("stm32l475");
    }
}
