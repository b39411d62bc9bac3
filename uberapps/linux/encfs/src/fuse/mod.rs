//! Mounting a volume.

mod listings;
mod requests;
#[cfg(test)]
mod tests;

use std::io::{Error, Result};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use fuser::{Config, MountOption, Session, SessionACL};

use crate::{Directory, Volume, anchor};

/// The longest that a change waits for a commit, and a commit for its anchor.
const INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Shared(Arc<Mutex<Volume>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Volume> {
        self.0
            .lock()
            .expect("a half-made change must not be committed")
    }

    /// Commits. Once the disk has failed it gives the cause, where `fsync` gives `EROFS`.
    fn commit(&self) -> Result<()> {
        let mut volume = self.lock();
        let committed = volume.failure().map_or_else(|| volume.commit(), Err);
        volume.erase_freed();
        committed
    }
}

/// A mounted volume. Its users wait until it is served.
pub struct Mount {
    session: Session<requests::Requests>,
    volume: Shared,
    is_read_only: bool,
    storage: Option<Box<dyn anchor::Storage>>,
}

impl Mount {
    /// Mounts `volume`, which lies in `store`, on `directory`. The table of mounts shows `source`.
    pub fn new(volume: Volume, store: Directory, source: &str, directory: &Path) -> Result<Self> {
        let mut config = Config::default();
        config.mount_options = vec![
            MountOption::FSName(source.to_owned()),
            MountOption::DefaultPermissions,
            MountOption::NoAtime,
        ];
        if rustix::process::geteuid().is_root() {
            config.acl = SessionACL::All;
        }
        let is_read_only = store.is_read_only() || volume.failure().is_some();
        if is_read_only {
            config.mount_options.push(MountOption::RO);
        }
        let volume = Shared(Arc::new(Mutex::new(volume)));
        let requests = requests::Requests::new(volume.clone(), store);
        let session = Session::new(requests, directory, &config)?;
        Ok(Self {
            session,
            volume,
            is_read_only,
            storage: None,
        })
    }

    /// Has it keep this anchor at the volume's last commit.
    pub fn anchor_in(&mut self, storage: Box<dyn anchor::Storage>) {
        self.storage = Some(storage);
    }

    /// Serves it until it is unmounted, and then commits. `log` hears a verb, `commit` or `anchor`,
    /// and the cause when that starts to fail.
    pub fn serve(self, log: impl Fn(&str, &Error) + Sync) -> Result<()> {
        if self.is_read_only {
            return self.session.run();
        }
        let (volume, log) = (&self.volume, &log);
        let (stop_commits, commits) = mpsc::channel();
        let (stop_anchoring, anchoring) = mpsc::channel();
        thread::scope(move |scope| {
            scope.spawn(move || repeat(&commits, || volume.commit(), |error| log("commit", error)));
            // Secure storage may be slow or gone, so no commit waits for it.
            if let Some(mut storage) = self.storage {
                scope.spawn(move || {
                    let mut advance = || anchor::advance(&volume.0, &mut *storage);
                    repeat(&anchoring, &mut advance, |error| log("anchor", error));
                    advance().unwrap_or_else(|error| log("anchor", &error));
                });
            }
            let served = self.session.run();
            drop(stop_commits);
            let committed = volume.commit();
            drop(stop_anchoring);
            committed.and(served)
        })
    }
}

/// Runs `step` at every interval, until the other end of `stop` is dropped.
fn repeat(stop: &mpsc::Receiver<()>, mut step: impl FnMut() -> Result<()>, log: impl Fn(&Error)) {
    let mut is_failing = false;
    while stop.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        let error = step().err();
        error.iter().filter(|_| !is_failing).for_each(&log);
        is_failing = error.is_some();
    }
}
