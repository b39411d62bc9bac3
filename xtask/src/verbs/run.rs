//! `run`: makes a board's image and boots it in QEMU.

use anyhow::Result;
use clap::{ArgMatches, Args};

use crate::boards::{BuildOptions, RunOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    run: RunOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<u8> {
    arguments
        .build
        .checked_board(given)?
        .run(&arguments.build, &arguments.run)
}
