//! `build`: makes a board's image.

use anyhow::Result;
use clap::{ArgMatches, Args};

use crate::boards::BuildOptions;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<()> {
    let board = arguments.build.checked_board(given)?;
    let _lock = arguments.build.lock_output()?;
    board.build(&arguments.build)
}
