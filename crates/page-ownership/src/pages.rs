//! A range of pages on its way between the guest and one TEE, with its state in its type.

use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_hal::{Access, GuestAddress, Permissions};

use crate::error::Error;
use crate::fence;
use crate::machine::{Machine, OutOfTables, Vm};
use crate::tables::{map_in_mirror, maps_all, mirror};

/// The guest holds the pages, and has lent none of them.
pub struct Owned(pub(crate) ());
/// The guest shares the pages with the TEE.
pub struct Lent(pub(crate) ());
/// The TEE alone holds the pages.
pub struct Given(pub(crate) ());
/// No VM can reach the pages, which still hold their last holder's data.
pub struct Dirty {
    next_holder: Vm,
}
/// No VM can reach the pages, which hold zeros.
pub struct Clean {
    next_holder: Vm,
}

/// Whole pages in the state `S`. They borrow the [`Ledger`](crate::Ledger), so nothing else moves them.
#[must_use = "dirty or clean pages that are dropped are lost to every VM"]
pub struct Pages<'a, M, S> {
    machine: &'a M,
    tee: usize,
    range: Range<u64>,
    state: S,
}

impl<'a, M: Machine, S> Pages<'a, M, S> {
    pub(crate) fn new(machine: &'a M, tee: usize, range: Range<u64>, state: S) -> Self {
        Self {
            machine,
            tee,
            range,
            state,
        }
    }

    fn into_state<T>(self, state: T) -> Pages<'a, M, T> {
        Pages::new(self.machine, self.tee, self.range, state)
    }

    fn start(&self) -> GuestAddress {
        GuestAddress(self.range.start)
    }

    fn map(&self, vm: Vm, to: Option<Permissions>) -> Result<(), OutOfTables> {
        self.machine.map(vm, self.range.clone(), to)
    }

    fn unmap_from_tee(&self) -> Result<(), OutOfTables> {
        self.map(Vm::Tee(self.tee), None)?;
        self.machine.wait_for_copies();
        Ok(())
    }
}

impl<'a, M: Machine> Pages<'a, M, Owned> {
    /// Shares them with the TEE, which gets no access that the guest lacks.
    pub fn lend(self, access: Access) -> Result<(), Error> {
        let permissions = match access {
            Access::Read => Permissions::READ,
            Access::Write => Permissions::READ_WRITE,
        };
        self.require(permissions)?;
        Ok(self.map_in_tee_alone(permissions)?)
    }

    /// Takes them from the guest, for the TEE. The guest must have every permission on them.
    pub fn withdraw(self) -> Result<Pages<'a, M, Dirty>, Error> {
        self.require(Permissions::ALL)?;
        if self.machine.survives_reset(self.range.clone()) {
            return Err(Error::SurvivesReset(self.start()));
        }
        // A mapping with no permissions takes the tables that `hand_over` needs.
        self.map_in_tee_alone(Permissions::NONE)?;
        if let Err(error) = self.close_to_guest() {
            // Each of these returns to a layout that the tables have just had.
            _ = self.map(Vm::Guest, Some(Permissions::ALL));
            _ = self.unmap_from_tee();
            _ = mirror(self.machine, &self.range);
            return Err(error);
        }
        let next_holder = Vm::Tee(self.tee);
        Ok(self.into_state(Dirty { next_holder }))
    }

    fn require(&self, needed: Permissions) -> Result<(), Error> {
        match maps_all(self.machine, Vm::Guest, &self.range, needed) {
            true => Ok(()),
            false => Err(Error::NotHeld(self.start())),
        }
    }

    /// Maps them in the TEE and hides them from the mirror, or changes nothing.
    fn map_in_tee_alone(&self, to: Permissions) -> Result<(), OutOfTables> {
        map_in_mirror(self.machine, &self.range, None)
            .and_then(|()| self.map(Vm::Tee(self.tee), Some(to)))
            .inspect_err(|_| _ = mirror(self.machine, &self.range))
    }

    /// Devices are asked last, when no new transfer can start.
    fn close_to_guest(&self) -> Result<(), Error> {
        self.map(Vm::Guest, Some(Permissions::NONE))?;
        self.machine.wait_for_copies();
        match self.machine.device_may_access(self.range.clone()) {
            true => Err(Error::Busy(self.start())),
            false => Ok(()),
        }
    }
}

impl<M: Machine> Pages<'_, M, Lent> {
    /// Ends the sharing. The guest has seen their contents all along, so they are not scrubbed.
    pub fn take_back(self) -> Result<(), Error> {
        self.unmap_from_tee()?;
        Ok(mirror(self.machine, &self.range)?)
    }
}

impl<'a, M: Machine> Pages<'a, M, Given> {
    /// Takes them from the TEE, for the guest, unless the TEE has a call under way.
    ///
    /// Such a call may have been told that the pages are given. Were they then lent at the same
    /// address, it would write its secret where the guest reads.
    pub fn withdraw(self) -> Result<Pages<'a, M, Dirty>, Error> {
        // With any mapping in the guest's tables, `holding` stops saying that they are given.
        self.map(Vm::Guest, Some(Permissions::NONE))?;
        fence(SeqCst);
        let withdrawn = match self.machine.has_call_under_way(self.tee) {
            true => Err(Error::Busy(self.start())),
            false => self.unmap_from_tee().map_err(Error::from),
        };
        withdrawn.inspect_err(|_| _ = self.map(Vm::Guest, None))?;
        let next_holder = Vm::Guest;
        Ok(self.into_state(Dirty { next_holder }))
    }
}

impl<'a, M: Machine> Pages<'a, M, Dirty> {
    /// Zeros them.
    pub fn scrub(self) -> Pages<'a, M, Clean> {
        self.machine.zero(self.range.clone());
        let next_holder = self.state.next_holder;
        self.into_state(Clean { next_holder })
    }
}

impl<M: Machine> Pages<'_, M, Clean> {
    /// Maps them for the VM that they were withdrawn for.
    pub fn hand_over(self) -> Result<(), Error> {
        match self.state.next_holder {
            Vm::Guest => {
                self.map(Vm::Guest, Some(Permissions::ALL))?;
                mirror(self.machine, &self.range)?;
            }
            tee => {
                self.map(Vm::Guest, None)?;
                self.map(tee, Some(Permissions::READ_WRITE))?;
            }
        }
        Ok(())
    }
}
