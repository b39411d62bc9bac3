//! `image`: makes a card that is ready to flash.

use anyhow::Result;
use clap::{ArgMatches, Args};

use super::board_flags::checked_board;
use crate::boards::{BuildOptions, CardOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    card: CardOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<()> {
    let board = checked_board(&arguments.build, given)?;
    let _lock = arguments.build.lock_output()?;
    board.card(&arguments.build, &arguments.card)
}
