//! `run`: makes a board's image and boots it in QEMU.

use anyhow::Result;
use clap::{ArgMatches, Args};

use super::board_flags::checked_board;
use crate::boards::{BuildOptions, RunOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    run: RunOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<u8> {
    let board = checked_board(&arguments.build, given)?;
    let (mut build, mut run) = (arguments.build.clone(), arguments.run.clone());
    run.check_files(&build)?;
    run.emulator.output_lock = build.lock_output()?;
    build.signing.is_for_emulator = true;
    board.run(&build, &run)
}
