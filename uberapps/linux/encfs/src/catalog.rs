//! The catalog: a log of commits, in two identical files. Each block names the tag of the one
//! before it, and a commit counts once its last block is there.

use std::io::Result;

use ravelin_encfs::protocol::{Head, Seal};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::medium::{Medium, if_intact};
use crate::{BLOCK, Name, damaged};

pub type Tag = [u8; 16];

const COPIES: [Name; 2] = [Name::Catalog(0), Name::Catalog(1)];
const SCRATCH: [Name; 2] = [Name::NewCatalog(0), Name::NewCatalog(1)];
const PAYLOAD: usize = BLOCK - size_of::<Seal>() - 36;
/// A log is rewritten once it has doubled, and grown by this many blocks.
const SLACK: u32 = 128;
/// How far a mount looks for more of the log, past where it should end and its last good block.
const LOOKAHEAD: u32 = 1024;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Block {
    /// Zeros in the first block.
    previous: Tag,
    /// How often the log has been rewritten.
    generation: u64,
    /// The blocks of its commit.
    start: u32,
    end: u32,
    length: u32,
    payload: [u8; PAYLOAD],
    /// For all of the above.
    seal: Seal,
}

impl Block {
    fn message(&mut self) -> &mut [u8] {
        &mut self.as_mut_bytes()[..BLOCK - size_of::<Seal>()]
    }

    fn decrypted(mut self, medium: &mut Medium) -> Result<Option<Self>> {
        let seal = self.seal;
        let result = medium.cipher.decrypt(self.message(), &[seal]);
        Ok(if_intact(result)?.map(|()| self))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Catalog {
    /// The tag of the last block, which stands for the whole state.
    pub head: Tag,
    generation: u64,
    blocks: u32,
    rewrite_at: u32,
}

/// A block that one copy lacks.
struct Repair(usize, u32, Box<Block>);

/// What loading found, besides the records.
#[derive(Default)]
pub struct Findings {
    /// The tag of each commit.
    pub commits: Vec<Tag>,
    repairs: Vec<Repair>,
    /// Which copies hold something that is no part of the log, and may be a later commit.
    pub has_surplus: [bool; 2],
}

impl Catalog {
    /// Gives each commit to `apply`. Writes nothing.
    pub fn load(
        medium: &mut Medium,
        mut apply: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<(Self, Findings)> {
        let mut lengths = [0; 2];
        for (length, name) in lengths.iter_mut().zip(COPIES) {
            *length = medium.disk.length(name)?.unwrap_or(0);
        }
        let longest = lengths[0].max(lengths[1]) / BLOCK as u64;
        let (mut catalog, mut previous) = (Self::default(), Tag::default());
        let (mut commit, mut found, mut is_broken) = (Vec::new(), Findings::default(), false);
        // For each copy, the latest generation among its authentic blocks.
        let mut generations = [None; 2];
        let mut last_authentic = 0;
        for index in 0..u32::try_from(longest).unwrap_or(u32::MAX) {
            if index.saturating_sub(last_authentic.max(catalog.rewrite_at)) > LOOKAHEAD {
                break;
            }
            // An unreadable sector in one copy is what the other is for.
            let mut disk_error = None;
            let stored = COPIES.map(|name| {
                let mut block = Block::new_zeroed();
                let read = if_intact(medium.read(name, offset(index), block.as_mut_bytes()));
                let read = read.map_err(|error| disk_error = Some(error));
                read.ok().flatten().map(|()| block)
            });
            let is_in = |copy: usize, block: &Block| {
                stored[copy].is_some_and(|there| there.as_bytes() == block.as_bytes())
            };
            let mut authentic = Vec::new();
            for (copy, block) in stored.iter().enumerate() {
                if let Some(block) = block.filter(|block| copy == 0 || !is_in(0, block)) {
                    authentic.extend(block.decrypted(medium)?.map(|plain| (block, plain)));
                }
            }
            if !authentic.is_empty() {
                last_authentic = index;
            }
            for (block, plain) in &authentic {
                for copy in (0..2).filter(|&copy| is_in(copy, block)) {
                    generations[copy] = generations[copy].max(Some(plain.generation));
                }
            }
            let next = authentic
                .iter()
                .filter(|(_, plain)| !is_broken && plain.previous == previous);
            let Some((block, plain)) = next.max_by_key(|(_, plain)| plain.generation) else {
                // The block may be whole, and read well next time.
                disk_error.map_or(Ok(()), Err)?;
                // A power cut tears only the last commit. If a later one follows, this is damage.
                let is_later = |plain: &Block| {
                    plain.generation == catalog.generation && plain.start > catalog.blocks
                };
                if catalog.blocks == 0 || authentic.iter().any(|(_, plain)| is_later(plain)) {
                    return Err(damaged());
                }
                is_broken = true;
                continue;
            };
            for copy in (0..2).filter(|&copy| !is_in(copy, block)) {
                found.repairs.push(Repair(copy, index, Box::new(*block)));
                found.has_surplus[copy] |= authentic.len() > 1;
            }
            commit.extend(
                plain
                    .payload
                    .get(..plain.length as usize)
                    .ok_or_else(damaged)?,
            );
            previous = plain.seal.tag;
            if plain.end == index + 1 {
                apply(&std::mem::take(&mut commit))?;
                if catalog.blocks == 0 {
                    catalog.rewrite_at = 2 * plain.end + SLACK;
                }
                (catalog.head, catalog.generation) = (previous, plain.generation);
                catalog.blocks = plain.end;
                found.commits.push(previous);
            }
        }
        // A new generation is whole before it takes either name, so no power cut explains one here.
        let generation = Some(catalog.generation);
        if catalog.blocks == 0 || generations.iter().any(|&other| other > generation) {
            return Err(damaged());
        }
        found.repairs.retain(|repair| repair.1 < catalog.blocks);
        for (copy, has_surplus) in found.has_surplus.iter_mut().enumerate() {
            let is_superseded = generations[copy].is_some() && generations[copy] < generation;
            *has_surplus =
                !is_superseded && (*has_surplus || lengths[copy] > offset(catalog.blocks));
        }
        Ok((catalog, found))
    }

    /// Names its last commit.
    pub fn position(&self) -> Head {
        Head {
            generation: self.generation.into(),
            tag: self.head,
        }
    }

    /// Makes both copies hold, durably, what was loaded and nothing more. A copy with a surplus is
    /// kept under another name.
    pub fn repair(&self, medium: &mut Medium, found: &mut Findings) -> Result<()> {
        for Repair(copy, index, block) in &found.repairs {
            if !found.has_surplus[*copy] {
                medium
                    .disk
                    .write(COPIES[*copy], offset(*index), block.as_bytes())?;
            }
        }
        for copy in 0..2 {
            if found.has_surplus[copy] {
                self.copy_to_scratch(medium, copy, &found.repairs)
                    .inspect_err(|_| _ = medium.disk.remove(SCRATCH[copy]))?;
                // The other copy is the only one between the renames.
                medium.sync(&[SCRATCH[copy], COPIES[1 - copy]])?;
                let kept = medium.disk.unused(Name::KeptCatalog)?;
                for (from, to) in [(COPIES[copy], kept), (SCRATCH[copy], COPIES[copy])] {
                    medium
                        .disk
                        .rename(from, to)
                        .inspect_err(|error| medium.fail(error))?;
                    medium.sync(&[])?;
                }
                found.has_surplus[copy] = false;
            }
        }
        self.settle(medium)
    }

    /// Writes the log, from one copy and its repairs, to that copy's scratch file.
    fn copy_to_scratch(&self, medium: &mut Medium, copy: usize, repairs: &[Repair]) -> Result<()> {
        let mut repairs = repairs.iter().filter(|repair| repair.0 == copy).peekable();
        let mut block = Block::new_zeroed();
        medium.disk.set_length(SCRATCH[copy], 0)?;
        for index in 0..self.blocks {
            match repairs.next_if(|repair| repair.1 == index) {
                Some(repair) => block = *repair.2,
                None => medium.read(COPIES[copy], offset(index), block.as_mut_bytes())?,
            }
            medium
                .disk
                .write(SCRATCH[copy], offset(index), block.as_bytes())?;
        }
        Ok(())
    }

    fn settle(&self, medium: &mut Medium) -> Result<()> {
        for name in COPIES {
            medium.disk.set_length(name, offset(self.blocks))?;
        }
        medium.sync(&COPIES)
    }

    /// Adds a commit, durably.
    pub fn append(&mut self, medium: &mut Medium, records: &[u8]) -> Result<()> {
        let (next, blocks) = self.extended(medium, records)?;
        for name in COPIES {
            if let Err(error) = medium
                .disk
                .write(name, offset(self.blocks), blocks.as_bytes())
            {
                if let Err(error) = self.settle(medium) {
                    medium.fail(&error);
                }
                return Err(error);
            }
        }
        medium.sync(&COPIES)?;
        *self = next;
        Ok(())
    }

    pub fn is_due_for_rewrite(&self) -> bool {
        self.blocks >= self.rewrite_at
    }

    /// Replaces the log with one commit, in a generation later than its own and than `after`. If
    /// there is no room, the log stays as it was.
    pub fn rewrite(&mut self, medium: &mut Medium, records: &[u8], after: u64) -> Result<()> {
        self.rewrite_at = self.blocks + SLACK;
        let empty = Self {
            generation: self.generation.max(after).saturating_add(1),
            ..Self::default()
        };
        let (next, blocks) = empty.extended(medium, records)?;
        for name in SCRATCH {
            let emptied = medium.disk.set_length(name, 0);
            if let Err(error) = emptied.and_then(|()| medium.disk.write(name, 0, blocks.as_bytes()))
            {
                let _ = SCRATCH.map(|name| medium.disk.remove(name));
                return Err(error);
            }
        }
        medium.sync(&SCRATCH)?;
        for (from, to) in SCRATCH.into_iter().zip(COPIES) {
            medium
                .disk
                .rename(from, to)
                .inspect_err(|error| medium.fail(error))?;
        }
        medium.sync(&[])?;
        *self = next;
        self.rewrite_at = 2 * next.blocks + SLACK;
        Ok(())
    }

    fn extended(mut self, medium: &mut Medium, records: &[u8]) -> Result<(Self, Vec<Block>)> {
        let count = records.len().div_ceil(PAYLOAD).max(1);
        let (mut blocks, start) = (vec![Block::new_zeroed(); count], self.blocks);
        let mut pieces = records.chunks(PAYLOAD);
        self.blocks += count as u32;
        for block in &mut blocks {
            let (piece, mut seal) = (pieces.next().unwrap_or_default(), [Seal::default()]);
            (block.previous, block.generation) = (self.head, self.generation);
            (block.start, block.end, block.length) = (start, self.blocks, piece.len() as u32);
            block.payload[..piece.len()].copy_from_slice(piece);
            medium.cipher.encrypt(block.message(), &mut seal)?;
            (block.seal, self.head) = (seal[0], seal[0].tag);
        }
        Ok((self, blocks))
    }
}

fn offset(index: u32) -> u64 {
    u64::from(index) * BLOCK as u64
}
