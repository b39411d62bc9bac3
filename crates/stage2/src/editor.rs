//! Changing the tables, safely for cores that are walking them.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use ravelin_hal::{GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use spin::mutex::SpinMutexGuard;

use crate::descriptor::{ADDRESS, ADDRESS_LIMIT, Descriptor, ROOT_LEVEL, index, span};
use crate::space::Table;
use crate::{AddressSpace, Memory, Mmu};

/// Why nothing was changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The range from this address is not whole pages within the address space.
    #[error("the range at {:#x} is not whole pages", .0.0)]
    BadRange(GuestAddress),
    /// Part of the range from this address is not mapped.
    #[error("the range at {:#x} is not all mapped", .0.0)]
    NotMapped(GuestAddress),
    /// The pool has too few tables left.
    #[error("no translation table is left")]
    OutOfTables,
}

/// The right to change an [`AddressSpace`]. Each change holds on every core when it returns.
pub struct Editor<'a, M, const TABLES: usize> {
    space: &'a AddressSpace<M, TABLES>,
    _lock: Option<SpinMutexGuard<'a, ()>>,
}

/// Gives a leaf's replacement, from the leaf, its guest address and its level.
type Change<'a> = &'a dyn Fn(Descriptor, u64, u32) -> Descriptor;

impl<'a, M: Mmu, const TABLES: usize> Editor<'a, M, TABLES> {
    pub(crate) fn new(
        space: &'a AddressSpace<M, TABLES>,
        lock: Option<SpinMutexGuard<'a, ()>>,
    ) -> Self {
        Self { space, _lock: lock }
    }

    /// Maps a range to `host`, in place of whatever was there.
    pub fn map(
        &mut self,
        start: GuestAddress,
        length: u64,
        host: HostAddress,
        memory: Memory,
        permissions: Permissions,
    ) -> Result<(), Error> {
        if (host.0 | host.0.saturating_add(length)) & !ADDRESS != 0 {
            return Err(Error::BadRange(start));
        }
        let leaf = Descriptor::leaf(memory).with(permissions, M::REGIME);
        let shift = host.0.wrapping_sub(start.0);
        self.change(start, length, shift, &|_, address, level| {
            leaf.placed(address.wrapping_add(shift), level)
        })
    }

    /// Unmaps whatever is in a range.
    pub fn unmap(&mut self, start: GuestAddress, length: u64) -> Result<(), Error> {
        self.change(start, length, 0, &|_, _, _| Descriptor::EMPTY)
    }

    /// Sets the permissions of a range that is all mapped.
    pub fn protect(
        &mut self,
        start: GuestAddress,
        length: u64,
        permissions: Permissions,
    ) -> Result<(), Error> {
        if !self.space.all(start, length, |_, _| true) {
            return Err(Error::NotMapped(start));
        }
        self.change(start, length, 0, &|old, _, _| {
            old.with(permissions, M::REGIME)
        })
    }

    /// Splitting can fail but changes no translation, so it all comes first.
    fn change(
        &self,
        start: GuestAddress,
        length: u64,
        shift: u64,
        change: Change<'_>,
    ) -> Result<(), Error> {
        let range = start.0..start.0.saturating_add(length);
        if range.end > ADDRESS_LIMIT || !(start.0 | length).is_multiple_of(PAGE_SIZE) {
            return Err(Error::BadRange(start));
        }
        let root = &self.space.tables[0];
        let split = self.split(root, ROOT_LEVEL, range.clone(), shift);
        let undo: Change<'_> = &|old, _, _| old;
        self.apply(
            root,
            ROOT_LEVEL,
            range,
            if split.is_ok() { change } else { undo },
        );
        self.space.mmu.invalidate();
        split
    }

    /// Splits blocks until each leaf in `range` is wholly inside it and can move by `shift`.
    fn split(&self, table: &Table, level: u32, range: Range<u64>, shift: u64) -> Result<(), Error> {
        for (slot, part) in slots(table, level, range) {
            let mut entry = Descriptor(slot.load(Relaxed));
            if !entry.is_table(level) {
                if part.end - part.start == span(level) && shift.is_multiple_of(span(level)) {
                    continue;
                }
                entry = self.new_table(entry, level + 1)?;
                self.replace(slot, entry);
            }
            self.split(self.child(entry), level + 1, part, shift)?;
        }
        Ok(())
    }

    fn apply(&self, table: &Table, level: u32, range: Range<u64>, change: Change<'_>) {
        for (slot, part) in slots(table, level, range) {
            let entry = Descriptor(slot.load(Relaxed));
            if !entry.is_table(level) {
                self.replace(slot, change(entry, part.start, level));
                continue;
            }
            self.apply(self.child(entry), level + 1, part, change);
            if let Some(block) = joined(self.child(entry), level + 1) {
                self.replace(slot, block);
                self.free(entry);
            }
        }
    }

    fn replace(&self, slot: &AtomicU64, new: Descriptor) {
        let old = Descriptor(slot.load(Relaxed));
        if !old.can_become(new) {
            slot.store(old.broken().0, Release);
            self.space.mmu.invalidate();
        }
        slot.store(new.0, Release);
    }

    /// A table at `level` that maps what `block` does.
    fn new_table(&self, block: Descriptor, level: u32) -> Result<Descriptor, Error> {
        let number = (1..TABLES)
            .find(|&number| !self.space.in_use[number].load(Relaxed))
            .ok_or(Error::OutOfTables)?;
        self.space.in_use[number].store(true, Relaxed);
        for (slot, piece) in self.space.tables[number].0.iter().zip(pieces(block, level)) {
            slot.store(piece.0, Release);
        }
        let offset = (number * size_of::<Table>()) as u64;
        Ok(Descriptor::table(self.space.root().0 + offset))
    }

    fn free(&self, entry: Descriptor) {
        // Walkers cache pointers to tables: none may be left when this one is reused.
        self.space.mmu.invalidate();
        let generation = &self.space.generation;
        generation.store(generation.load(Relaxed).wrapping_add(1), Release);
        self.space.in_use[self.space.table_number(entry)].store(false, Relaxed);
    }

    fn child(&self, entry: Descriptor) -> &'a Table {
        &self.space.tables[self.space.table_number(entry)]
    }
}

/// Each entry that `range` touches, with its part of the range.
fn slots(
    table: &Table,
    level: u32,
    mut range: Range<u64>,
) -> impl Iterator<Item = (&AtomicU64, Range<u64>)> {
    core::iter::from_fn(move || {
        let start = range.next()?;
        range.start = range.end.min((start | (span(level) - 1)) + 1);
        Some((&table.0[index(start, level)], start..range.start))
    })
}

/// The entries at `level` that together equal `block`.
fn pieces(block: Descriptor, level: u32) -> impl Iterator<Item = Descriptor> {
    (0..).map(move |number| block.placed(block.address() + number * span(level), level))
}

/// The one entry that equals this whole table at `level`, if there is one.
fn joined(table: &Table, level: u32) -> Option<Descriptor> {
    let first = Descriptor(table.0[0].load(Relaxed));
    let block = first.placed(first.address(), level - 1);
    let mut pairs = table.0.iter().zip(pieces(block, level));
    (!first.is_table(level)
        && first.address().is_multiple_of(span(level - 1))
        && pairs.all(|(slot, piece)| slot.load(Relaxed) == piece.0))
    .then_some(block)
}

#[cfg(test)]
mod tests {
    use core::sync::atomic::AtomicU32;

    use super::*;

    /// Counts the invalidations at which the first GiB's entry is broken.
    struct Watcher;
    static SPACE: AddressSpace<Watcher, 4> = AddressSpace::new(Watcher);
    static BREAKS: AtomicU32 = AtomicU32::new(0);

    impl Mmu for Watcher {
        fn invalidate(&self) {
            let entry = Descriptor(SPACE.tables[0].0[0].load(Relaxed));
            if entry == entry.broken() {
                assert!(SPACE.look_up(GuestAddress(0)).is_some());
                BREAKS.fetch_add(1, Relaxed);
            }
        }
    }

    #[test]
    fn a_block_is_broken_before_it_is_split_or_joined_but_not_for_permissions() {
        let (start, mut editor) = (GuestAddress(0), SPACE.edit());
        editor
            .map(
                start,
                1 << 30,
                HostAddress(0),
                Memory::Normal,
                Permissions::ALL,
            )
            .unwrap();
        editor.protect(start, 1 << 30, Permissions::READ).unwrap();
        assert_eq!(BREAKS.load(Relaxed), 0);
        editor.protect(start, 1 << 21, Permissions::ALL).unwrap();
        assert_eq!(BREAKS.load(Relaxed), 1);
        editor.protect(start, 1 << 21, Permissions::READ).unwrap();
        assert_eq!(BREAKS.load(Relaxed), 2);
    }
}
