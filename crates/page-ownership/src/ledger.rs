//! The right to move pages, which finds the state that a range is in.

use core::ops::Range;

use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};

use crate::error::Error;
use crate::holding::{Holding, holding};
use crate::machine::{Machine, Vm};
use crate::pages::{Given, Lent, Owned, Pages};
use crate::tables::{is_lent, map_in_mirror, maps_all, mirror};

/// The right to change who holds a machine's pages. Make one for each machine.
#[derive(Default)]
pub struct Ledger(());

/// Pages that a TEE holds.
pub enum Held<'a, M> {
    /// It shares them with the guest.
    Lent(Pages<'a, M, Lent>),
    /// They are its alone.
    Given(Pages<'a, M, Given>),
}

impl Ledger {
    /// The ledger of a machine whose guest holds every page.
    pub const fn new() -> Self {
        Self(())
    }

    /// Gives the mirror TEE its first view of the guest's RAM. Call it before any page is lent.
    pub fn start_mirror(&mut self, machine: &impl Machine, ram: Range<u64>) -> Result<(), Error> {
        Ok(mirror(machine, &ram)?)
    }

    /// Takes addresses that are not RAM after all from the guest and the mirror, for good. Call it
    /// before any page is lent.
    pub fn remove(&mut self, machine: &impl Machine, hole: Range<u64>) -> Result<(), Error> {
        let hole = whole_pages(GuestAddress(hole.start), hole.end.wrapping_sub(hole.start))?;
        map_in_mirror(machine, &hole, None)?;
        Ok(machine.map(Vm::Guest, hole, None)?)
    }

    /// Pages that the guest holds and has not lent, on their way to this TEE.
    pub fn guest_pages<'a, M: Machine>(
        &'a mut self,
        machine: &'a M,
        tee: usize,
        start: GuestAddress,
        length: u64,
    ) -> Result<Pages<'a, M, Owned>, Error> {
        let range = range_for_tee(machine, tee, start, length)?;
        require_owned(machine, &range)?;
        Ok(Pages::new(machine, tee, range, Owned(())))
    }

    /// Pages that this TEE holds, all alike, on their way back to the guest.
    pub fn tee_pages<'a, M: Machine>(
        &'a mut self,
        machine: &'a M,
        tee: usize,
        start: GuestAddress,
        length: u64,
    ) -> Result<Held<'a, M>, Error> {
        let range = range_for_tee(machine, tee, start, length)?;
        match holding(machine, tee, start, length) {
            None => Err(Error::NotHeld(start)),
            Some(Holding::Given) => Ok(Held::Given(Pages::new(machine, tee, range, Given(())))),
            Some(_) => Ok(Held::Lent(Pages::new(machine, tee, range, Lent(())))),
        }
    }

    /// Sets the guest's permissions on its own pages. Lent pages are refused, because the guest
    /// could get round the change through the TEE.
    pub fn protect(
        &mut self,
        machine: &impl Machine,
        start: GuestAddress,
        length: u64,
        to: Permissions,
    ) -> Result<(), Error> {
        let range = whole_pages(start, length)?;
        require_owned(machine, &range)?;
        machine.map(Vm::Guest, range.clone(), Some(to))?;
        Ok(mirror(machine, &range)?)
    }
}

fn whole_pages(start: GuestAddress, length: u64) -> Result<Range<u64>, Error> {
    match start.0.checked_add(length) {
        Some(end) if (start.0 | length).is_multiple_of(PAGE_SIZE) => Ok(start.0..end),
        _ => Err(Error::BadRange(start)),
    }
}

fn range_for_tee(
    machine: &impl Machine,
    tee: usize,
    start: GuestAddress,
    length: u64,
) -> Result<Range<u64>, Error> {
    let (range, private) = (whole_pages(start, length)?, machine.private(tee));
    let is_apart = range.end <= private.start || private.end <= range.start;
    match is_apart && length != 0 {
        true => Ok(range),
        false => Err(Error::BadRange(start)),
    }
}

fn require_owned(machine: &impl Machine, range: &Range<u64>) -> Result<(), Error> {
    let start = GuestAddress(range.start);
    if !maps_all(machine, Vm::Guest, range, Permissions::NONE) {
        Err(Error::NotHeld(start))
    } else if is_lent(machine, range) {
        Err(Error::Lent(start))
    } else {
        Ok(())
    }
}
