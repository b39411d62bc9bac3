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
    arguments
        .build
        .checked_board(given)?
        .build(&arguments.build)
}
