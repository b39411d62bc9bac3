//! Operations on directories.

use std::io::Result;

use libc::{EEXIST, EINVAL, EISDIR, ENAMETOOLONG, ENOENT, ENOTDIR, ENOTEMPTY, S_IFDIR, S_ISGID};

use super::committing::Room;
use super::{ROOT, Volume};
use crate::error;
use crate::record::{Attributes, Record, Time};

/// What an inode starts with.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewInode<'a> {
    /// Its type and permissions.
    pub mode: u32,
    /// Its owner.
    pub uid: u32,
    /// Its group, unless the directory hands down its own.
    pub gid: u32,
    /// A device's number.
    pub device: u32,
    /// Where a symbolic link points.
    pub target: &'a [u8],
}

impl Volume {
    pub(crate) const LONGEST_NAME: usize = 255;
    /// They are all kept in memory.
    pub(crate) const MOST_NAMES: usize = 1_000_000;

    pub(crate) fn name_count(&self) -> usize {
        self.state.entries.len()
    }

    /// The inode that has this name.
    pub fn lookup(&self, parent: u64, name: &[u8]) -> Result<u64> {
        self.find(parent, name)?.map_or_else(|| error(ENOENT), Ok)
    }

    /// A directory's names and their inodes, in order, without `.` and `..`.
    pub fn list(&self, parent: u64) -> impl Iterator<Item = (&[u8], u64)> {
        let entries = self.state.entries.range((parent, Box::default())..);
        let entries = entries.take_while(move |(key, _)| key.0 == parent);
        entries.map(|((_, name), &inode)| (&**name, inode))
    }

    /// Makes an inode of any type, and returns its number.
    pub fn make(&mut self, parent: u64, name: &[u8], new: NewInode) -> Result<u64> {
        if new.target.len() >= libc::PATH_MAX as usize {
            return error(ENAMETOOLONG);
        }
        self.change(Room::Takes, |volume| {
            volume.check_free(parent, name)?;
            let (directory, now) = (volume.attributes(parent)?, Time::now());
            let mut inode = Attributes {
                size: new.target.len() as u64,
                place: 0,
                mode: new.mode,
                links: 1,
                uid: new.uid,
                gid: new.gid,
                atime: now,
                mtime: now,
                ctime: now,
            };
            if inode.is(S_IFDIR) {
                (inode.place, inode.links) = (parent, 2);
                inode.mode |= directory.mode & S_ISGID;
            } else if !inode.is(libc::S_IFREG) {
                inode.place = new.device.into();
            }
            if directory.mode & S_ISGID != 0 {
                inode.gid = directory.gid;
            }
            let number = volume.next_number();
            volume.record(Record::Inode(number, inode, new.target));
            volume.point(parent, name, number, inode.is(S_IFDIR).into())?;
            Ok(number)
        })
    }

    /// Gives an inode another name.
    pub fn link(&mut self, number: u64, parent: u64, name: &[u8]) -> Result<()> {
        self.change(Room::Takes, |volume| {
            volume.check_free(parent, name)?;
            if volume.attributes(number)?.is(S_IFDIR) {
                return error(libc::EPERM);
            }
            volume.touch(number, |inode| inode.links += 1)?;
            volume.point(parent, name, number, 0)
        })
    }

    /// Removes a name, which must be a directory's if and only if `is_directory`.
    pub fn remove(&mut self, parent: u64, name: &[u8], is_directory: bool) -> Result<()> {
        let number = self.lookup(parent, name)?;
        let room = match self.has_data(number) && self.attributes(number)?.links == 1 {
            true => Room::Frees,
            false => Room::MayFree,
        };
        self.change(room, |volume| {
            volume.unlink(volume.lookup(parent, name)?, is_directory)?;
            volume.point(parent, name, 0, -i32::from(is_directory))
        })
    }

    /// Moves a name, as `renameat2` does with these flags.
    pub fn rename(&mut self, from: (u64, &[u8]), to: (u64, &[u8]), flags: u32) -> Result<()> {
        self.change(Room::Keeps, |volume| {
            let (moved, other) = (volume.lookup(from.0, from.1)?, volume.find(to.0, to.1)?);
            let is_directory = volume.attributes(moved)?.is(S_IFDIR);
            volume.check_outside(to.0, moved)?;
            if other.is_none() && to.1.len() > from.1.len() {
                volume.check_memory()?;
            }
            let mut gained = i32::from(is_directory);
            let (mut lost, mut left_behind) = (gained, 0);
            match (flags, other) {
                (0 | libc::RENAME_NOREPLACE, None) => {}
                (libc::RENAME_NOREPLACE, Some(_)) => return error(EEXIST),
                (0 | libc::RENAME_EXCHANGE, Some(other)) if other == moved => return Ok(()),
                (0, Some(other)) => {
                    volume.unlink(other, is_directory)?;
                    gained = 0;
                }
                (libc::RENAME_EXCHANGE, Some(other)) => {
                    volume.check_outside(from.0, other)?;
                    gained -= i32::from(volume.attributes(other)?.is(S_IFDIR));
                    volume.move_to(other, from.0)?;
                    (lost, left_behind) = (gained, other);
                }
                (libc::RENAME_EXCHANGE, None) => return error(ENOENT),
                _ => return error(EINVAL),
            }
            volume.move_to(moved, to.0)?;
            volume.point(to.0, to.1, moved, gained)?;
            volume.point(from.0, from.1, left_behind, -lost)
        })
    }

    fn find(&self, parent: u64, name: &[u8]) -> Result<Option<u64>> {
        match self.attributes(parent)? {
            directory if !directory.is(S_IFDIR) => error(ENOTDIR),
            directory if directory.links == 0 => error(ENOENT),
            _ if name.len() > Self::LONGEST_NAME => error(ENAMETOOLONG),
            _ => Ok(self.state.entries.get(&(parent, name.into())).copied()),
        }
    }

    fn check_free(&self, parent: u64, name: &[u8]) -> Result<()> {
        match self.find(parent, name)? {
            Some(_) => error(EEXIST),
            None if self.name_count() >= Self::MOST_NAMES => error(libc::ENOSPC),
            None => self.check_memory(),
        }
    }

    /// Keeps users from making so many names that Linux kills the server, or the next mount.
    fn check_memory(&self) -> Result<()> {
        // Generous figures, which include listings and the copies that rewriting the catalog takes.
        const BYTES_PER_NAME: u64 = 768;
        const COPIES_OF_TEXT: u64 = 6;
        let count = self.name_count().max(self.state.inodes.len()) as u64;
        match count * BYTES_PER_NAME + self.state.text_bytes * COPIES_OF_TEXT > self.memory {
            true => error(libc::ENOSPC),
            false => Ok(()),
        }
    }

    /// A directory cannot move into itself.
    fn check_outside(&self, mut directory: u64, moved: u64) -> Result<()> {
        while directory != ROOT {
            if directory == moved {
                return error(EINVAL);
            }
            directory = self.attributes(directory)?.place;
        }
        Ok(())
    }

    fn unlink(&mut self, number: u64, is_directory: bool) -> Result<()> {
        match (self.attributes(number)?.is(S_IFDIR), is_directory) {
            (true, false) => error(EISDIR),
            (false, true) => error(ENOTDIR),
            (true, true) if self.list(number).next().is_some() => error(ENOTEMPTY),
            (true, true) => self.touch(number, |inode| inode.links = 0),
            (false, false) => self.touch(number, |inode| inode.links -= 1),
        }
    }

    fn move_to(&mut self, number: u64, parent: u64) -> Result<()> {
        self.touch(number, |inode| {
            if inode.is(S_IFDIR) {
                inode.place = parent;
            }
        })
    }

    /// Points a name at an inode, or at 0, which changes the number of `subdirectories`.
    fn point(&mut self, parent: u64, name: &[u8], inode: u64, subdirectories: i32) -> Result<()> {
        self.record(Record::Entry(parent, name, inode));
        self.touch(parent, |directory| {
            directory.links = directory.links.saturating_add_signed(subdirectories);
            directory.mtime = directory.ctime;
        })
    }

    fn touch(&mut self, number: u64, change: impl FnOnce(&mut Attributes)) -> Result<()> {
        let mut inode = self.attributes(number)?;
        inode.ctime = Time::now();
        change(&mut inode);
        self.put(number, inode);
        Ok(())
    }
}
