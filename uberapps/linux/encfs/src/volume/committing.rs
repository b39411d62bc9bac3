//! When an operation may run, and how it becomes durable.

use std::io::{ErrorKind, Result};

use ravelin_encfs::protocol::Head;

use super::{Pending, State, Volume};
use crate::journal::Journal;
use crate::medium::{RESERVE, is_full};
use crate::record::Record;
use crate::{Name, error, head};

/// These bound a commit, which must fit the reserve, and the work of a mount after a power cut.
const LONGEST_JOURNAL: u64 = 1 << 20;
const MOST_DIRTY_NODES: usize = 96;
const MOST_CATALOG_BYTES: usize = 192 << 10;
const MOST_BLOCKS_WRITTEN: usize = 8192;

/// What an operation does to the room on the disk. Even one that takes none has a commit that does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Room {
    Takes,
    Keeps,
    /// It removes part of a file, or a name that is not the last way to any data.
    MayFree,
    /// It removes or empties a file that has data.
    Frees,
}

impl Room {
    /// What the reserve must hold first, so that the last of it is left for making room.
    fn reserve(self) -> u64 {
        match self {
            Self::Takes => RESERVE,
            Self::Keeps => RESERVE / 2,
            Self::MayFree => RESERVE / 8,
            Self::Frees => 0,
        }
    }
}

impl State {
    /// Whether this data file belongs to a file that is removed but still held.
    fn is_nameless(&self, id: u64) -> bool {
        let mut files = self.inodes.values().map(|inode| inode.attributes);
        files.any(|file| file.is(libc::S_IFREG) && file.place == id && file.links == 0)
    }
}

impl Volume {
    /// Makes every finished operation durable.
    pub fn commit(&mut self) -> Result<()> {
        self.check_health()?;
        let Self {
            medium,
            pending,
            state,
            ..
        } = self;
        if self
            .journal
            .as_ref()
            .is_some_and(|journal| journal.end == 0)
            && pending.garbage.is_empty()
        {
            return Ok(());
        }
        let mut unwritten = Vec::new();
        for &id in &pending.contents {
            if let Some(content) = self.contents.get_mut(&id) {
                match medium.with_reserve(|medium| content.flush(medium)) {
                    Ok(()) => _ = state.trees.insert(id, content.root),
                    // No later mount needs it, so it must not hold up the others.
                    Err(_) if medium.failure().is_none() && state.is_nameless(id) => {
                        unwritten.push(id);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        let written: Vec<_> = pending.contents.iter().copied().map(Name::Data).collect();
        medium.sync(&written)?;
        let records = state.records(&pending.inodes, &pending.entries, &pending.contents);
        medium.with_reserve(|medium| self.catalog.append(medium, &records))?;

        // The commit stands. What follows only gives room back, and the next mount tries again.
        let Pending {
            contents, garbage, ..
        } = std::mem::take(pending);
        pending.contents.extend(unwritten);
        for id in contents.difference(&pending.contents) {
            if let Some(content) = self.contents.get_mut(id) {
                content.committed(medium);
            }
        }
        for id in garbage {
            let _ = medium.disk.remove(Name::Data(id));
        }
        let can_note = self.empty_journal().is_ok();
        if self.catalog.is_due_for_rewrite() {
            let _ = self.rewrite_catalog(0);
        }
        let _ = head::write(&mut *self.medium.disk, self.catalog.position());
        self.journal = can_note.then(|| Journal::after(self.catalog.head));
        Ok(())
    }

    /// Fails if the journal's file must not be written.
    fn empty_journal(&mut self) -> Result<()> {
        if self.journal_has_surplus {
            let kept = self.medium.disk.unused(Name::KeptJournal)?;
            self.medium.disk.rename(Name::Journal, kept)?;
            self.journal_has_surplus = false;
            self.medium.sync(&[])?;
        }
        let _ = self.medium.disk.set_length(Name::Journal, 0);
        Ok(())
    }

    /// Nothing may be pending. The old log's commits go, so the new one lists those of them that
    /// secure storage may name.
    pub(super) fn rewrite_catalog(&mut self, after: u64) -> Result<()> {
        let mut records = self.state.snapshot();
        for head in [self.anchored, self.offered].into_iter().flatten() {
            Record::Ancestor(head.tag).append_to(&mut records);
        }
        self.catalog.rewrite(&mut self.medium, &records, after)
    }

    /// The last commit, unless the disk has failed and so may lack it.
    pub fn head(&self) -> Option<Head> {
        self.failure().is_none().then(|| self.catalog.position())
    }

    fn check_health(&self) -> Result<()> {
        if self.medium.failure().is_some() {
            return error(libc::EROFS);
        }
        Ok(())
    }

    /// Runs an operation. On a full disk or file it commits, which may give room back, and tries again.
    pub(super) fn change<T>(
        &mut self,
        room: Room,
        mut operation: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        match self.attempt(room, &mut operation) {
            Err(error) if is_full(&error) || error.kind() == ErrorKind::FileTooLarge => {
                self.commit()?;
                self.medium.sync(&[Name::Journal])?;
                self.attempt(room, operation)
            }
            result => result,
        }
    }

    fn attempt<T>(
        &mut self,
        room: Room,
        operation: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.journal.is_none() {
            let committed = self.commit();
            // The file that goes may be the one that cannot be committed.
            if room != Room::Frees {
                committed?;
            }
        }
        self.check_health()?;
        self.medium.refill_reserve(room.reserve())?;
        let result = operation(self);
        let note = std::mem::take(&mut self.note);
        if note.is_empty() {
            return result;
        }
        self.journal = self.journal.take().and_then(|mut journal| {
            journal
                .append(&mut self.medium, &note)
                .ok()
                .map(|()| journal)
        });
        let Some(journal) = &self.journal else {
            // A torn note tells `is_committed`, even on a disk with no room for a whole one.
            if Self::is_committed(&mut *self.medium.disk).unwrap_or(false) {
                let _ = self.medium.disk.set_length(Name::Journal, 1);
            }
            // It has happened, but only in memory. `ENOSPC` would say that it has not.
            return self.commit().or_else(|_| error(libc::EIO)).and(result);
        };
        let is_due = journal.end > LONGEST_JOURNAL
            || self.pending.dirty_nodes > MOST_DIRTY_NODES
            || self.pending.catalog_bytes > MOST_CATALOG_BYTES
            || self.pending.blocks_written > MOST_BLOCKS_WRITTEN;
        if is_due {
            // The next operation, or `fsync`, tries again and reports a failure.
            self.journal = None;
            let _ = self.commit();
        }
        result
    }
}
