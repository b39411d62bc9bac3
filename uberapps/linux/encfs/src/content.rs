//! A file's blocks: a copy-on-write tree of pointers, in a data file of its own.
//!
//! Level 0 is the data. The node at `(level, index)` points to those of the level below from
//! `index * FAN` on. A method that fails has changed nothing that a reader can see.

use std::collections::BTreeMap;
use std::io::Result;

use ravelin_encfs::protocol::Seal;
use zerocopy::IntoBytes;

use crate::medium::Medium;
use crate::record::{Pointer, Root};
use crate::space::{Space, offset};
use crate::{BLOCK, Name};

const FAN: usize = BLOCK / size_of::<Pointer>();
const FAN_BITS: u32 = FAN.ilog2();
const CACHED_NODES: usize = 256;
/// No change makes more nodes dirty: two paths, and a tree that grows, of at most five levels each.
pub const NODES_OF_A_CHANGE: usize = 15;

type Place = (u32, u64);

struct Node {
    pointers: Box<[Pointer; FAN]>,
    /// Then so is its parent, whose pointer to it is a hole until the next flush.
    is_dirty: bool,
}

pub struct Content {
    name: Name,
    pub root: Root,
    pub dirty_nodes: usize,
    nodes: BTreeMap<Place, Node>,
    /// Found by walking the tree, before the first change.
    space: Option<Space>,
}

impl Content {
    pub fn new(id: u64, root: Root) -> Self {
        Self {
            name: Name::Data(id),
            root,
            dirty_nodes: 0,
            nodes: BTreeMap::new(),
            space: None,
        }
    }

    /// Fills `into` with whole blocks.
    pub fn read(&mut self, medium: &mut Medium, first: u64, into: &mut [u8]) -> Result<()> {
        self.trim_cache();
        let blocks = (first..).take(into.len() / BLOCK);
        let pointers = blocks.map(|block| self.pointer(medium, (0, block)));
        let pointers = pointers.collect::<Result<Vec<_>>>()?;
        self.fetch(medium, &pointers, into)
    }

    /// Reads and decrypts the blocks that `pointers` name.
    pub fn fetch(
        &self,
        medium: &mut Medium,
        pointers: &[Pointer],
        mut into: &mut [u8],
    ) -> Result<()> {
        for span in pointers.chunk_by(|one, next| (one.slot == 0) == (next.slot == 0)) {
            let bytes;
            (bytes, into) = into.split_at_mut(span.len() * BLOCK);
            if span[0].slot == 0 {
                bytes.fill(0);
                continue;
            }
            for (at, range) in extents(span) {
                medium.read(self.name, at, &mut bytes[range])?;
            }
            let seals: Vec<_> = span.iter().map(|pointer| pointer.seal).collect();
            medium.cipher.decrypt(bytes, &seals)?;
        }
        Ok(())
    }

    /// Encrypts `blocks` into free slots. They stay free unless the pointers are linked next.
    pub fn store(&mut self, medium: &mut Medium, blocks: &mut [u8]) -> Result<Vec<Pointer>> {
        let mut seals = vec![Seal::default(); blocks.len() / BLOCK];
        let slots = self.space(medium)?.pick(seals.len())?;
        medium.cipher.encrypt(blocks, &mut seals)?;
        let pointers = slots
            .into_iter()
            .zip(seals)
            .map(|(slot, seal)| Pointer { slot, seal });
        let pointers: Vec<_> = pointers.collect();
        for (at, range) in extents(&pointers) {
            medium.disk.write(self.name, at, &blocks[range])?;
        }
        Ok(pointers)
    }

    /// Makes stored blocks the file's, from `first` on.
    pub fn link(&mut self, medium: &mut Medium, first: u64, pointers: &[Pointer]) -> Result<()> {
        self.trim_cache();
        self.space(medium)?;
        // All that can fail comes first.
        for block in (first..).take(pointers.len()) {
            while self.is_outside((0, block)) {
                self.grow();
            }
            self.entry(medium, (0, block))?;
        }
        for (block, &pointer) in (first..).zip(pointers) {
            let old = std::mem::replace(self.entry(medium, (0, block))?, pointer);
            self.root.blocks += u32::from(old.slot == 0);
            let space = self.space(medium)?;
            space.claim(pointer.slot);
            space.retire(old.slot);
        }
        Ok(())
    }

    /// Drops all blocks after `last`. Once it has worked, linking `last` cannot fail.
    pub fn cut(&mut self, medium: &mut Medium, last: u64) -> Result<()> {
        self.space(medium)?;
        if self.is_outside((0, last)) {
            return Ok(());
        }
        self.entry(medium, (0, last))?;
        let (mut slots, mut blocks) = (Vec::new(), 0);
        self.walk(
            medium,
            self.top(),
            self.root.pointer,
            last + 1,
            &mut |level, slot| {
                slots.push(slot);
                blocks += u32::from(level == 0);
            },
        )?;
        let space = self.space(medium)?;
        slots.into_iter().for_each(|slot| space.retire(slot));
        self.root.blocks = self.root.blocks.saturating_sub(blocks);
        self.nodes.retain(|&place, _| first_block(place) <= last);
        for level in 0..self.root.height {
            let (above, position) = parent((level, last >> (FAN_BITS * level)));
            self.node(medium, above)?.pointers[position + 1..].fill(Pointer::default());
        }
        self.dirty_nodes = self.nodes.values().filter(|node| node.is_dirty).count();
        Ok(())
    }

    /// Writes the dirty nodes, after which `root` stands for the whole file.
    pub fn flush(&mut self, medium: &mut Medium) -> Result<()> {
        let dirty = self.nodes.iter().filter(|(_, node)| node.is_dirty);
        // Children sort before their parents.
        for place in dirty.map(|(&place, _)| place).collect::<Vec<_>>() {
            let mut block = *self.node(medium, place)?.pointers;
            let pointer = self.store(medium, block.as_mut_bytes())?[0];
            self.space(medium)?.claim(pointer.slot);
            *self.entry(medium, place)? = pointer;
            self.node(medium, place)?.is_dirty = false;
            self.dirty_nodes -= 1;
        }
        Ok(())
    }

    /// Frees what the commit before this one pointed to.
    pub fn committed(&mut self, medium: &mut Medium) {
        if let Some(space) = &mut self.space {
            space.release(&mut *medium.disk, self.name);
        }
    }

    /// Erases the slots that commits have freed.
    pub fn erase_freed(&mut self, medium: &mut Medium) {
        if let Some(space) = &mut self.space {
            // The next mount keeps what this leaves, which costs only room.
            let _ = space.erase(&mut *medium.disk, self.name);
        }
    }

    /// Erases all that is outside its tree.
    pub fn erase_leftovers(self, medium: &mut Medium) -> Result<()> {
        let mut space = self.claimed(medium)?;
        space.give_up_leftovers(&mut *medium.disk, self.name)?;
        space.erase(&mut *medium.disk, self.name)
    }

    /// Whether the data file holds the top of this tree, and so is no other with the same number.
    pub fn is_on_disk(&self, medium: &mut Medium) -> bool {
        self.root.pointer.slot != 0 && self.load(medium, self.root.pointer).is_ok()
    }

    /// Fails unless this many slots fit in the data file, besides the pointers of the next commit.
    pub fn check_room(&mut self, medium: &mut Medium, slots: usize) -> Result<()> {
        let largest_file = medium.disk.largest_file();
        let needed = slots + self.dirty_nodes + NODES_OF_A_CHANGE;
        match self.space(medium)?.room(largest_file) < needed as u64 {
            true => crate::error(libc::EFBIG),
            false => Ok(()),
        }
    }

    fn top(&self) -> Place {
        (self.root.height, 0)
    }

    fn is_outside(&self, place: Place) -> bool {
        place.0 > self.root.height || first_block(place) >= first_block((self.root.height, 1))
    }

    fn grow(&mut self) {
        let mut pointers = Box::new([Pointer::default(); FAN]);
        pointers[0] = std::mem::take(&mut self.root.pointer);
        self.root.height += 1;
        self.dirty_nodes += 1;
        let is_dirty = true;
        self.nodes.insert(self.top(), Node { pointers, is_dirty });
    }

    fn trim_cache(&mut self) {
        if self.nodes.len() > CACHED_NODES + self.dirty_nodes {
            self.nodes.retain(|_, node| node.is_dirty);
        }
    }

    fn pointer(&mut self, medium: &mut Medium, place: Place) -> Result<Pointer> {
        if place == self.top() {
            return Ok(self.root.pointer);
        } else if self.is_outside(place) {
            return Ok(Pointer::default());
        }
        let (above, position) = parent(place);
        Ok(self.node(medium, above)?.pointers[position])
    }

    /// The pointer to `place`, for changing: every node above it becomes dirty.
    fn entry(&mut self, medium: &mut Medium, place: Place) -> Result<&mut Pointer> {
        if place == self.top() {
            return Ok(&mut self.root.pointer);
        }
        let (above, position) = parent(place);
        if !self.node(medium, above)?.is_dirty {
            let old = std::mem::take(self.entry(medium, above)?);
            self.space(medium)?.retire(old.slot);
            self.node(medium, above)?.is_dirty = true;
            self.dirty_nodes += 1;
        }
        Ok(&mut self.node(medium, above)?.pointers[position])
    }

    fn node(&mut self, medium: &mut Medium, place: Place) -> Result<&mut Node> {
        if !self.nodes.contains_key(&place) {
            let pointer = self.pointer(medium, place)?;
            let (pointers, is_dirty) = (self.load(medium, pointer)?, false);
            self.nodes.insert(place, Node { pointers, is_dirty });
        }
        self.nodes.get_mut(&place).ok_or_else(crate::damaged)
    }

    fn load(&self, medium: &mut Medium, pointer: Pointer) -> Result<Box<[Pointer; FAN]>> {
        let mut pointers = Box::new([Pointer::default(); FAN]);
        self.fetch(medium, &[pointer], pointers.as_mut_bytes())?;
        Ok(pointers)
    }

    fn space(&mut self, medium: &mut Medium) -> Result<&mut Space> {
        if self.space.is_none() {
            let mut space = self.claimed(medium)?;
            space.keep_leftovers(&mut *medium.disk, self.name)?;
            self.space = Some(space);
        }
        Ok(self.space.get_or_insert_default())
    }

    /// The slots of its tree.
    fn claimed(&self, medium: &mut Medium) -> Result<Space> {
        let mut space = Space::default();
        self.walk(medium, self.top(), self.root.pointer, 0, &mut |_, slot| {
            space.claim(slot)
        })?;
        Ok(space)
    }

    /// Visits the level and the slot of all at or under `place` that starts at `from` or later.
    fn walk(
        &self,
        medium: &mut Medium,
        place @ (level, index): Place,
        pointer: Pointer,
        from: u64,
        visit: &mut impl FnMut(u32, u32),
    ) -> Result<()> {
        if pointer.slot != 0 && first_block(place) >= from {
            visit(level, pointer.slot);
        }
        let children = match self.nodes.get(&place) {
            _ if level == 0 || first_block((level, index + 1)) <= from => return Ok(()),
            Some(node) => node.pointers.clone(),
            None if pointer.slot == 0 => return Ok(()),
            None => self.load(medium, pointer)?,
        };
        let mut children = (index << FAN_BITS..).zip(children.iter());
        children.try_for_each(|(index, &child)| {
            self.walk(medium, (level - 1, index), child, from, visit)
        })
    }
}

fn first_block((level, index): Place) -> u64 {
    index << (FAN_BITS * level)
}

/// The node that points to a place, and which of its pointers does.
fn parent((level, index): Place) -> (Place, usize) {
    (
        (level + 1, index >> FAN_BITS),
        (index % FAN as u64) as usize,
    )
}

/// For each run of neighbouring slots, its offset in the data file and its range in a buffer.
fn extents(pointers: &[Pointer]) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let runs = pointers.chunk_by(|one, next| one.slot == next.slot - 1);
    runs.scan(0, |end, run| {
        let start = std::mem::replace(end, *end + run.len() * BLOCK);
        Some((offset(run[0].slot), start..*end))
    })
}
