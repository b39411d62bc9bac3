//! What `cargo xtask` runs: builds the tool, then becomes it.
//!
//! `cargo run` prints two lines even when there is nothing to build, and with `--quiet` it hides a
//! first build of over a minute. So the alias quietly runs this program, which has no dependencies
//! and builds at once, and this shows Cargo's progress only when there is some.

use std::env;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

const TOOL: &str = "ravelin-tool";

fn main() -> ExitCode {
    if let Err(error) = launch() {
        eprintln!("error: cannot start {TOOL}: {error}");
    }
    ExitCode::FAILURE
}

/// Returns only if the tool did not start.
fn launch() -> io::Result<()> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--package", TOOL]);
    if io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none() {
        cargo.arg("--color=always");
    }
    let mut build = cargo.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let messages = build.stderr.take().map(BufReader::new);
    for line in messages.into_iter().flat_map(BufRead::lines) {
        let line = line?;
        if !(line.contains("Finished") && line.contains("target(s) in")) {
            eprintln!("{line}");
        }
    }
    if !build.wait()?.success() {
        return Ok(());
    }
    let tool = env::current_exe()?.with_file_name(TOOL);
    Err(Command::new(tool).args(env::args_os().skip(1)).exec())
}
