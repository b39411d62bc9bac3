//! Keeping a store's anchor in step with the store.
//!
//! The anchor names a commit only once that is durable, and a header before it is written. So
//! wherever the power fails, the store has what its anchor names.

use std::io::{Error, Result};
use std::sync::Mutex;

use ravelin_encfs::protocol::Anchor;

use crate::{Disk, Volume, header};

/// Where one store's anchor is kept. A change that fails may have happened all the same.
pub trait Storage: Send {
    /// The anchor.
    fn read(&mut self) -> Result<Anchor>;
    /// Stores `new`, durably. Gives `false` and changes nothing unless the anchor is `old`.
    fn swap(&mut self, old: &Anchor, new: &Anchor) -> Result<bool>;
}

/// Changes the anchor. `reseal` and a mount's server may do so at the same time.
fn update(storage: &mut dyn Storage, change: impl Fn(&mut Anchor) -> Result<()>) -> Result<()> {
    loop {
        let old = storage.read()?;
        let mut new = old;
        change(&mut new)?;
        if new == old || storage.swap(&old, &new)? {
            return Ok(());
        }
    }
}

/// Anchors the volume's last commit. It does not hold the volume while it waits for the storage.
pub fn advance(volume: &Mutex<Volume>, storage: &mut dyn Storage) -> Result<()> {
    let lock = || {
        volume
            .lock()
            .map_err(|_| Error::other("the server has failed"))
    };
    let is_retry = lock()?.offered.is_some();
    // An offer that failed is made again first. The anchor then never has more than two possible
    // values, which a rewritten catalog lists.
    for _ in 0..=u8::from(is_retry) {
        let mut volume = lock()?;
        let Some(head) = volume.head() else { break };
        let (anchored, head) = (volume.anchored, volume.offered.unwrap_or(head));
        if anchored == Some(head) {
            break;
        }
        volume.offered = Some(head);
        drop(volume);
        update(storage, |anchor| {
            if ![None, anchored, Some(head)].contains(&anchor.head()) {
                return Err(Error::other(
                    "another copy of it has changed, so this one needs `ravelin encfs restore` before its next mount",
                ));
            }
            anchor.head = head;
            Ok(())
        })?;
        let mut volume = lock()?;
        (volume.anchored, volume.offered) = (Some(head), None);
    }
    Ok(())
}

/// Makes this the only header that the store may have. Both copies must hold it, durably.
pub fn settle_header(storage: &mut dyn Storage, header: &[u8]) -> Result<()> {
    update(storage, |anchor| {
        // Otherwise a later header has been anchored meanwhile.
        if anchor.allows(header) {
            anchor.headers = [Anchor::hash(header); 2];
        }
        Ok(())
    })
}

/// Replaces the store's header, which is `old`, and its anchor with it.
pub fn replace_header(
    disk: &mut dyn Disk,
    storage: &mut dyn Storage,
    old: &[u8],
    new: &[u8],
) -> Result<()> {
    update(storage, |anchor| {
        let old = if anchor.allows(old) {
            Anchor::hash(old)
        } else {
            anchor.headers[1]
        };
        anchor.headers = [old, Anchor::hash(new)];
        Ok(())
    })?;
    header::write(disk, new)?;
    settle_header(storage, new)
}
