//! The file system's state, and how it reaches the disk.
//!
//! An operation does what can fail, then changes the state by applying records, and notes them in
//! the journal. A commit makes all of that durable at once.

mod committing;
mod files;
mod leftovers;
mod names;
mod opening;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Result;

use ravelin_encfs::protocol::Head;

pub use files::Changes;
pub use names::NewInode;
pub use opening::Options;

use crate::catalog::Catalog;
use crate::content::Content;
use crate::journal::Journal;
use crate::medium::Medium;
use crate::record::{Attributes, Record, Root};

/// The top directory's inode.
pub const ROOT: u64 = 1;

/// How many unchanged files keep their trees in memory.
const CACHED_CONTENTS: usize = 64;

type EntryKey = (u64, Box<[u8]>);

struct Inode {
    attributes: Attributes,
    target: Box<[u8]>,
    /// While the kernel holds it, it outlives its last name.
    holds: u64,
    /// Counts its changes, which for a directory include those to its names.
    edition: u64,
}

/// What has changed since the last commit.
#[derive(Default)]
struct Pending {
    inodes: BTreeSet<u64>,
    entries: BTreeSet<EntryKey>,
    contents: BTreeSet<u64>,
    /// Data files that no inode uses any more.
    garbage: BTreeSet<u64>,
    catalog_bytes: usize,
    dirty_nodes: usize,
    blocks_written: usize,
}

/// All that the catalog holds.
#[derive(Default)]
struct State {
    inodes: BTreeMap<u64, Inode>,
    entries: BTreeMap<EntryKey, u64>,
    trees: BTreeMap<u64, Root>,
    /// The bytes of all names and link targets.
    text_bytes: u64,
}

impl State {
    fn remove_inode(&mut self, number: u64) {
        if let Some(old) = self.inodes.remove(&number) {
            self.text_bytes -= old.target.len() as u64;
        }
    }

    fn apply(&mut self, record: &Record) {
        match *record {
            Record::Inode(number, attributes, target) => {
                let old = self.inodes.get(&number);
                let (holds, edition) = old.map_or((0, 0), |old| (old.holds, old.edition + 1));
                if attributes.links == 0 && holds == 0 {
                    self.remove_inode(number);
                } else {
                    self.text_bytes -= old.map_or(0, |old| old.target.len() as u64);
                    self.text_bytes += target.len() as u64;
                    let target = target.into();
                    self.inodes.insert(
                        number,
                        Inode {
                            attributes,
                            target,
                            holds,
                            edition,
                        },
                    );
                }
            }
            Record::Entry(parent, name, 0) => {
                if self.entries.remove(&(parent, name.into())).is_some() {
                    self.text_bytes -= name.len() as u64;
                }
            }
            Record::Entry(parent, name, inode) => {
                if self.entries.insert((parent, name.into()), inode).is_none() {
                    self.text_bytes += name.len() as u64;
                }
            }
            Record::Tree(id, root) => _ = self.trees.insert(id, root),
            Record::Blocks(..) | Record::Cut(..) | Record::Ancestor(_) => {}
        }
    }

    /// The records that bring these inodes, entries and trees up to date.
    fn records<'a>(
        &self,
        inodes: impl IntoIterator<Item = &'a u64>,
        entries: impl IntoIterator<Item = &'a EntryKey>,
        trees: impl IntoIterator<Item = &'a u64>,
    ) -> Vec<u8> {
        let mut bytes = Vec::new();
        for &number in inodes {
            let record = match self.inodes.get(&number) {
                Some(inode) => Record::Inode(number, inode.attributes, &inode.target),
                None => Record::Inode(number, Attributes::default(), &[]),
            };
            record.append_to(&mut bytes);
        }
        for key @ (parent, name) in entries {
            let inode = self.entries.get(key).copied().unwrap_or(0);
            Record::Entry(*parent, name, inode).append_to(&mut bytes);
        }
        for (&id, &root) in trees
            .into_iter()
            .filter_map(|id| self.trees.get_key_value(id))
        {
            Record::Tree(id, root).append_to(&mut bytes);
        }
        bytes
    }

    fn snapshot(&self) -> Vec<u8> {
        self.records(self.inodes.keys(), self.entries.keys(), self.trees.keys())
    }
}

/// An open store. Its errors are those of the system calls, or [`damaged`](crate::damaged).
pub struct Volume {
    medium: Medium,
    catalog: Catalog,
    /// Absent once it has missed an operation, until the next commit.
    journal: Option<Journal>,
    state: State,
    contents: BTreeMap<u64, Content>,
    pending: Pending,
    /// The records of the operation in hand.
    note: Vec<u8>,
    /// The last number given to an inode or a data file.
    last_number: u64,
    /// Data files that no commit accounts for. They are left alone.
    strays: BTreeSet<u64>,
    /// Whether the journal's file holds more than could be replayed, and so must not be emptied.
    journal_has_surplus: bool,
    /// The commit that secure storage is known to name.
    pub(crate) anchored: Option<Head>,
    /// A later one that it may name, because it has been asked to.
    pub(crate) offered: Option<Head>,
    /// The bytes of memory that names may take.
    memory: u64,
}

impl Volume {
    fn record(&mut self, record: Record) {
        let start = self.note.len();
        record.append_to(&mut self.note);
        let is_new = match record {
            Record::Inode(number, ..) => self.pending.inodes.insert(number),
            Record::Entry(parent, name, _) => self.pending.entries.insert((parent, name.into())),
            _ => false,
        };
        if is_new {
            self.pending.catalog_bytes += self.note.len() - start;
        }
        self.state.apply(&record);
    }

    /// Records an inode's new attributes.
    fn put(&mut self, number: u64, attributes: Attributes) {
        let target = self.target(number).unwrap_or_default().to_vec();
        self.record(Record::Inode(number, attributes, &target));
        if !self.state.inodes.contains_key(&number) {
            self.discard_content(&attributes);
        }
    }

    fn discard_content(&mut self, attributes: &Attributes) {
        let id = attributes.place;
        if attributes.is(libc::S_IFREG) && id != 0 {
            self.contents.remove(&id);
            self.state.trees.remove(&id);
            self.pending.contents.remove(&id);
            self.pending.garbage.insert(id);
        }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        while self.strays.contains(&self.last_number) {
            self.last_number += 1;
        }
        self.last_number
    }

    fn content(&mut self, id: u64) -> (&mut Content, &mut Medium) {
        if self.contents.len() > CACHED_CONTENTS + self.pending.contents.len() {
            let is_unchanged = |id: &u64, _: &mut _| !self.pending.contents.contains(id);
            for (_, mut content) in self.contents.extract_if(.., is_unchanged) {
                if self.medium.failure().is_none() {
                    content.erase_freed(&mut self.medium);
                }
            }
        }
        let root = || self.state.trees.get(&id).copied().unwrap_or_default();
        let content = self
            .contents
            .entry(id)
            .or_insert_with(|| Content::new(id, root()));
        (content, &mut self.medium)
    }

    /// Lets `edit` change a file's tree, which the next commit then writes.
    fn edit<T>(
        &mut self,
        id: u64,
        edit: impl FnOnce(&mut Content, &mut Medium) -> Result<T>,
    ) -> Result<T> {
        if self.pending.contents.insert(id) {
            self.pending.catalog_bytes += 2 * size_of::<Root>();
        }
        let (content, medium) = self.content(id);
        let before = content.dirty_nodes;
        let result = edit(content, medium);
        self.pending.dirty_nodes += content.dirty_nodes.saturating_sub(before);
        result
    }
}
