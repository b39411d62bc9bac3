//! A client of QMP, QEMU's machine protocol.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ravelin_tool_host::files;
use ravelin_tool_host::interrupt::Temporary;
use serde_json::{Value, json};

/// A device model that loops stops QEMU from answering at all.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
/// Marks the reply to a wake-up, which nobody waits for.
const WAKE_ID: &str = "wake";

/// A connection to QEMU's monitor.
pub struct Monitor {
    socket: UnixStream,
    partial: Vec<u8>,
    replies: VecDeque<Value>,
    awaits_wake_reply: bool,
    /// The reason of the first SHUTDOWN event.
    pub(super) shutdown: Option<String>,
}

impl Monitor {
    /// Connects to the socket of a run that was given `--qmp`.
    pub fn connect(path: &Path) -> Result<Self> {
        let socket = UnixStream::connect(path);
        Self::new(socket.with_context(|| format!("cannot connect to {}", path.display()))?)
    }

    pub(super) fn new(socket: UnixStream) -> Result<Self> {
        socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        let mut monitor = Self {
            socket,
            partial: Vec::new(),
            replies: VecDeque::new(),
            awaits_wake_reply: false,
            shutdown: None,
        };
        monitor.execute("qmp_capabilities", json!({}))?;
        Ok(monitor)
    }

    /// Runs a QMP command and returns its result.
    pub fn execute(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let request = format!(
            "{}\n",
            json!({ "execute": command, "arguments": arguments })
        );
        self.socket
            .write_all(request.as_bytes())
            .context("QEMU has gone")?;
        loop {
            if let Some(mut reply) = self.replies.pop_front() {
                if let Some(error) = reply["error"]["desc"].as_str() {
                    bail!("QEMU refused `{command}`: {error}");
                }
                return Ok(reply["return"].take());
            }
            self.receive()?;
        }
    }

    /// Runs a command of the human monitor, such as `info registers -a`.
    pub fn human(&mut self, line: &str) -> Result<String> {
        let reply = self.execute("human-monitor-command", json!({ "command-line": line }))?;
        Ok(reply.as_str().unwrap_or_default().to_owned())
    }

    /// Reads physical memory as the host sees it, whatever the guest is allowed to.
    pub fn read_memory(&mut self, address: u64, length: u64) -> Result<Vec<u8>> {
        let file = Temporary::new(tempfile::NamedTempFile::new)?;
        self.execute(
            "pmemsave",
            json!({ "val": address, "size": length, "filename": file.path() }),
        )?;
        files::read(file.path())
    }

    /// Wakes QEMU's main loop, which runs the guest's timers.
    ///
    /// A core that reads the SD card can consume the wake-up meant for that loop, which then sleeps
    /// past every timer. An idle guest would never run again.
    pub(super) fn wake_main_loop(&mut self) {
        if !std::mem::replace(&mut self.awaits_wake_reply, true) {
            let request = json!({ "execute": "query-status", "id": WAKE_ID });
            // If QEMU has gone, the next read says so.
            _ = self.socket.write_all(format!("{request}\n").as_bytes());
        }
    }

    /// Waits for more from QEMU, and sorts it into replies and events.
    pub(super) fn receive(&mut self) -> Result<()> {
        let mut buffer = [0; 4096];
        let count = self
            .socket
            .read(&mut buffer)
            .context("QEMU does not answer")?;
        ensure!(count > 0, "QEMU has gone");
        self.partial.extend_from_slice(&buffer[..count]);
        while let Some(end) = self.partial.iter().position(|&byte| byte == b'\n') {
            let message: Value = serde_json::from_slice(&self.partial[..end])?;
            self.partial.drain(..=end);
            if message["event"] == "SHUTDOWN" {
                let reason = message["data"]["reason"].as_str().unwrap_or_default();
                self.shutdown.get_or_insert_with(|| reason.to_owned());
            } else if message["id"] == WAKE_ID {
                self.awaits_wake_reply = false;
            } else if message.get("return").or(message.get("error")).is_some() {
                self.replies.push_back(message);
            }
        }
        Ok(())
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}
