//! The tables, and looking an address up in them.

use core::sync::atomic::Ordering::Acquire;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ravelin_hal::{GuestAddress, HostAddress, Permissions};
use spin::mutex::SpinMutex;

use crate::descriptor::{ADDRESS_LIMIT, Descriptor, ENTRIES, PAGE_LEVEL, ROOT_LEVEL, index, span};
use crate::{Editor, Memory, Regime};

/// The hardware that walks the tables.
pub trait Mmu {
    /// What it translates.
    const REGIME: Regime = Regime::Stage2;

    /// Makes earlier table writes visible to every core's walker, and empties every core's TLB.
    fn invalidate(&self);

    /// The physical address of the table pool, given its address as this code sees it.
    fn physical(&self, pool: usize) -> HostAddress {
        HostAddress(pool as u64)
    }
}

#[repr(C, align(4096))]
pub(crate) struct Table(pub [AtomicU64; ENTRIES]);

/// Where an address leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Mapping {
    /// The same byte on the host.
    pub host: HostAddress,
    /// The size of the page or block that it lies in.
    pub block_size: u64,
    /// How it is cached.
    pub memory: Memory,
    /// What may be done with it.
    pub permissions: Permissions,
}

/// An address space and its pool of `TABLES` tables. It must not move once it has been edited.
///
/// It needs one table, one more for each GiB that is not a single block, and one for each 2 MiB that
/// is not.
pub struct AddressSpace<M, const TABLES: usize> {
    /// The first is the root.
    pub(crate) tables: [Table; TABLES],
    pub(crate) in_use: [AtomicBool; TABLES],
    /// Rises when a table is freed, so that a look-up knows that it may have read a reused one.
    pub(crate) generation: AtomicU32,
    lock: SpinMutex<()>,
    pub(crate) mmu: M,
}

impl<M: Mmu, const TABLES: usize> AddressSpace<M, TABLES> {
    /// A space with nothing mapped.
    pub const fn new(mmu: M) -> Self {
        const { assert!(TABLES > 0, "the root needs a table") };
        Self {
            tables: [const { Table([const { AtomicU64::new(0) }; ENTRIES]) }; TABLES],
            in_use: [const { AtomicBool::new(false) }; TABLES],
            generation: AtomicU32::new(0),
            lock: SpinMutex::new(()),
            mmu,
        }
    }

    /// The level-1 table, for the translation table base register.
    #[inline]
    pub fn root(&self) -> HostAddress {
        self.mmu.physical(self.tables.as_ptr().addr())
    }

    /// Waits for any other editor, and keeps the rest out while the result lives.
    pub fn edit(&self) -> Editor<'_, M, TABLES> {
        Editor::new(self, Some(self.lock.lock()))
    }

    /// Edits without the lock, which needs exclusives and so a cache. It is for the one core that
    /// runs before the MMU is on.
    pub fn edit_unlocked(&self) -> Editor<'_, M, TABLES> {
        Editor::new(self, None)
    }

    /// Where `address` leads. During an edit, the answer is the one before or after it.
    #[inline]
    pub fn look_up(&self, address: GuestAddress) -> Option<Mapping> {
        loop {
            let generation = self.generation.load(Acquire);
            let mapping = self.walk(address.0);
            if generation == self.generation.load(Acquire) {
                return mapping;
            }
        }
    }

    /// Whether all of a range is mapped in a way that `accept` likes. It is asked once per block.
    #[inline]
    pub fn all(
        &self,
        start: GuestAddress,
        length: u64,
        mut accept: impl FnMut(GuestAddress, Mapping) -> bool,
    ) -> bool {
        let Some(end) = start.0.checked_add(length) else {
            return false;
        };
        let mut at = start;
        while at.0 < end {
            match self.look_up(at) {
                Some(mapping) if accept(at, mapping) => {
                    at.0 = (at.0 | (mapping.block_size - 1)) + 1
                }
                _ => return false,
            }
        }
        true
    }

    #[inline]
    fn walk(&self, address: u64) -> Option<Mapping> {
        let mut table = (address < ADDRESS_LIMIT).then_some(&self.tables[0])?;
        for level in ROOT_LEVEL..=PAGE_LEVEL {
            let entry = Descriptor(table.0[index(address, level)].load(Acquire));
            if !entry.is_table(level) {
                return (entry != Descriptor::EMPTY).then(|| Mapping {
                    host: HostAddress(entry.address() | (address % span(level))),
                    block_size: span(level),
                    memory: entry.memory(),
                    permissions: entry.permissions(M::REGIME),
                });
            }
            table = self.tables.get(self.table_number(entry))?;
        }
        None
    }

    #[inline]
    pub(crate) fn table_number(&self, entry: Descriptor) -> usize {
        entry.address().wrapping_sub(self.root().0) as usize / size_of::<Table>()
    }
}
