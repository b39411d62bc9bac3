//! From the files on the disk to a volume.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Error, Result};

use ravelin_encfs::protocol::Head;

use super::{Pending, ROOT, State, Volume};
use crate::catalog::{Catalog, Tag};
use crate::journal::Journal;
use crate::medium::{Medium, if_intact};
use crate::record::{Attributes, Record, Time};
use crate::{BLOCK, Cipher, Disk, Name, Outdated, head};

/// How to open a store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The commit that secure storage names. A store that lacks it is [`Outdated`].
    pub anchored: Option<Head>,
    /// Writes nothing.
    pub is_read_only: bool,
    /// Opens a store that is [`Outdated`] too, and makes it the latest unless it is read-only.
    pub accepts_outdated: bool,
    /// Deletes what no commit accounts for.
    pub discards_leftovers: bool,
    /// The bytes of memory that names may take. The default is half of the machine's.
    pub memory: Option<u64>,
}

/// The commits that a catalog is known to come from.
#[derive(Default)]
struct History {
    generation: u64,
    commits: Vec<Tag>,
    /// Those of earlier generations that were anchored when this one began.
    ancestors: Vec<Tag>,
}

impl History {
    fn reaches(&self, head: Head) -> bool {
        head.generation.get() < self.generation || self.commits.contains(&head.tag)
    }

    /// Unlike `reaches`, this tells a copy that went its own way and has been rewritten since. A
    /// mount without an anchor lists no ancestors, and then only the generation is known.
    fn descends_from(&self, anchored: Head) -> bool {
        match self.ancestors.is_empty() {
            true => self.reaches(anchored),
            false => self.commits.contains(&anchored.tag) || self.ancestors.contains(&anchored.tag),
        }
    }

    fn check(&self, noted: Option<Head>, anchored: Option<Head>) -> Option<Outdated> {
        if noted.is_some_and(|head| !self.reaches(head)) {
            Some(Outdated::Catalog)
        } else if anchored.is_some_and(|head| !self.descends_from(head)) {
            Some(Outdated::Store)
        } else {
            None
        }
    }
}

impl Volume {
    /// Opens the store with the default [`Options`].
    pub fn open(disk: Box<dyn Disk>, cipher: Box<dyn Cipher>) -> Result<Self> {
        Self::open_with(disk, cipher, Options::default())
    }

    /// Opens the store, with what the journal holds of operations that were not committed. A store
    /// that has only its header becomes an empty one, which belongs to this process's user.
    ///
    /// If the disk cannot be written, the volume can still be read. A refusal writes nothing.
    pub fn open_with(
        disk: Box<dyn Disk>,
        cipher: Box<dyn Cipher>,
        options: Options,
    ) -> Result<Self> {
        let mut medium = Medium::new(disk, cipher)?;
        let data_files = medium.disk.data_files()?;
        let mut is_new = data_files.is_empty() && !options.is_read_only;
        for name in [Name::Catalog(0), Name::Catalog(1), Name::Journal] {
            is_new &= medium.disk.length(name)?.is_none();
        }
        let noted = head::read(&mut *medium.disk);
        let check = |history: &History| match history.check(noted, options.anchored) {
            Some(cause) if !options.accepts_outdated => Err(Error::other(cause)),
            cause => Ok(cause.is_some()),
        };
        let (mut state, mut history) = (State::default(), History::default());
        if is_new {
            check(&history)?;
            Catalog::default().rewrite(&mut medium, &empty_store(), 0)?;
        }
        let (catalog, mut found) = Catalog::load(&mut medium, |commit| {
            for record in Record::parse_all(commit)? {
                match record {
                    Record::Ancestor(tag) => history.ancestors.push(tag),
                    _ => state.apply(&record),
                }
            }
            Ok(())
        })?;
        history.generation = catalog.position().generation.get();
        history.commits = std::mem::take(&mut found.commits);
        let is_outdated = check(&history)?;
        if options.discards_leftovers {
            found.has_surplus = [false; 2];
        }
        let repaired = match options.is_read_only {
            true => crate::error(libc::EROFS),
            false => medium.with_reserve(|medium| catalog.repair(medium, &mut found)),
        };
        if let Err(error) = repaired {
            medium.fail(&error);
        }
        let mut volume = Self {
            medium,
            catalog,
            journal: None,
            state,
            contents: BTreeMap::new(),
            pending: Pending::default(),
            note: Vec::new(),
            last_number: 0,
            strays: BTreeSet::new(),
            journal_has_surplus: false,
            anchored: options.anchored.filter(|_| !is_outdated),
            offered: None,
            memory: options.memory.unwrap_or_else(half_of_memory),
        };
        let replayed = volume.replay_journal()?;
        volume.sort_data_files(data_files, &replayed);
        // The next commit tries again, and reports a failure.
        let committed = volume.commit();
        if is_outdated && committed.is_ok() {
            // Puts the copy that this one replaces into the past, even if it lists no ancestors.
            let _ =
                volume.rewrite_catalog(options.anchored.map_or(0, |head| head.generation.get()));
        }
        if let Some(head) = volume.head() {
            let written = head::write(&mut *volume.medium.disk, head);
            if is_outdated {
                written.and_then(|()| volume.medium.sync(&[Name::Head]))?;
            }
        }
        if options.discards_leftovers {
            volume.discard_leftovers()?;
        }
        Ok(volume)
    }

    /// Returns the data files whose blocks it has found as the notes describe them.
    fn replay_journal(&mut self) -> Result<BTreeSet<u64>> {
        let (mut journal, mut end) = (Journal::after(self.catalog.head), 0);
        let mut replayed = BTreeSet::new();
        while let Some(note) = journal.next(&mut self.medium)? {
            if if_intact(self.replay(&note, &mut replayed))?.is_none() {
                break;
            }
            end = journal.end;
        }
        let length = self.medium.disk.length(Name::Journal)?.unwrap_or(0);
        // One byte only marks a journal that had no room for a note.
        self.journal_has_surplus = length > end.max(1);
        // The old journal may go on past the point where it was torn, so it is never extended.
        if length == 0 {
            self.journal = Some(journal);
        }
        Ok(replayed)
    }

    /// Why it takes no changes, once the disk has failed.
    pub fn failure(&self) -> Option<Error> {
        self.medium.failure()
    }

    /// Whether a store that is not open holds no operation that its last server left uncommitted.
    pub fn is_committed(disk: &mut dyn Disk) -> Result<bool> {
        Ok(disk.length(Name::Journal)?.unwrap_or(0) == 0)
    }

    /// Does an operation again, unless its blocks did not reach the disk.
    fn replay(&mut self, note: &[u8], replayed: &mut BTreeSet<u64>) -> Result<()> {
        let records = Record::parse_all(note)?;
        for record in &records {
            if let Record::Blocks(id, _, pointers) = *record {
                let (content, medium) = self.content(id);
                content.fetch(medium, pointers, &mut vec![0; pointers.len() * BLOCK])?;
                replayed.extend(pointers.first().map(|_| id));
            }
        }
        for record in records {
            match record {
                Record::Blocks(id, first, pointers) => {
                    self.edit(id, |content, medium| content.link(medium, first, pointers))?;
                }
                Record::Cut(id, last) => {
                    self.edit(id, |content, medium| content.cut(medium, last))?
                }
                _ => self.record(record),
            }
            self.note.clear();
        }
        Ok(())
    }
}

fn half_of_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    #[allow(
        clippy::useless_conversion,
        reason = "it has 32 bits on a 32-bit Linux"
    )]
    let units = u64::from(machine.totalram);
    units * u64::from(machine.mem_unit) / 2
}

fn empty_store() -> Vec<u8> {
    let (now, mut records) = (Time::now(), Vec::new());
    let root = Attributes {
        size: 0,
        place: ROOT,
        mode: libc::S_IFDIR | 0o700,
        links: 2,
        uid: rustix::process::geteuid().as_raw(),
        gid: rustix::process::getegid().as_raw(),
        atime: now,
        mtime: now,
        ctime: now,
    };
    Record::Inode(ROOT, root, &[]).append_to(&mut records);
    records
}
