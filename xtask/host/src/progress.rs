//! Runs a program that may take long: shows that it is alive, and its own output only if it fails.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::excerpt;
use crate::process::{name, status};

/// A command that has nothing to do ends before this, and so prints nothing.
const FIRST_REPORT: Duration = Duration::from_secs(2);
const BETWEEN_REPORTS: Duration = Duration::from_secs(10);

/// Runs `command` to its end. `verb` and `subject` say what it does, as for [`status`].
pub fn run(command: &mut Command, verb: &str, subject: &str) -> Result<()> {
    let output = output(command, verb, subject)?;
    if !output.status.success() {
        eprint!("{}", String::from_utf8_lossy(&output.stdout));
    }
    check(command, &output)
}

/// Like [`run`], for a caller that reads the command's stdout, and then calls [`check`].
pub fn output(command: &mut Command, verb: &str, subject: &str) -> Result<Output> {
    let report = |elapsed: Duration, line: &str| {
        // Cargo ends a line with the crate's directory.
        let line = line.split(" (").next().unwrap_or_default().trim();
        let line = excerpt::shorten(line, excerpt::LINE / 2);
        let (seconds, colon) = (elapsed.as_secs(), if line.is_empty() { "" } else { ": " });
        status(verb, format_args!("{subject} [{seconds} s{colon}{line}]"));
    };
    watch(command, FIRST_REPORT, report)
}

/// Fails if the command did, after showing all that it wrote to stderr. Otherwise shows only
/// Cargo's own warnings, such as those of a build script.
pub fn check(command: &Command, output: &Output) -> Result<()> {
    let status = output.status;
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        if !status.success() || line.starts_with("warning: ") {
            eprintln!("{line}");
        }
    }
    ensure!(status.success(), "`{}` failed ({status})", name(command));
    Ok(())
}

/// Collects the output. From `due` on, gives `report` the time taken and stderr's latest line.
fn watch(
    command: &mut Command,
    mut due: Duration,
    mut report: impl FnMut(Duration, &str),
) -> Result<Output> {
    command.stdin(Stdio::null());
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = child.with_context(|| format!("cannot start `{}`", name(command)))?;
    let pipes = child.stdout.take().zip(child.stderr.take());
    let (mut out, err) = pipes.context("the command has no pipes")?;
    let (start, (sender, lines)) = (Instant::now(), mpsc::channel());
    let (mut stdout, mut stderr, mut latest) = (Vec::new(), Vec::new(), Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| out.read_to_end(&mut stdout));
        scope.spawn(move || {
            let mut lines = BufReader::new(err).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        loop {
            match lines.recv_timeout(due.saturating_sub(start.elapsed())) {
                Ok(line) => {
                    stderr.extend(line.iter().chain(b"\n"));
                    latest = line;
                }
                Err(RecvTimeoutError::Timeout) => {
                    report(start.elapsed(), &String::from_utf8_lossy(&latest));
                    due = start.elapsed() + BETWEEN_REPORTS;
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    Ok(Output {
        status: child.wait()?,
        stdout,
        stderr,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        shell
    }

    #[test]
    fn quick_command_reports_nothing_and_its_output_is_kept() {
        // More than a pipe holds, on both pipes.
        let mut command = shell("seq 30000; seq 30000 >&2; exit 3");
        let output = watch(&mut command, Duration::from_secs(600), |_, _| panic!()).unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert!(output.stdout == output.stderr && output.stdout.ends_with(b"\n30000\n"));
    }

    #[test]
    fn slow_command_is_reported_while_it_runs() {
        let directory = tempfile::tempdir().unwrap();
        let mut command = shell("until [ -e reported ]; do sleep 0.01; done");
        let report = |_, _: &str| std::fs::write(directory.path().join("reported"), "").unwrap();
        let output = watch(command.current_dir(&directory), Duration::ZERO, report).unwrap();
        assert!(output.status.success());
    }
}
