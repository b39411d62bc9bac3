//! `build`: makes a board's image.

use anyhow::Result;
use clap::{ArgMatches, Args};

use crate::boards::{self, BuildOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<()> {
    let board = boards::checked(&arguments.build, given)?;
    let _lock = arguments.build.lock_output()?;
    board.build(&arguments.build)
}
