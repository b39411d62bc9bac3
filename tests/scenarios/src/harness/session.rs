//! A command that is still running.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use ravelin_tool::files;
use ravelin_tool::qemu::Monitor;
use tempfile::TempDir;

use crate::{Output, Ram};

/// A running command, killed when dropped. Its own `--timeout` bounds every wait.
pub struct Session {
    child: Child,
    directory: PathBuf,
    stdout: Vec<u8>,
    /// How much of `stdout` has been returned by [`Self::wait_for`].
    seen: usize,
    /// Holds the monitor's socket, whose path has to be short.
    private: TempDir,
}

impl Session {
    pub(crate) fn start(
        mut command: Command,
        directory: PathBuf,
        with_monitor: bool,
    ) -> Result<Self> {
        let private = tempfile::tempdir()?;
        if with_monitor {
            command.arg("--qmp").arg(private.path().join("qmp"));
        }
        files::write(directory.join("command.log"), format!("{command:?}\n"))?;
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(directory.join("stderr.log"))?)
            .spawn()
            .context("cannot start the tool")?;
        Ok(Self {
            child,
            directory,
            stdout: Vec::new(),
            seen: 0,
            private,
        })
    }

    /// The tool's process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has ended by itself.
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Types `text` on its stdin.
    pub fn send(&mut self, text: &str) -> Result<()> {
        Ok(self
            .child
            .stdin
            .as_mut()
            .context("stdin is closed")?
            .write_all(text.as_bytes())?)
    }

    /// Waits until stdout shows `text`. Returns what came since the last wait, `text` included.
    pub fn wait_for(&mut self, text: &str) -> Result<String> {
        loop {
            let fresh = &self.stdout[self.seen..];
            if let Some(start) = fresh
                .windows(text.len())
                .position(|part| part == text.as_bytes())
            {
                let length = start + text.len();
                self.seen += length;
                return Ok(String::from_utf8_lossy(&fresh[..length]).into_owned());
            }
            if !self.read_more()? {
                self.collect()?
                    .check(false, format_args!("it ended before printing {text:?}"))?;
                bail!("it ended early");
            }
        }
    }

    /// Waits until the firmware's log, on stderr, holds `text`.
    pub fn wait_for_log(&mut self, text: &str) -> Result<()> {
        loop {
            let has_ended = self.has_ended()?;
            let log = files::read(self.directory.join("stderr.log"))?;
            if String::from_utf8_lossy(&log).contains(text) {
                return Ok(());
            }
            if has_ended {
                let output = self.collect()?;
                return output.check(false, format_args!("it ended before logging {text:?}"));
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    /// Connects to QEMU's monitor, to read memory. Wait for some output first.
    pub fn monitor(&self) -> Result<Monitor> {
        Monitor::connect(&self.private.path().join("qmp"))
    }

    /// All of a Pi's RAM as it is now, for the default `hypervisor.address` and trusted OS.
    pub fn ram(&self) -> Result<Ram> {
        Ram::read(&mut self.monitor()?)
    }

    /// Closes its stdin and waits for its end.
    pub fn finish(mut self) -> Result<Output> {
        self.collect()
    }

    /// Ends it with SIGKILL, as a power cut would end a board.
    pub fn kill(mut self) -> Result<Output> {
        self.child.kill()?;
        self.collect()
    }

    fn read_more(&mut self) -> Result<bool> {
        let mut buffer = [0; 4096];
        let count = self
            .child
            .stdout
            .as_mut()
            .context("stdout is closed")?
            .read(&mut buffer)?;
        self.stdout.extend_from_slice(&buffer[..count]);
        Ok(count > 0)
    }

    fn collect(&mut self) -> Result<Output> {
        self.child.stdin = None;
        while self.read_more()? {}
        let status = self.child.wait()?.code();
        files::write(self.directory.join("stdout.log"), &self.stdout)?;
        let stderr = files::read(self.directory.join("stderr.log"))?;
        Ok(Output {
            status,
            stdout: String::from_utf8_lossy(&self.stdout).into_owned(),
            bytes: self.stdout.clone(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
            dir: self.directory.clone(),
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
