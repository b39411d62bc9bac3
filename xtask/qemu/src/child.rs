//! QEMU's process, and the sockets that it inherits.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

/// Kills QEMU when dropped: a stuck one ignores gentler signals.
pub struct Process {
    child: Child,
    messages: File,
}

impl Process {
    /// Consumes `command` to close our copies of QEMU's ends of the sockets, so that we notice when
    /// it has gone.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let messages = tempfile::tempfile()?;
        command
            .stdin(Stdio::null())
            .stdout(messages.try_clone()?)
            .stderr(messages.try_clone()?);
        let child = command.spawn().context("cannot start QEMU")?;
        Ok(Self { child, messages })
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }

    /// What QEMU itself has printed.
    pub fn messages(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = self
            .messages
            .rewind()
            .and_then(|()| self.messages.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Gives QEMU one end of a socket pair as the character device `id`, and returns the other.
pub fn add_socket(command: &mut Command, id: &str) -> Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    command.args([
        "-chardev",
        &format!("socket,id={id},fd={}", theirs.as_raw_fd()),
    ]);
    // SAFETY: fcntl is safe between fork and exec, and the closure owns the descriptor.
    unsafe {
        command.pre_exec(
            move || match libc::fcntl(theirs.as_raw_fd(), libc::F_SETFD, 0) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            },
        );
    }
    Ok(ours)
}
