//! Which slots of a data file may be written.
//!
//! A slot that goes out of use is erased. So bytes that a mount finds outside a file's tree are
//! not known to be dead: they may belong to a commit or a note that was lost, and they are kept.

use std::collections::BTreeSet;
use std::io::Result;

use crate::{BLOCK, Disk, Name, error};

/// A file with more free slots than this gives their room back at once.
const SPARE: usize = 64;

#[derive(Default)]
pub struct Space {
    free: BTreeSet<u32>,
    /// The last slot that is not free.
    last: u32,
    /// Out of use, but the last commit or the journal still points to them.
    retired: Vec<u32>,
    /// The free slots that are not erased yet.
    stale: BTreeSet<u32>,
    /// The last slot that may have been written.
    end: u32,
}

impl Space {
    /// Takes every slot out of use that holds something, once the tree has claimed its own.
    pub fn keep_leftovers(&mut self, disk: &mut dyn Disk, name: Name) -> Result<()> {
        let mut block = [0; BLOCK];
        self.free.retain(|&slot| {
            disk.read(name, offset(slot), &mut block).is_ok() && block == [0; BLOCK]
        });
        self.last = self.last.max(slots_of(disk, name)?);
        Ok(())
    }

    /// Has the next [`erase`](Self::erase) take all that the tree has not claimed.
    pub fn give_up_leftovers(&mut self, disk: &mut dyn Disk, name: Name) -> Result<()> {
        self.stale.clone_from(&self.free);
        self.end = slots_of(disk, name)?;
        Ok(())
    }

    /// How many more slots fit in a file of at most this many bytes.
    pub fn room(&self, largest_file: u64) -> u64 {
        self.free.len() as u64 + (largest_file / BLOCK as u64).saturating_sub(self.last.into())
    }

    /// The lowest free slots, for writing. They stay free until they are claimed.
    pub fn pick(&mut self, count: usize) -> Result<Vec<u32>> {
        let beyond = (self.last..u32::MAX).map(|slot| slot + 1);
        let slots = Vec::from_iter(self.free.iter().copied().chain(beyond).take(count));
        if slots.len() < count {
            return error(libc::EFBIG);
        }
        self.stale
            .extend(slots.iter().filter(|&&slot| slot < self.last));
        self.end = self.end.max(slots.last().copied().unwrap_or(0));
        Ok(slots)
    }

    pub fn claim(&mut self, slot: u32) {
        if slot > self.last {
            self.free.extend(self.last + 1..slot);
            self.last = slot;
        } else {
            self.free.remove(&slot);
        }
        self.stale.remove(&slot);
    }

    pub fn retire(&mut self, slot: u32) {
        if slot != 0 {
            self.retired.push(slot);
        }
    }

    /// Frees the retired slots, after a commit. If the disk will not take room back, none is lost.
    pub fn release(&mut self, disk: &mut dyn Disk, name: Name) {
        let retired = std::mem::take(&mut self.retired);
        self.free.extend(&retired);
        self.stale.extend(retired);
        let is_roomy = self.free.len() > SPARE;
        self.end = self.end.max(self.last);
        while self.free.remove(&self.last) {
            self.stale.remove(&self.last);
            self.last -= 1;
        }
        if is_roomy {
            let _ = self.discard(disk, name);
        }
    }

    /// Erases the free slots, with zeros where the disk cannot make holes.
    pub fn erase(&mut self, disk: &mut dyn Disk, name: Name) -> Result<()> {
        if self.discard(disk, name).is_err() {
            for slot in std::mem::take(&mut self.stale) {
                disk.write(name, offset(slot), &[0; BLOCK])?;
            }
        }
        Ok(())
    }

    fn discard(&mut self, disk: &mut dyn Disk, name: Name) -> Result<()> {
        if self.end > self.last {
            disk.set_length(name, u64::from(self.last) * BLOCK as u64)?;
            self.end = self.last;
        }
        let stale = Vec::from_iter(self.stale.iter().copied());
        for run in stale.chunk_by(|slot, next| slot + 1 == *next) {
            disk.discard(name, offset(run[0]), run.len() as u64 * BLOCK as u64)?;
        }
        self.stale.clear();
        Ok(())
    }
}

/// How many slots a data file reaches into.
fn slots_of(disk: &mut dyn Disk, name: Name) -> Result<u32> {
    let slots = disk.length(name)?.unwrap_or(0).div_ceil(BLOCK as u64);
    Ok(slots.try_into().unwrap_or(u32::MAX))
}

pub fn offset(slot: u32) -> u64 {
    u64::from(slot - 1) * BLOCK as u64
}
