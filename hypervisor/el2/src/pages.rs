//! Moving the guest's pages: `ravelin-page-ownership`, joined to the VMs' stage-2 tables.

use core::ops::Range;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{MAX_TRANSFER, payload};
use ravelin_hal::{Access, GuestAddress, HostAddress, Permissions};
use ravelin_page_ownership::{
    self as ownership, Error, Held, Holding, Machine, Mapping, OutOfTables, Vm,
};
use ravelin_stage2::Memory;
use ravelin_uberapp_api::Error as ApiError;

use crate::debug::debug;
use crate::hypervisor::Hypervisor;
use crate::physical::Physical;
use crate::platform::{Platform, wait_for_gates};
use crate::thread::Thread;
use crate::vm::{Space, is_ram};

/// What the guest wants done with some pages and a TEE.
#[derive(Clone, Copy, defmt::Format)]
pub enum Move {
    Lend(Access),
    Give,
    TakeBack,
}

/// The hypervisor, as the ownership crate sees it.
pub struct Tables<'a, P: Platform>(pub &'a Hypervisor<P>);

impl<P: Platform> Tables<'_, P> {
    /// Carries out the guest's call, for the TEE with this index.
    pub fn transfer(
        &self,
        action: Move,
        tee: usize,
        start: GuestAddress,
        length: u64,
    ) -> Result<(), CallError> {
        if length > MAX_TRANSFER {
            return Err(CallError::INVALID_ARGUMENT);
        }
        let moved = self.try_transfer(action, tee, start, length);
        debug!(
            "{} {:#x} bytes at {:#x}, TEE {}: {}",
            action, length, start.0, tee, moved
        );
        moved.map_err(|error| match error {
            Error::BadRange(_) => CallError::INVALID_ARGUMENT,
            Error::Busy(_) => CallError::BUSY,
            Error::OutOfTables => CallError::FAILED,
            _ => CallError::DENIED,
        })
    }

    fn try_transfer(
        &self,
        action: Move,
        tee: usize,
        start: GuestAddress,
        length: u64,
    ) -> Result<(), Error> {
        let mut ledger = self.0.ledger.lock();
        let dirty = match action {
            Move::Lend(access) => {
                return ledger.guest_pages(self, tee, start, length)?.lend(access);
            }
            Move::Give => ledger.guest_pages(self, tee, start, length)?.withdraw()?,
            Move::TakeBack => match ledger.tee_pages(self, tee, start, length)? {
                Held::Lent(pages) => return pages.take_back(),
                Held::Given(pages) => pages.withdraw()?,
            },
        };
        dirty.scrub().hand_over()
    }

    /// An uberapp's change of the guest's permissions.
    pub fn protect(
        &self,
        start: GuestAddress,
        length: u64,
        to: Permissions,
    ) -> Result<(), ApiError> {
        let protected = self.0.ledger.lock().protect(self, start, length, to);
        protected.map_err(|error| match error {
            Error::Lent(_) => ApiError::Taken,
            Error::OutOfTables => ApiError::Full,
            _ => ApiError::BadRange,
        })
    }

    /// The answer to a TEE that asks how it holds some bytes.
    pub fn holding(&self, tee: usize, start: GuestAddress, length: u64) -> payload::Holding {
        let holding =
            (length <= MAX_TRANSFER).then(|| ownership::holding(self, tee, start, length));
        match holding.flatten() {
            None => payload::Holding::NONE,
            Some(Holding::LentReadOnly) => payload::Holding::LENT_READ_ONLY,
            Some(Holding::Lent) => payload::Holding::LENT,
            Some(Holding::Given) => payload::Holding::GIVEN,
        }
    }

    #[inline]
    fn space(&self, vm: Vm) -> &Space<P::Tlb> {
        match vm {
            Vm::Guest => &self.0.vm.space,
            Vm::Tee(index) => self.0.tees()[index].space,
        }
    }
}

impl<P: Platform> Machine for Tables<'_, P> {
    fn tees(&self) -> usize {
        self.0.tees().len()
    }

    #[inline(never)]
    fn mirror(&self) -> Option<usize> {
        self.0.optee().map(|tee| tee.index)
    }

    fn private(&self, tee: usize) -> Range<u64> {
        self.0.tees()[tee].private()
    }

    #[inline(never)]
    fn look_up(&self, vm: Vm, address: GuestAddress) -> Option<Mapping> {
        self.space(vm).look_up(address).map(|to| Mapping {
            is_ram: is_ram(address, to),
            permissions: to.permissions,
            block_size: to.block_size,
        })
    }

    #[inline(never)]
    fn map(&self, vm: Vm, range: Range<u64>, to: Option<Permissions>) -> Result<(), OutOfTables> {
        let (start, length) = (GuestAddress(range.start), range.end - range.start);
        let mut editor = self.space(vm).edit();
        let result = match to {
            Some(to) => editor.map(start, length, HostAddress(start.0), Memory::Normal, to),
            None => editor.unmap(start, length),
        };
        if vm == Vm::Guest {
            self.0.vm.find_open_blocks(range);
        }
        result.map_err(|_| OutOfTables)
    }

    fn wait_for_copies(&self) {
        wait_for_gates(&self.0.platform);
    }

    fn device_may_access(&self, range: Range<u64>) -> bool {
        let (start, length) = (GuestAddress(range.start), range.end - range.start);
        self.0.transfer_covers(start, length)
    }

    fn has_call_under_way(&self, tee: usize) -> bool {
        self.0.tees()[tee].threads.iter().any(Thread::is_busy)
    }

    fn survives_reset(&self, range: Range<u64>) -> bool {
        let overlaps = |&[start, end]: &[u64; 2]| start < range.end && range.start < end;
        let unscrubbed = self.0.unscrubbed.get();
        unscrubbed.is_some_and(|all| all.iter().any(overlaps))
    }

    fn zero(&self, range: Range<u64>) {
        // SAFETY: the crate zeros only what `look_up` calls RAM. That is the guest's, which leaves
        // out all of the hypervisor's memory.
        let pages = unsafe { Physical::new(range.start, range.end - range.start) };
        self.0.platform.zero(pages);
    }
}
