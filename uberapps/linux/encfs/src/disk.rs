//! The store's directory, which is not trusted.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::Result;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{AtFlags, FallocateFlags, Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::is_damage;

/// A file of the store. Those with an index are kept twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Name {
    /// The policy and the sealed key.
    Header(u8),
    /// Names, attributes and the root of each file's tree.
    Catalog(u8),
    /// A header on its way into place.
    NewHeader,
    /// A catalog on its way into place.
    NewCatalog(u8),
    /// The changes since the last commit.
    Journal,
    /// Room for committing on a full disk.
    Reserve,
    /// One file's blocks.
    Data(u64),
    /// The name of the last commit.
    Head,
    /// A copy of the header that a mount replaced.
    KeptHeader(u64),
    /// A catalog that held more than a mount could use.
    KeptCatalog(u64),
    /// A journal that held more than a mount could use.
    KeptJournal(u64),
}

impl Name {
    /// The name with a number that is written like this.
    fn numbered(text: &str) -> Option<Self> {
        let number = text.split('.').find_map(|part| part.parse().ok())?;
        let kinds = [
            Self::Data,
            Self::KeptHeader,
            Self::KeptCatalog,
            Self::KeptJournal,
        ];
        let mut names = kinds.into_iter().map(|kind| kind(number));
        names.find(|name| name.to_string() == text)
    }

    /// Whether a mount set it aside.
    pub fn is_kept(self) -> bool {
        matches!(
            self,
            Self::KeptHeader(_) | Self::KeptCatalog(_) | Self::KeptJournal(_)
        )
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Header(copy) => write!(formatter, "header.{copy}"),
            Self::Catalog(copy) => write!(formatter, "catalog.{copy}"),
            Self::NewHeader => write!(formatter, "encfs-header.new"),
            Self::NewCatalog(copy) => write!(formatter, "catalog.{copy}.new"),
            Self::Journal => write!(formatter, "journal"),
            Self::Reserve => write!(formatter, "reserve"),
            Self::Data(id) => write!(formatter, "{id}.data"),
            Self::Head => write!(formatter, "head"),
            Self::KeptHeader(number) => write!(formatter, "header.kept.{number}"),
            Self::KeptCatalog(number) => write!(formatter, "catalog.kept.{number}"),
            Self::KeptJournal(number) => write!(formatter, "journal.kept.{number}"),
        }
    }
}

/// Files that keep nothing over a power cut until they are synced.
pub trait Disk: Send {
    /// Fills `into`, or gives `NotFound` or `UnexpectedEof`.
    fn read(&mut self, name: Name, offset: u64, into: &mut [u8]) -> Result<()>;
    /// Writes, creating the file if need be.
    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<()>;
    /// A file's length, if it exists and is a regular one.
    fn length(&mut self, name: Name) -> Result<Option<u64>>;
    /// Sets it, creating the file if need be.
    fn set_length(&mut self, name: Name, length: u64) -> Result<()>;
    /// Gives back the room that a range takes.
    fn discard(&mut self, name: Name, offset: u64, length: u64) -> Result<()>;
    /// Removes a file.
    fn remove(&mut self, name: Name) -> Result<()>;
    /// Replaces `to`, atomically.
    fn rename(&mut self, from: Name, to: Name) -> Result<()>;
    /// Makes these files durable, and every file's name.
    fn sync(&mut self, names: &[Name]) -> Result<()>;
    /// The data files, and the files that mounts have kept.
    fn numbered_files(&mut self) -> Result<Vec<Name>>;
    /// The size that no file can exceed, as far as it is known.
    fn largest_file(&self) -> u64;

    /// The numbers of the data files.
    fn data_files(&mut self) -> Result<Vec<u64>> {
        let id = |name| match name {
            Name::Data(id) => Some(id),
            _ => None,
        };
        Ok(self.numbered_files()?.into_iter().filter_map(id).collect())
    }

    /// The first name of this kind that no file has.
    fn unused(&mut self, kind: fn(u64) -> Name) -> Result<Name> {
        let taken = BTreeSet::from_iter(self.numbered_files()?);
        let name = (1..).map(kind).find(|name| !taken.contains(name));
        Ok(name.expect("the numbers outlast the files"))
    }
}

/// A real directory. It is held open, so a mount may cover it.
#[derive(Debug)]
pub struct Directory {
    pub(crate) handle: File,
    files: HashMap<Name, File>,
    are_names_synced: bool,
    is_read_only: bool,
    largest_file: u64,
}

impl Directory {
    const OPEN_FILES: usize = 128;
    /// Past this many files, one sync of the whole file system is quicker than one for each.
    const SINGLE_SYNCS: usize = 8;

    /// Opens it.
    pub fn open(path: &Path) -> Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Self::new(rustix::fs::open(path, flags, Mode::empty())?.into())
    }

    /// Another handle on it, which shares its lock.
    pub fn try_clone(&self) -> Result<Self> {
        Self::new(self.handle.try_clone()?)
    }

    fn new(handle: File) -> Result<Self> {
        let flags = rustix::fs::fstatvfs(&handle)?.f_flag;
        let on_this_disk = match rustix::fs::fstatfs(&handle)?.f_type {
            libc::MSDOS_SUPER_MAGIC => u32::MAX.into(),
            _ => u64::MAX,
        };
        let for_this_process = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        Ok(Self {
            largest_file: for_this_process.min(on_this_disk),
            handle,
            files: HashMap::new(),
            are_names_synced: false,
            is_read_only: flags.contains(StatVfsMountFlags::RDONLY),
        })
    }

    /// Takes the store for this process and its children, unless another has it.
    pub fn try_lock(&self) -> Result<bool> {
        match self.handle.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether a store can be made here without mixing it with other files.
    pub fn is_empty(&self) -> Result<bool> {
        let unfinished = Name::NewHeader.to_string();
        let is_harmless = |name: &String| name == "lost+found" || *name == unfinished;
        Ok(self.names()?.iter().all(is_harmless))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    fn names(&self) -> Result<Vec<String>> {
        let entries = rustix::fs::Dir::read_from(&self.handle)?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// On a read-only disk, files are open only for reading, and a change would give `EBADF` or
    /// `EINVAL`. So would a sync, on a file system that has none.
    fn with_cause<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::BADF | Errno::INVAL) if self.is_read_only => Errno::ROFS.into(),
            _ => error,
        })
    }

    fn file(&mut self, name: Name, create: bool) -> Result<&File> {
        if self.files.len() >= Self::OPEN_FILES {
            self.files.clear();
        }
        if !self.files.contains_key(&name) {
            let file = match self.open_file(name, create) {
                // The store can do without what it held, and the intruder is not ours to delete.
                Err(error) if create && is_damage(&error) && !matches!(name, Name::Data(_)) => {
                    let (directory, aside) = (&self.handle, format!("{name}.misplaced"));
                    rustix::fs::renameat(directory, name.to_string(), directory, aside)?;
                    self.open_file(name, create)
                }
                file => file,
            };
            self.files.insert(name, file?);
        }
        Ok(&self.files[&name])
    }

    fn open_file(&mut self, name: Name, create: bool) -> Result<File> {
        // Whoever had the medium may have left a link or a FIFO in a file's place.
        let mut flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        flags.set(OFlags::RDWR, !self.is_read_only);
        flags.set(OFlags::CREATE, create);
        self.are_names_synced &= !create;
        let mode = Mode::RUSR | Mode::WUSR;
        let file = match rustix::fs::openat(&self.handle, name.to_string(), flags, mode) {
            Err(Errno::LOOP | Errno::ISDIR | Errno::NXIO) => return Err(crate::damaged()),
            file => File::from(file?),
        };
        if !file.metadata().as_ref().is_ok_and(fs::Metadata::is_file) {
            return Err(crate::damaged());
        }
        Ok(file)
    }
}

impl Disk for Directory {
    fn read(&mut self, name: Name, offset: u64, into: &mut [u8]) -> Result<()> {
        self.file(name, false)?.read_exact_at(into, offset)
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.file(name, true)?.write_all_at(bytes, offset);
        self.with_cause(written)
    }

    fn length(&mut self, name: Name) -> Result<Option<u64>> {
        match self.file(name, false) {
            Err(error) if is_damage(&error) => Ok(None),
            file => Ok(Some(file?.metadata()?.len())),
        }
    }

    fn set_length(&mut self, name: Name, length: u64) -> Result<()> {
        let set = self.file(name, true)?.set_len(length);
        self.with_cause(set)
    }

    fn discard(&mut self, name: Name, offset: u64, length: u64) -> Result<()> {
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(rustix::fs::fallocate(
            self.file(name, false)?,
            punch,
            offset,
            length,
        )?)
    }

    fn remove(&mut self, name: Name) -> Result<()> {
        self.files.remove(&name);
        Ok(rustix::fs::unlinkat(
            &self.handle,
            name.to_string(),
            AtFlags::empty(),
        )?)
    }

    fn rename(&mut self, from: Name, to: Name) -> Result<()> {
        self.files.retain(|name, _| ![from, to].contains(name));
        self.are_names_synced = false;
        let directory = &self.handle;
        Ok(rustix::fs::renameat(
            directory,
            from.to_string(),
            directory,
            to.to_string(),
        )?)
    }

    fn sync(&mut self, names: &[Name]) -> Result<()> {
        if names.len() > Self::SINGLE_SYNCS {
            rustix::fs::syncfs(&self.handle)?;
        } else {
            for &name in names {
                match self.file(name, false) {
                    // Reading it reports the loss. Other files must still be able to commit.
                    Err(error) if is_damage(&error) => {}
                    file => {
                        let synced = file?.sync_data();
                        self.with_cause(synced)?;
                    }
                }
            }
        }
        if !self.are_names_synced {
            self.with_cause(self.handle.sync_all())?;
            self.are_names_synced = true;
        }
        Ok(())
    }

    fn numbered_files(&mut self) -> Result<Vec<Name>> {
        Ok(self
            .names()?
            .iter()
            .filter_map(|name| Name::numbered(name))
            .collect())
    }

    fn largest_file(&self) -> u64 {
        self.largest_file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn change_on_a_read_only_disk_names_that_cause() {
        let store = tempfile::tempdir().unwrap();
        fs::write(store.path().join("journal"), b"old").unwrap();
        let mut disk = Directory::open(store.path()).unwrap();
        disk.is_read_only = true;
        for result in [
            disk.write(Name::Journal, 0, b"new"),
            disk.set_length(Name::Journal, 0),
        ] {
            assert_eq!(result.unwrap_err().raw_os_error(), Some(libc::EROFS));
        }
    }
}
