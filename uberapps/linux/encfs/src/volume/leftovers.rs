//! What a store holds besides its last commit and its journal.
//!
//! A power cut leaves bytes that nothing points to, and so does the loss of a commit or a note. A
//! mount cannot tell which it was. It removes only what a commit or a note shows to be dead.

use std::collections::BTreeSet;
use std::io::Result;

use super::{ROOT, State, Volume};
use crate::Name;
use crate::content::Content;
use crate::medium::if_intact;

impl Volume {
    /// Sorts the data files that no inode uses into garbage and strays.
    pub(super) fn sort_data_files(&mut self, data_files: Vec<u64>, replayed: &BTreeSet<u64>) {
        let State { inodes, trees, .. } = &mut self.state;
        let files = inodes.values().map(|inode| inode.attributes);
        let used: BTreeSet<_> = files
            .filter(|file| file.is(libc::S_IFREG))
            .map(|file| file.place)
            .collect();
        // The catalog may still hold the tree of a file that is gone, so its number stays taken.
        let numbers = inodes
            .keys()
            .chain(trees.keys())
            .chain(&used)
            .chain(self.contents.keys());
        self.last_number = numbers.copied().fold(ROOT, u64::max);
        for id in data_files.into_iter().filter(|id| !used.contains(id)) {
            // A later catalog may have given a removed file's number to another.
            let is_this_file = |&root| Content::new(id, root).is_on_disk(&mut self.medium);
            if replayed.contains(&id) || trees.get(&id).is_some_and(is_this_file) {
                self.pending.garbage.insert(id);
            } else {
                self.strays.insert(id);
            }
        }
        trees.retain(|id, _| used.contains(id));
        self.contents.retain(|id, _| used.contains(id));
        self.pending.contents.retain(|id| used.contains(id));
    }

    /// The files that no commit accounts for.
    pub fn leftovers(&mut self) -> Result<Vec<Name>> {
        let mut names = self.medium.disk.numbered_files()?;
        names.retain(|name| name.is_kept());
        names.extend(self.strays.iter().copied().map(Name::Data));
        Ok(names)
    }

    /// Removes those files, and erases the blocks that are in no file's tree.
    pub(super) fn discard_leftovers(&mut self) -> Result<()> {
        self.failure().map_or(Ok(()), Err)?;
        for name in self.leftovers()? {
            self.medium.disk.remove(name)?;
        }
        self.strays.clear();
        self.commit()?;
        self.contents.clear();
        let files = self.state.inodes.values().map(|inode| inode.attributes);
        for file in files.filter(|file| file.is(libc::S_IFREG) && file.place != 0) {
            let root = self
                .state
                .trees
                .get(&file.place)
                .copied()
                .unwrap_or_default();
            // The blocks of a damaged tree are unknown, so all of its file stays.
            if_intact(Content::new(file.place, root).erase_leftovers(&mut self.medium))?;
        }
        Ok(())
    }

    /// Erases the blocks that commits have freed, which a later mount would otherwise keep. It is
    /// no part of a commit, so that `fsync` does not wait for it.
    pub fn erase_freed(&mut self) {
        if self.failure().is_none() {
            for content in self.contents.values_mut() {
                content.erase_freed(&mut self.medium);
            }
        }
    }
}
