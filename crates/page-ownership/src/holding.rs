//! What can be learnt and done without the ledger, while another core may be changing the tables.

use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;

use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};

use crate::fence;
use crate::machine::{Machine, Vm};
use crate::tables::{maps_all, maps_none, pages};

/// How a TEE holds some of the guest's RAM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Holding {
    /// It shares the pages with the guest, and may only read them.
    LentReadOnly,
    /// It shares them, and may write them.
    Lent,
    /// They are its alone.
    Given,
}

/// How a TEE holds the pages under these bytes, if it holds them all, and all alike.
///
/// Pages that a call under way finds [`Holding::Given`] stay so until that call ends.
pub fn holding(
    machine: &impl Machine,
    tee: usize,
    start: GuestAddress,
    length: u64,
) -> Option<Holding> {
    // It pairs with the fence in `Pages::<Given>::withdraw`: either that sees this call's thread
    // taken, or this sees its change to the guest's tables.
    fence(SeqCst);
    let range = start.0 & !(PAGE_SIZE - 1)..start.0.saturating_add(length);
    if !maps_all(machine, Vm::Tee(tee), &range, Permissions::READ) {
        None
    } else if maps_none(machine, Vm::Guest, &range) {
        Some(Holding::Given)
    } else if !maps_all(machine, Vm::Guest, &range, Permissions::NONE) {
        None
    } else if maps_all(machine, Vm::Tee(tee), &range, Permissions::WRITE) {
        Some(Holding::Lent)
    } else {
        Some(Holding::LentReadOnly)
    }
}

/// Zeros every given page in `ram`, before a reset. Every TEE must have been stopped.
pub fn scrub_given(machine: &impl Machine, ram: Range<u64>) {
    // Not `holding`: a withdrawal that another core has begun hides the page from it, and may fail.
    let reaches = |vm, page| {
        let mapping = machine.look_up(vm, page);
        mapping.is_some_and(|to| to.is_ram && to.permissions != Permissions::NONE)
    };
    for page in pages(&ram).filter(|&page| !reaches(Vm::Guest, page)) {
        if (0..machine.tees()).any(|tee| reaches(Vm::Tee(tee), page)) {
            machine.zero(page.0..page.0 + PAGE_SIZE);
        }
    }
}
