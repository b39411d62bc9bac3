//! `run`: makes a board's image and boots it in QEMU.

use anyhow::Result;
use clap::{ArgMatches, Args};

use crate::boards::{BuildOptions, RunOptions};
use crate::{compression, files, overwrite};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    run: RunOptions,
}

pub fn execute(arguments: &Arguments, given: &ArgMatches) -> Result<u8> {
    let board = arguments.build.checked_board(given)?;
    overwrite::check_run(&arguments.build, &arguments.run)?;
    for disk in [&arguments.run.sd, &arguments.run.flash]
        .into_iter()
        .flatten()
    {
        compression::refuse(disk)?;
        files::check_writable(disk)?;
    }
    let output_lock = arguments.build.lock_output()?;
    let mut build = arguments.build.clone();
    build.signing.is_for_emulator = true;
    board.run(
        &build,
        &RunOptions {
            output_lock,
            ..arguments.run.clone()
        },
    )
}
