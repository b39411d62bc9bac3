//! From a store's directory to its volume, unless it is an older copy.

use std::sync::Mutex;

use ravelin_encfs::protocol::{Anchor, command};
use ravelin_encfs_linux::{Options, Outdated, TrustedApp, Volume, anchor, header, is_damage};

use super::anchor::Anchors;
use super::failed;
use super::store::Store;
use crate::failure::{Code, Failure};

/// The anchors, for a command that `--no-anchor` lets go without them.
pub fn connect(skips_anchor: bool) -> Result<Option<Anchors>, Failure> {
    match skips_anchor {
        true => Ok(None),
        false => Anchors::connect(),
    }
}

/// A store whose key is open.
pub struct Unlocked<'a> {
    pub store: Store<'a>,
    pub header: Vec<u8>,
    pub anchors: Option<Anchors>,
    anchor: Anchor,
}

impl<'a> Unlocked<'a> {
    /// Has `app` open the copy of the header that the anchor names. With `accepts_outdated`, any
    /// copy will do if there is no such one. The store's header stays locked.
    pub fn new(
        mut store: Store<'a>,
        app: &TrustedApp,
        mut anchors: Option<Anchors>,
        accepts_outdated: bool,
    ) -> Result<Self, Failure> {
        store.lock_header()?;
        let (mut header, _) = store.call(app, command::OPEN, &[])?;
        let mut anchor = Anchor::default();
        if let Some(anchors) = &mut anchors {
            anchors.select(&header)?;
            match anchors.load()? {
                Some(loaded) => anchor = loaded,
                None if accepts_outdated => {}
                None => {
                    let cause =
                        "its anchor in secure storage is damaged, as `ravelin log` explains";
                    return Err(outdated(&store, cause));
                }
            }
        }
        if !anchor.allows(&header) {
            if store.prefer(anchor)? {
                (header, _) = store.call(app, command::OPEN, &[])?;
            } else if !accepts_outdated {
                return Err(outdated(
                    &store,
                    "its header is not the one that you last used, so it is an older copy, or \
                     another user has resealed it",
                ));
            }
        }
        store.record_pin(&header, &[]);
        Ok(Self {
            store,
            header,
            anchors,
            anchor,
        })
    }

    /// Opens the volume with the `app` that has its key, and mends the copies of its header.
    pub fn volume(&mut self, app: TrustedApp, options: Options) -> Result<Volume, Failure> {
        let (store, anchored) = (&mut self.store, self.anchor.head());
        let opened = Volume::open_with(
            Box::new(store.disk()?),
            Box::new(app),
            Options {
                anchored,
                ..options
            },
        );
        let volume = opened.map_err(|error| match Outdated::of(&error) {
            Some(cause) => outdated(store, cause),
            None if is_damage(&error) => failed(format!(
                "both copies of the catalog in {} are damaged, or its header is another store's; \
                 put back a backup, and run `ravelin encfs restore`",
                store.path.display()
            )),
            None => store.failure(error),
        })?;
        // One copy still opens the store, and the next mount tries again.
        if volume.failure().is_none()
            && header::repair(&mut store.directory, &self.header).is_ok()
            && let Some(anchors) = &mut self.anchors
            && self.anchor.headers != [Anchor::hash(&self.header); 2]
        {
            let settled = anchor::settle_header(anchors, &self.header);
            self.warn_unless_anchored(settled);
        }
        Ok(volume)
    }

    /// Anchors the volume's last commit. The store has passed its check, and mounting it may be the
    /// only way to make room on a full disk, so a failure does not stop the mount.
    pub fn advance(&mut self, volume: Volume) -> Volume {
        let volume = Mutex::new(volume);
        if let Some(anchors) = &mut self.anchors {
            let advanced = anchor::advance(&volume, anchors);
            self.warn_unless_anchored(advanced);
        }
        volume.into_inner().expect("no other thread has had it")
    }

    fn warn_unless_anchored(&self, result: std::io::Result<()>) {
        if let Err(error) = result {
            eprintln!(
                "ravelin: warning: cannot anchor {}: {error}",
                self.store.path.display()
            );
        }
    }
}

fn outdated(store: &Store, cause: impl std::fmt::Display) -> Failure {
    let path = store.path.display();
    let message = format!(
        "cannot use {path}: {cause}. Nothing was changed. Put the latest copy back, or accept this \
         one with `ravelin encfs restore {path}`"
    );
    Failure::new(Code::Denied, message)
}
