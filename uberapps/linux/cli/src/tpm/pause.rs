//! Keeps the bridge out of the TEE while that restarts.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use crate::wait::wait_until;

/// Opens a file in /run/ravelin that only root can lock.
pub fn lock_file(name: &str) -> io::Result<File> {
    fs::create_dir_all("/run/ravelin")?;
    let mut options = File::options();
    options.append(true).create(true).mode(0o600);
    options.open(format!("/run/ravelin/{name}"))
}

/// Waits for any [`Pause`] to end. No other starts until the result is dropped.
pub fn delay() -> Option<File> {
    let file = lock_file("tpm.lock").ok()?;
    file.lock_shared().is_ok().then_some(file)
}

/// While there is one, the bridge has no session, and its clients wait.
pub struct Pause {
    _lock: Option<File>,
}

impl Pause {
    /// Gives up on a bridge that stays busy, which is then a client like any other.
    pub fn start() -> Self {
        let file = lock_file("tpm.lock").ok();
        let _lock = file.filter(|file| wait_until(|| file.try_lock().is_ok()));
        Self { _lock }
    }
}
