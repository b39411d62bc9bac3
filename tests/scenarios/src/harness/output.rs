//! What a command left behind, and checks on it that explain their failures.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use ravelin_tool::files;
use ravelin_tool::process::last_lines;

/// The result of an [`crate::Invocation`].
#[non_exhaustive]
pub struct Output {
    /// The exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its stdout, byte for byte.
    pub bytes: Vec<u8>,
    /// Its stdout as text.
    pub stdout: String,
    /// Its stderr, which holds the firmware's log too.
    pub stderr: String,
    /// The directory that holds its image and its logs.
    pub dir: PathBuf,
}

impl Output {
    /// All that the guest and the firmware printed, the kernel's messages included.
    pub fn console(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&files::read(self.dir.join("console.log"))?).into_owned())
    }

    /// The lines that the firmware logged, without their `ravelin: `.
    pub fn firmware_log(&self) -> Vec<&str> {
        self.stderr
            .lines()
            .filter_map(|line| Some(line.split_once("ravelin: ")?.1))
            .collect()
    }

    /// The memory asked for by the call of [`crate::Invocation::dump`] with this index.
    pub fn dump(&self, index: usize) -> Result<Vec<u8>> {
        files::read(self.dir.join(format!("dump-{index}.bin")))
    }

    /// The rest of the first line of stdout that starts with `label`, trimmed.
    pub fn value(&self, label: &str) -> Result<&str> {
        let value = self
            .stdout
            .lines()
            .find_map(|line| line.strip_prefix(label));
        self.check(
            value.is_some(),
            format_args!("expected a line that starts with {label:?}"),
        )?;
        Ok(value.unwrap_or_default().trim())
    }

    /// Expects each label's [`Self::value`] to be as given.
    pub fn expect_values(&self, expected: &[(&str, &str)]) -> Result<()> {
        expected.iter().try_for_each(|(label, value)| {
            self.check(
                self.value(label)? == *value,
                format_args!("expected {label} {value}"),
            )
        })
    }

    /// Fails with `message` and the end of the output unless `condition` holds.
    pub fn check(&self, condition: bool, message: impl Display) -> Result<()> {
        ensure!(
            condition,
            "{message}\nstatus: {:?}\n--- stdout\n{}\n--- stderr\n{}\n--- more in {}",
            self.status,
            last_lines(&self.stdout, 40),
            last_lines(&self.stderr, 40),
            self.dir.display()
        );
        Ok(())
    }

    /// Expects this exit status.
    pub fn expect_status(&self, status: i32) -> Result<()> {
        self.check(
            self.status == Some(status),
            format_args!("expected status {status}"),
        )
    }

    /// Expects stdout to hold `text`.
    pub fn expect_stdout(&self, text: &str) -> Result<()> {
        self.check(
            self.stdout.contains(text),
            format_args!("expected {text:?} on stdout"),
        )
    }

    /// Expects stderr to hold `text`.
    pub fn expect_stderr(&self, text: &str) -> Result<()> {
        self.check(
            self.stderr.contains(text),
            format_args!("expected {text:?} on stderr"),
        )
    }

    /// Expects a line of the firmware's log to hold `text`.
    pub fn expect_log(&self, text: &str) -> Result<()> {
        let found = self.firmware_log().iter().any(|line| line.contains(text));
        self.check(
            found,
            format_args!("expected {text:?} in the firmware's log"),
        )
    }
}
