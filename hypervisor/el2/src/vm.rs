//! A VM: its memory, its traps and the uberapps that watch it.

use core::ops::Range;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use heapless::Vec;
use ravelin_arch::instructions;
use ravelin_hal::{Access, GuestAddress, Permissions};
use ravelin_stage2::{AddressSpace, Mapping, Memory, Mmu};
use ravelin_uberapp_api::Error;
use spin::Once;

use crate::Guest;
use crate::calls::Claims;
use crate::context::Context;
use crate::system_registers::Watchers;
use crate::traps::Traps;

/// The core's own service is one of them.
pub const MAX_UBERAPPS: usize = 32;
pub const BLOCK_SIZE: u64 = 2 << 20;
/// A guest's physical addresses have 32 bits.
pub const ADDRESS_BITS: u64 = 32;
const TABLES: usize = 64;

pub type Space = AddressSpace<GuestTlb, TABLES>;

pub static VM: Vm = Vm {
    space: AddressSpace::new(GuestTlb),
    traps: Traps::new(),
    open_blocks: [const { AtomicBool::new(false) }; _],
    watchers: Watchers::new(),
    contexts: Once::new(),
    claims: Claims::new(),
    guest: Once::new(),
};

pub struct Vm {
    pub space: Space,
    pub traps: Traps,
    /// The blocks that are all readable and writable RAM, which spares guards a table walk.
    open_blocks: [AtomicBool; ((1 << ADDRESS_BITS) / BLOCK_SIZE) as usize],
    pub watchers: Watchers,
    pub contexts: Once<Vec<Context, MAX_UBERAPPS>>,
    pub claims: Claims,
    pub guest: Once<Guest>,
}

/// The TLBs of every VM. Changes are rare, and often span VMs.
pub struct GuestTlb;

impl Mmu for GuestTlb {
    fn invalidate(&self) {
        // SAFETY: TLBs refill from the tables.
        unsafe { instructions!("dsb ishst", "tlbi alle1is", "dsb ish", "isb") };
    }
}

/// RAM that devices reach at the guest's own address.
pub fn is_ram(address: GuestAddress, mapping: Mapping) -> bool {
    mapping.memory == Memory::Normal && mapping.host.0 == address.0
}

impl Vm {
    pub fn contexts(&self) -> &[Context] {
        self.contexts.get().map_or(&[], Vec::as_slice)
    }

    pub fn guest(&self) -> &Guest {
        self.guest.wait()
    }

    /// The core's own context.
    pub fn core(&self) -> &Context {
        &self.contexts()[0]
    }

    #[inline]
    pub fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        let is_open = |block: &AtomicBool| block.load(Acquire);
        (length <= BLOCK_SIZE - start.0 % BLOCK_SIZE
            && self
                .open_blocks
                .get((start.0 / BLOCK_SIZE) as usize)
                .is_some_and(is_open))
            || self.grants(start, length, access.into())
    }

    #[inline(never)]
    fn grants(&self, start: GuestAddress, length: u64, needed: Permissions) -> bool {
        self.space.all(start, length, |at, to| {
            is_ram(at, to) && to.permissions.contains(needed)
        })
    }

    pub fn protect(&self, start: GuestAddress, length: u64, to: Permissions) -> Result<(), Error> {
        let mut editor = self.space.edit();
        if !self.grants(start, length, Permissions::NONE) {
            return Err(Error::BadRange);
        }
        let result = editor.protect(start, length, to);
        self.find_open_blocks(start.0..start.0.saturating_add(length));
        result.map_err(|error| match error {
            ravelin_stage2::Error::OutOfTables => Error::Full,
            _ => Error::BadRange,
        })
    }

    /// Follows any change to the mapping of RAM.
    pub fn find_open_blocks(&self, range: Range<u64>) {
        let blocks = range.start / BLOCK_SIZE..range.end.div_ceil(BLOCK_SIZE);
        for (block, open) in blocks
            .clone()
            .zip(self.open_blocks.iter().skip(blocks.start as usize))
        {
            let start = GuestAddress(block * BLOCK_SIZE);
            open.store(
                self.grants(start, BLOCK_SIZE, Permissions::READ_WRITE),
                Release,
            );
        }
    }

    /// Whether a device transfer may still touch any of a range.
    pub fn transfer_covers(&self, start: GuestAddress, length: u64) -> bool {
        self.contexts()
            .iter()
            .any(|context| context.uberapp.transfer_covers(start, length))
    }
}
