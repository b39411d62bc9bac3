//! `ravelin encfs restore`, `clean` and `forget`: the steps that give something up.

use std::path::Path;

use ravelin_encfs::protocol::{Anchor, command};
use ravelin_encfs_linux::{Options, Volume};

use super::anchor::Anchors;
use super::mount::take;
use super::opening::{Unlocked, connect};
use super::store::Store;
use crate::failure::Failure;

/// Opens a store that is not mounted, and fails unless it can be written.
fn open(
    path: &Path,
    skips_anchor: bool,
    options: Options,
) -> Result<(Unlocked<'_>, Volume), Failure> {
    let (anchors, app) = (connect(skips_anchor)?, super::open()?);
    let mut unlocked = Unlocked::new(take(path)?.0, &app, anchors, options.accepts_outdated)?;
    let volume = unlocked.volume(app, options)?;
    match volume.failure() {
        Some(error) => Err(unlocked.store.failure(error)),
        None => Ok((unlocked, volume)),
    }
}

/// Makes this copy of a store the latest.
pub fn restore(path: &Path, skips_anchor: bool) -> Result<(), Failure> {
    let options = Options {
        accepts_outdated: true,
        ..Options::default()
    };
    let (mut unlocked, volume) = open(path, skips_anchor, options)?;
    let headers = [Anchor::hash(&unlocked.header); 2];
    match (&mut unlocked.anchors, volume.head()) {
        (Some(anchors), Some(head)) => anchors.reset(&Anchor { head, headers }),
        _ => Ok(()),
    }
}

/// Deletes what no commit accounts for.
pub fn clean(path: &Path, skips_anchor: bool) -> Result<(), Failure> {
    let options = Options {
        discards_leftovers: true,
        ..Options::default()
    };
    open(path, skips_anchor, options).map(drop)
}

/// Removes a store's anchor and its pin, or all of this user's anchors.
pub fn forget(path: Option<&Path>) -> Result<(), Failure> {
    let anchors = Anchors::connect()?;
    let Some(path) = path else {
        return anchors.map_or(Ok(()), |mut anchors| anchors.run(command::FORGET_ANCHORS));
    };
    let mut store = Store::open(path)?;
    let (header, _) = store.call(&super::open()?, command::OPEN, &[])?;
    if let Some(mut anchors) = anchors {
        anchors.select(&header)?;
        anchors.run(command::FORGET_ANCHOR)?;
    }
    store.record_pin(&[], &header);
    Ok(())
}
