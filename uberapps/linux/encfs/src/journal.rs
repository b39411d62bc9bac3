//! The journal: a note of each operation since the last commit. It is never synced.
//!
//! Linux tells a FUSE file system of neither `sync` nor, in time, `umount`. With the journal,
//! every finished operation is already in the store's own file system, which hears of both.

use std::io::Result;

use ravelin_encfs::protocol::{LONGEST_MESSAGE, Seal};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::Name;
use crate::catalog::Tag;
use crate::medium::{Medium, if_intact};

/// Precedes a message, which is the tag of the note before it and then records.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Frame {
    length: u32,
    seal: Seal,
}

pub struct Journal {
    previous: Tag,
    /// Where the next note goes.
    pub end: u64,
}

impl Journal {
    /// The journal that follows the commit with this tag.
    pub fn after(commit: Tag) -> Self {
        Self {
            // Inverted, so that a note cannot pass for the catalog's next block.
            previous: commit.map(|byte| !byte),
            end: 0,
        }
    }

    /// The records of the next note, until one is torn, stale or missing.
    pub fn next(&mut self, medium: &mut Medium) -> Result<Option<Vec<u8>>> {
        let mut frame = Frame::new_zeroed();
        let found = if_intact(medium.read(Name::Journal, self.end, frame.as_mut_bytes()))?;
        if found.is_none() || !(1..=LONGEST_MESSAGE).contains(&(frame.length as usize)) {
            return Ok(None);
        }
        let (mut message, start) = (
            vec![0; frame.length as usize],
            self.end + size_of::<Frame>() as u64,
        );
        let read = medium.read(Name::Journal, start, &mut message);
        let read = read.and_then(|()| medium.cipher.decrypt(&mut message, &[frame.seal]));
        if if_intact(read)?.is_none() || !message.starts_with(&self.previous) {
            return Ok(None);
        }
        (self.previous, self.end) = (frame.seal.tag, start + u64::from(frame.length));
        Ok(Some(message.split_off(size_of::<Tag>())))
    }

    pub fn append(&mut self, medium: &mut Medium, records: &[u8]) -> Result<()> {
        // Swapping two links with long targets gives such a note. The caller commits instead.
        if size_of::<Tag>() + records.len() > LONGEST_MESSAGE {
            return crate::error(libc::EMSGSIZE);
        }
        let mut note = [&[0; size_of::<Frame>()][..], &self.previous, records].concat();
        let (frame, message) = note.split_at_mut(size_of::<Frame>());
        let mut seals = [Seal::default()];
        medium.cipher.encrypt(message, &mut seals)?;
        let (length, [seal]) = (message.len() as u32, seals);
        frame.copy_from_slice(Frame { length, seal }.as_bytes());
        medium.disk.write(Name::Journal, self.end, &note)?;
        (self.previous, self.end) = (seal.tag, self.end + note.len() as u64);
        Ok(())
    }
}
