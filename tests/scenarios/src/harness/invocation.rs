//! One command line of the tool.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ravelin_tool::process;
use ravelin_tool::verbs::TOOL_VARIABLE;

use crate::{Output, Session};

/// A command to be run.
#[must_use]
pub struct Invocation {
    directory: PathBuf,
    arguments: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    default_timeout: Option<&'static str>,
    dumps: usize,
}

impl Invocation {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            arguments: Vec::new(),
            env: Vec::new(),
            default_timeout: None,
            dumps: 0,
        }
    }

    pub(crate) fn default_timeout(self, seconds: &'static str) -> Self {
        Self {
            default_timeout: Some(seconds),
            ..self
        }
    }

    /// Where its image and logs go.
    pub fn dir(&self) -> &Path {
        &self.directory
    }

    /// Adds an argument, such as `--native`.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().to_owned());
        self
    }

    /// Adds arguments.
    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Adds a flag and its value, such as `--config FILE` or `--package iozone3`.
    pub fn flag(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.arg(name).arg(value)
    }

    /// Runs a shell script in the guest.
    pub fn exec(self, script: impl AsRef<OsStr>) -> Self {
        self.flag("--exec", script)
    }

    /// Adds a file to the guest.
    pub fn copy(self, host: impl AsRef<Path>, guest: &str) -> Self {
        self.flag(
            "--copy",
            [host.as_ref().as_os_str(), guest.as_ref()].join(OsStr::new(":")),
        )
    }

    /// Passes arguments to QEMU, such as `["-device", "usb-kbd"]`.
    pub fn qemu(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments
            .into_iter()
            .fold(self, |this, argument| this.flag("--qemu-arg", argument))
    }

    /// Reads physical memory from the host when the run ends. See [`Output::dump`].
    pub fn dump(mut self, address: u64, length: u64) -> Self {
        let file = self.directory.join(format!("dump-{}.bin", self.dumps));
        self.dumps += 1;
        self.flag("--dump", format!("{address}:{length}:{}", file.display()))
    }

    /// Sets a variable for the tool.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Runs it to its end, whatever its status.
    pub fn output(self) -> Result<Output> {
        self.start(false)?.finish()
    }

    /// Runs it, and expects status 0.
    pub fn succeed(self) -> Result<Output> {
        let output = self.output()?;
        output.expect_status(0)?;
        Ok(output)
    }

    /// Runs it, and expects it to be refused, without a panic, by an error that holds `message`.
    pub fn refuse(self, message: &str) -> Result<Output> {
        let output = self.output()?;
        output.check(
            matches!(output.status, Some(1 | 2)),
            "expected it to be refused",
        )?;
        output.expect_stderr(message)?;
        Ok(output)
    }

    /// Starts a `run` that can be typed into, and whose memory can be read as it goes.
    pub fn spawn(self) -> Result<Session> {
        self.start(true)
    }

    fn start(mut self, with_monitor: bool) -> Result<Session> {
        let tool = std::env::var_os(TOOL_VARIABLE).context("run this through `cargo xtask`")?;
        let has_timeout = self
            .arguments
            .iter()
            .any(|argument| argument == "--timeout");
        if let Some(seconds) = self.default_timeout.filter(|_| !has_timeout) {
            self = self.flag("--timeout", seconds);
        }
        let mut command = process::command(tool);
        command.args(self.arguments).envs(self.env);
        Session::start(command, self.directory, with_monitor)
    }
}
