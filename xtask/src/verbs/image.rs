//! `image`: makes a card that is ready to flash.

use anyhow::Result;
use clap::{ArgMatches, Args};

use crate::boards::{self, BuildOptions, CardOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    card: CardOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<()> {
    let board = boards::checked(&arguments.build, given)?;
    let _lock = arguments.build.lock_output()?;
    board.card(&arguments.build, &arguments.card)
}
