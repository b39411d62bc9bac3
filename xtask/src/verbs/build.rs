//! `build`: makes a board's image.

use anyhow::Result;
use clap::{ArgMatches, Args};

use super::board_flags::checked_board;
use crate::boards::BuildOptions;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<()> {
    let board = checked_board(&arguments.build, given)?;
    let _lock = arguments.build.lock_output()?;
    board.build(&arguments.build)
}
