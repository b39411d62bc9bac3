//! The guest's memory and its trapped registers.

use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use ravelin_hal::{Access, GuestAddress, Permissions};
use ravelin_stage2::{AddressSpace, Mapping, Memory, Mmu};

use crate::traps::Traps;

pub const BLOCK_SIZE: u64 = 2 << 20;
/// A guest's physical addresses have 32 bits.
pub const ADDRESS_BITS: u64 = 32;
const TABLES: usize = 64;

/// The stage-2 tables of the guest or of a TEE.
pub type Space<M> = AddressSpace<M, TABLES>;

#[repr(C)]
pub struct Vm<M> {
    /// The blocks that are all readable and writable RAM, which spares guards a table walk.
    open_blocks: [AtomicBool; ((1 << ADDRESS_BITS) / BLOCK_SIZE) as usize],
    pub space: Space<M>,
    pub traps: Traps,
}

/// RAM that devices reach at the guest's own address.
#[inline]
pub fn is_ram(address: GuestAddress, mapping: Mapping) -> bool {
    mapping.memory == Memory::Normal && mapping.host.0 == address.0
}

/// Whether all of a range is such RAM, with these permissions.
#[inline(never)]
pub fn grants(
    space: &Space<impl Mmu>,
    start: GuestAddress,
    length: u64,
    needed: Permissions,
) -> bool {
    space.all(start, length, |at, to| {
        is_ram(at, to) && to.permissions.contains(needed)
    })
}

impl<M: Mmu> Vm<M> {
    pub const fn new(tlb: M) -> Self {
        Self {
            open_blocks: [const { AtomicBool::new(false) }; _],
            space: AddressSpace::new(tlb),
            traps: Traps::new(),
        }
    }

    #[inline]
    pub fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        let block = self.open_blocks.get((start.0 / BLOCK_SIZE) as usize);
        (length <= BLOCK_SIZE - start.0 % BLOCK_SIZE && block.is_some_and(|it| it.load(Acquire)))
            || grants(&self.space, start, length, access.into())
    }

    /// Follows any change to the mapping of RAM.
    pub fn find_open_blocks(&self, range: Range<u64>) {
        let blocks = range.start / BLOCK_SIZE..range.end.div_ceil(BLOCK_SIZE);
        let flags = self.open_blocks.iter().skip(blocks.start as usize);
        for (block, is_open) in blocks.zip(flags) {
            let (start, needed) = (GuestAddress(block * BLOCK_SIZE), Permissions::READ_WRITE);
            is_open.store(grants(&self.space, start, BLOCK_SIZE, needed), Release);
        }
    }
}
