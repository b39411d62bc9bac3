//! `qemu-test`: runs the scenarios in tests/scenarios.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Parser;

use super::harness;

/// The flags of `qemu-test`, which the scenarios' own program takes too.
#[derive(Parser)]
pub struct Arguments {
    /// Only this board's scenarios
    #[arg(long)]
    pub board: Option<String>,
    /// Only the scenarios whose names hold this
    pub filter: Option<String>,
    /// Add the slow scenarios that CI leaves out
    #[arg(long)]
    pub all: bool,
    /// List the scenarios instead of running them
    #[arg(long)]
    pub list: bool,
    /// How many to run at once
    #[arg(long, short, default_value = "2")]
    pub jobs: NonZeroUsize,
}

pub const PACKAGE: &str = "ravelin-scenarios";

pub fn execute(arguments: &Arguments) -> Result<u8> {
    harness::forward(PACKAGE, arguments.board.as_deref())
}
