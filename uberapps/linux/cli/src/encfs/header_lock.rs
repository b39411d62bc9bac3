//! Keeps a mount that mends the header from undoing a `reseal` that replaces it.
//!
//! A mount holds the directory's `flock` for as long as it lasts, and `reseal` works beside it. So
//! this is a second, independent lock on the directory. It needs no file in the store.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Error, ErrorKind, Result};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

/// The sole right to read a store's header and then write it, until this is dropped.
#[derive(Debug)]
pub struct HeaderLock(File);

impl HeaderLock {
    /// Waits up to `patience` for whoever has it.
    pub fn take(store: &Path, patience: Duration) -> Result<Self> {
        let start = Instant::now();
        loop {
            let lock = Self(File::open(store)?);
            // A directory takes only shared record locks. Each contender sets one and then looks
            // for another's, so two of them cannot both find none.
            lock.control(libc::F_OFD_SETLK, libc::F_RDLCK)?;
            if lock.control(libc::F_OFD_GETLK, libc::F_WRLCK)? == libc::F_UNLCK {
                return Ok(lock);
            }
            drop(lock);
            if start.elapsed() >= patience {
                let message = "another command is still working on its header; try again";
                return Err(Error::new(ErrorKind::TimedOut, message));
            }
            // Two that have both stepped back must not return together.
            let pause = 10 + RandomState::new().hash_one(()) % 40;
            std::thread::sleep(Duration::from_millis(pause));
        }
    }

    /// Runs a locking command on the whole directory, and returns the kind of lock that it reports.
    fn control(&self, command: libc::c_int, kind: libc::c_int) -> Result<libc::c_int> {
        // SAFETY: the structure holds only integers, for which zero is valid.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        range.l_type = kind as libc::c_short;
        // SAFETY: the descriptor is open, and both commands use only the one `flock` they are given.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &raw mut range) } {
            -1 => Err(Error::last_os_error()),
            _ => Ok(range.l_type.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use ravelin_encfs_linux::Directory;

    use super::*;

    #[test]
    fn it_has_one_holder_and_is_apart_from_the_mounts_lock() {
        let store = tempfile::tempdir().unwrap();
        let take = || HeaderLock::take(store.path(), Duration::ZERO);
        let mount = Directory::open(store.path()).unwrap();
        assert!(mount.try_lock().unwrap());
        let starting = take().unwrap();
        // Listing the store opens and closes the directory, which must not release the lock.
        assert!(mount.is_empty().unwrap());
        assert_eq!(take().unwrap_err().kind(), ErrorKind::TimedOut);
        drop(starting);
        take().unwrap();
    }
}
