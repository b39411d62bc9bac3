//! The list of boards.

use anyhow::{Result, bail};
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
