//! `test`: everything that CI checks.

use anyhow::Result;
use clap::Args;

use super::harness::Tool;
use super::qemu_test;
use crate::process::{self, status};
use crate::{boards, workspace};

#[derive(Args)]
pub struct Arguments {
    /// Only lint this board's firmware, and run its scenarios
    #[arg(long)]
    board: Option<String>,
    /// Stop after the lints
    #[arg(long)]
    lint: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let tool = Tool::pin()?;
    let boards = boards::select(arguments.board.as_deref())?;
    let whole_workspace = arguments.board.is_none();
    if whole_workspace {
        cargo(&["fmt", "--all", "--check"])?;
        cargo(&[
            "clippy",
            "--workspace",
            "--all-targets",
            "--",
            "--deny=warnings",
        ])?;
    }
    for board in boards {
        board.lint()?;
    }
    if arguments.lint {
        return Ok(0);
    }
    if whole_workspace {
        cargo(&["test", "--workspace"])?;
    }
    status("Running", "cargo xtask qemu-test");
    let selection = arguments
        .board
        .iter()
        .map(|board| format!("--board={board}").into());
    tool.run(qemu_test::PACKAGE, selection)
}

fn cargo(arguments: &[&str]) -> Result<()> {
    status("Running", format_args!("cargo {}", arguments.join(" ")));
    let status = process::cargo()
        .args(arguments)
        .current_dir(workspace::root()?)
        .status()?;
    anyhow::ensure!(status.success(), "`cargo {}` failed", arguments[0]);
    Ok(())
}
