//! Finding the current root, and committing the next.
//!
//! A commit writes one of the two root blocks, moves the anchor, then copies the root to the other
//! block. So one of them always matches the anchor, and at rest both do.

use crate::crypto::Cipher;
use crate::layout::{FIRST_DATA_BLOCK, Header, Label, MAGIC, Root, VERSION, decode};
use crate::tree::Trees;
use crate::volume::Volume;
use crate::{Anchor, Error, Mark, Medium};
use zerocopy::IntoBytes;

/// The first root goes here, so a torn first write leaves block 0 blank, as no other data would.
const FIRST_ROOT_BLOCK: u32 = 1;

/// What a medium holds.
pub(crate) struct Survey {
    /// The current root, `None` if there has never been one, or why it cannot be had.
    pub root: Result<Option<(Mark, Root)>, Error>,
    /// The root block that can be overwritten safely.
    pub spare: u32,
    /// The highest generation seen anywhere.
    pub generation: u64,
}

impl<M: Medium, const BLOCK: usize> Volume<M, BLOCK> {
    fn label() -> Label {
        Label {
            magic: MAGIC,
            version: VERSION.into(),
            block_size: (BLOCK as u32).into(),
        }
    }

    pub fn survey(&mut self, metadata: &Cipher, anchor: &mut impl Anchor) -> Result<Survey, Error> {
        if self.medium.is_foreign()? {
            return Err(Error::Foreign);
        }
        self.medium.attach()?;
        // A root left by a failed commit must be durable before anything is built on it.
        self.medium.sync()?;
        let anchored = anchor.load()?;
        let copies = [self.read_root(metadata, 0)?, self.read_root(metadata, 1)?];
        let authentic = || {
            (0..)
                .zip(&copies)
                .filter_map(|(at, copy)| Some((at, copy.ok()?)))
        };
        let current = authentic()
            .filter(|(_, (mark, _))| anchored.is_none_or(|anchored| anchored == *mark))
            .max_by_key(|(_, (mark, _))| mark.generation());
        let marks = authentic().map(|(_, (mark, _))| mark).chain(anchored);
        let generation = marks.map(|mark| mark.generation()).max().unwrap_or(0);

        let was_used = anchored.is_some_and(|mark| mark != Mark::BLANK);
        let failed_with = |error| copies.iter().any(|copy| copy.err() == Some(error));
        let root = if let Some((_, (mark, root))) = current {
            if anchored.is_none() {
                anchor.store(mark)?;
            }
            Ok(Some((mark, root)))
        } else if !was_used && self.is_blank(0)? && self.is_blank(FIRST_DATA_BLOCK)? {
            Ok(None)
        } else if self.medium.is_absent() {
            Err(Error::Absent)
        } else if authentic().next().is_some() {
            Err(Error::RolledBack)
        } else if failed_with(Error::WrongKey) {
            Err(Error::WrongKey)
        } else if failed_with(Error::Unsupported) {
            Err(Error::Unsupported)
        } else if was_used {
            Err(Error::RolledBack)
        } else {
            Err(Error::Foreign)
        };
        Ok(Survey {
            root,
            spare: current.map_or(FIRST_ROOT_BLOCK, |(at, _)| 1 - at),
            generation,
        })
    }

    /// Makes `root` current, starting with root block `spare`. Returns its mark. The other root block
    /// is the next spare.
    pub fn commit(
        &mut self,
        metadata: &Cipher,
        anchor: &mut impl Anchor,
        root: &Root,
        spare: u32,
    ) -> Result<Mark, Error> {
        let mut block = [0; BLOCK];
        let (head, body) = block.split_at_mut(size_of::<Header>());
        let body = &mut body[..size_of::<Root>()];
        body.copy_from_slice(root.as_bytes());
        let (label, nonce) = (Self::label(), self.nonces.take());
        let tag = metadata.seal(&nonce, label.as_bytes(), body);
        head.copy_from_slice(Header { label, nonce, tag }.as_bytes());

        self.medium.sync()?;
        self.medium.write(spare, &block)?;
        self.medium.sync()?;
        let mark = Mark::new(root.generation.get(), &tag);
        anchor.store(mark)?;
        // The commit stands without this copy, and the next one overwrites it first.
        let _ = self.medium.write(1 - spare, &block);
        Ok(mark)
    }

    /// The outer error is the medium's, and the inner one says why the block is no root.
    fn read_root(
        &mut self,
        metadata: &Cipher,
        at: u32,
    ) -> Result<Result<(Mark, Root), Error>, Error> {
        let mut block = [0; BLOCK];
        self.medium.read(at, &mut block)?;
        let Header { label, nonce, tag } = decode(&block);
        let body = &mut block[size_of::<Header>()..][..size_of::<Root>()];
        Ok(if label.magic != MAGIC {
            Err(Error::Foreign)
        } else if label != Self::label() {
            Err(Error::Unsupported)
        } else if metadata.open(&nonce, &tag, label.as_bytes(), body) {
            let root: Root = decode(body);
            let is_sound = root.generation < u64::MAX / 2
                && root.space.is_sound()
                && Trees::<M, BLOCK>::is_sound(&root.directory);
            let mark = Mark::new(root.generation.get(), &tag);
            is_sound.then_some((mark, root)).ok_or(Error::Unsupported)
        } else {
            Err(Error::WrongKey)
        })
    }

    fn is_blank(&mut self, at: u32) -> Result<bool, Error> {
        let mut block = [0; BLOCK];
        self.medium.read(at, &mut block)?;
        Ok(block == [0; BLOCK] || block == [0xFF; BLOCK])
    }
}
