//! Operations on an inode: its attributes and its contents.

use std::io::Result;

use libc::{EFBIG, EINVAL, ENOENT, S_IFREG};

use super::committing::Room;
use super::{Inode, Volume};
use crate::content::NODES_OF_A_CHANGE;
use crate::record::{Attributes, Record, Time};
use crate::{BLOCK, error};

const LARGEST_FILE: u64 = 1 << 42;
/// The most that one note in the journal covers.
const LONGEST_WRITE: usize = 32 * BLOCK;

/// New values for an inode's attributes.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "the fields are those of `Attributes`")]
pub struct Changes {
    pub size: Option<u64>,
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub atime: Option<Time>,
    pub mtime: Option<Time>,
}

impl Volume {
    fn inode(&self, number: u64) -> Result<&Inode> {
        self.state
            .inodes
            .get(&number)
            .map_or_else(|| error(ENOENT), Ok)
    }

    /// An inode's attributes.
    pub fn attributes(&self, number: u64) -> Result<Attributes> {
        Ok(self.inode(number)?.attributes)
    }

    /// A number that changes whenever the inode does, or a name in it.
    pub(crate) fn edition(&self, number: u64) -> Result<u64> {
        Ok(self.inode(number)?.edition)
    }

    pub(super) fn has_data(&self, number: u64) -> bool {
        self.file(number).is_ok_and(|file| file.place != 0)
    }

    /// Where a symbolic link points.
    pub fn target(&self, number: u64) -> Result<&[u8]> {
        Ok(&self.inode(number)?.target)
    }

    /// The bytes of a regular file that are not holes, in whole blocks.
    pub fn allocated(&self, file: &Attributes) -> u64 {
        let changed = self.contents.get(&file.place).map(|content| &content.root);
        let root = changed.or_else(|| self.state.trees.get(&file.place));
        root.filter(|_| file.is(S_IFREG))
            .map_or(0, |root| u64::from(root.blocks) * BLOCK as u64)
    }

    /// Keeps an inode, even without a name, until as many holds are released.
    pub fn hold(&mut self, number: u64) {
        self.state
            .inodes
            .entry(number)
            .and_modify(|inode| inode.holds += 1);
    }

    /// Releases holds.
    pub fn release(&mut self, number: u64, holds: u64) {
        let Some(inode) = self.state.inodes.get_mut(&number) else {
            return;
        };
        inode.holds = inode.holds.saturating_sub(holds);
        let attributes = inode.attributes;
        if inode.holds == 0 && attributes.links == 0 {
            self.state.remove_inode(number);
            self.discard_content(&attributes);
        }
    }

    fn file(&self, number: u64) -> Result<Attributes> {
        let file = self.attributes(number)?;
        if file.is(S_IFREG) {
            Ok(file)
        } else {
            error(EINVAL)
        }
    }

    /// Reads up to `length` bytes.
    pub fn read(&mut self, number: u64, offset: u64, length: usize) -> Result<Vec<u8>> {
        let file = self.file(number)?;
        let length = file.size.saturating_sub(offset).min(length as u64) as usize;
        let (first, skip) = locate(offset);
        let mut bytes = vec![0; (skip + length).next_multiple_of(BLOCK)];
        if length > 0 {
            let (content, medium) = self.content(file.place);
            content.read(medium, first, &mut bytes)?;
        }
        bytes.truncate(skip + length);
        bytes.drain(..skip);
        Ok(bytes)
    }

    /// Returns how much it wrote, which is less than all only if the rest gave an error.
    pub fn write(&mut self, number: u64, offset: u64, bytes: &[u8]) -> Result<usize> {
        if offset.saturating_add(bytes.len() as u64) > LARGEST_FILE {
            return error(EFBIG);
        }
        let mut done = 0;
        for piece in bytes.chunks(LONGEST_WRITE) {
            match self.change(Room::Takes, |volume| {
                volume.write_piece(number, offset + done as u64, piece)
            }) {
                Ok(()) => done += piece.len(),
                Err(_) if done > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(done)
    }

    fn write_piece(&mut self, number: u64, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut file = self.file(number)?;
        let ((first, skip), end) = (locate(offset), offset + bytes.len() as u64);
        let mut blocks = vec![0; (skip + bytes.len()).next_multiple_of(BLOCK)];
        let last = blocks.len() / BLOCK - 1;
        if file.place == 0 {
            // Recorded at once, so that the data file has an owner even if the write fails.
            file.place = self.next_number();
            self.put(number, file);
        }
        let pointers = self.edit(file.place, |content, medium| {
            // The rest is for shortening the file, which takes a block and pointers too.
            content.check_room(medium, last + 1 + 2 * NODES_OF_A_CHANGE)?;
            if skip != 0 {
                content.read(medium, first, &mut blocks[..BLOCK])?;
            }
            if locate(end).1 != 0 && end < file.size && (last > 0 || skip == 0) {
                content.read(medium, first + last as u64, &mut blocks[last * BLOCK..])?;
            }
            blocks[skip..][..bytes.len()].copy_from_slice(bytes);
            let pointers = content.store(medium, &mut blocks)?;
            content.link(medium, first, &pointers).map(|()| pointers)
        })?;
        self.pending.blocks_written += pointers.len();
        self.record(Record::Blocks(file.place, first, &pointers));
        file.size = file.size.max(end);
        file.mtime = Time::now();
        file.ctime = file.mtime;
        self.put(number, file);
        Ok(())
    }

    /// Changes an inode's attributes, and cuts or extends a file.
    pub fn set(&mut self, number: u64, changes: Changes) -> Result<()> {
        let room = match changes.size {
            Some(0) if self.has_data(number) => Room::Frees,
            Some(size) if size < self.attributes(number)?.size => Room::MayFree,
            _ => Room::Keeps,
        };
        self.change(room, |volume| {
            let mut inode = volume.attributes(number)?;
            let now = Time::now();
            if let Some(size) = changes.size {
                inode = volume.resized(number, size)?;
                inode.mtime = now;
            }
            let permissions = changes.mode.unwrap_or(inode.mode) & !libc::S_IFMT;
            inode.mode = inode.mode & libc::S_IFMT | permissions;
            inode.uid = changes.uid.unwrap_or(inode.uid);
            inode.gid = changes.gid.unwrap_or(inode.gid);
            inode.atime = changes.atime.unwrap_or(inode.atime);
            inode.mtime = changes.mtime.unwrap_or(inode.mtime);
            inode.ctime = now;
            volume.put(number, inode);
            Ok(())
        })
    }

    /// What lies past a file's end in its last block is zeros, so extending it takes no work.
    fn resized(&mut self, number: u64, size: u64) -> Result<Attributes> {
        let mut file = self.file(number)?;
        if size > LARGEST_FILE {
            return error(EFBIG);
        } else if size == 0 {
            // It reads nothing, so it also works on a damaged file.
            self.discard_content(&file);
            file.place = 0;
        } else if size < file.size && file.place != 0 {
            let (last, kept) = locate(size - 1);
            let tail = self.edit(file.place, |content, medium| {
                let (mut block, mut tail) = (vec![0; BLOCK], Vec::new());
                content.check_room(medium, 1)?;
                content.read(medium, last, &mut block)?;
                if block[kept + 1..].iter().any(|&byte| byte != 0) {
                    block[kept + 1..].fill(0);
                    tail =
                        medium.with_reserve(|medium| content.store(medium, &mut block.clone()))?;
                }
                content.cut(medium, last)?;
                content.link(medium, last, &tail).map(|()| tail)
            })?;
            self.record(Record::Cut(file.place, last));
            self.record(Record::Blocks(file.place, last, &tail));
        }
        file.size = size;
        Ok(file)
    }
}

/// The block that holds a byte, and where in it.
fn locate(offset: u64) -> (u64, usize) {
    (offset / BLOCK as u64, (offset % BLOCK as u64) as usize)
}
