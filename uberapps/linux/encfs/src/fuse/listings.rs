//! Each open directory as it was when read from its start, so that changes move no entry.

use std::collections::BTreeMap;
use std::io::Result;
use std::sync::{Arc, Weak};

use crate::error;

/// No listing is made once the others hold this many names more than the store.
const SPARE_NAMES: usize = 250_000;

/// An inode, its mode and its name.
pub type Entry = (u64, u32, Box<[u8]>);
/// A directory and its edition.
type Key = (u64, u64);

struct Listing {
    key: Key,
    entries: Vec<Entry>,
}

/// Handles share a listing until its directory changes.
#[derive(Default)]
pub struct Listings {
    handles: BTreeMap<u64, Arc<Listing>>,
    shared: BTreeMap<Key, Weak<Listing>>,
    held_names: usize,
}

impl Listings {
    pub fn get(&self, handle: u64) -> Option<&[Entry]> {
        self.handles.get(&handle).map(|listing| &*listing.entries)
    }

    /// Gives the handle the listing of `key`, which `list` makes if no other handle has it.
    pub fn start(
        &mut self,
        handle: u64,
        key: Key,
        names_in_store: usize,
        list: impl FnOnce() -> Result<Vec<Entry>>,
    ) -> Result<()> {
        let shared = self.shared.get(&key).and_then(Weak::upgrade);
        self.close(handle);
        let listing = match shared {
            Some(listing) => listing,
            None if self.held_names > names_in_store + SPARE_NAMES => return error(libc::ENOMEM),
            None => {
                let entries = list()?;
                self.held_names += entries.len();
                let listing = Arc::new(Listing { key, entries });
                self.shared.insert(key, Arc::downgrade(&listing));
                listing
            }
        };
        self.handles.insert(handle, listing);
        Ok(())
    }

    pub fn close(&mut self, handle: u64) {
        if let Some(listing) = self.handles.remove(&handle).and_then(Arc::into_inner) {
            self.shared.remove(&listing.key);
            self.held_names -= listing.entries.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handles_share_a_listing_and_old_editions_are_capped() {
        const NAMES: usize = 100_000;
        let mut listings = Listings::default();
        let start = |listings: &mut Listings, handle, edition| {
            let list = || Ok(vec![(edition, 0, Box::default()); NAMES]);
            listings.start(handle, (1, edition), NAMES, list)
        };
        for handle in (0..1000).chain([0]) {
            start(&mut listings, handle, 0).unwrap();
        }
        assert_eq!(listings.held_names, NAMES);
        (1..4).for_each(|edition| start(&mut listings, edition, edition).unwrap());
        let refused = start(&mut listings, 4, 4).unwrap_err();
        assert_eq!(refused.raw_os_error(), Some(libc::ENOMEM));
        listings.close(1);
        start(&mut listings, 4, 4).unwrap();
        assert_eq!(
            [0, 4].map(|handle| listings.get(handle).unwrap()[0].0),
            [0, 4]
        );
        (0..1000).for_each(|handle| listings.close(handle));
        assert!(listings.held_names == 0 && listings.shared.is_empty());
    }
}
