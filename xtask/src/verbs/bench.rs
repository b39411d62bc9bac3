//! `bench`: runs the benchmarks in tests/bench.

use anyhow::Result;
use clap::Parser;

use super::harness;

/// The flags of `bench`, which the benchmarks' own program takes too.
#[derive(Parser)]
pub struct Arguments {
    /// Only this board's rows
    #[arg(long)]
    pub board: Option<String>,
    /// Only the rows whose names hold this
    pub filter: Option<String>,
    /// Print the rows as JSON
    #[arg(long)]
    pub json: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    harness::forward("ravelin-bench", arguments.board.as_deref())
}
