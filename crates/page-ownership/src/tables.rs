//! Questions about a range of a VM's tables, and keeping the mirror TEE in step with the guest.

use core::ops::Range;

use ravelin_hal::{GuestAddress, PAGE_SIZE, Permissions};

use crate::machine::{Machine, OutOfTables, Vm};

pub fn pages(range: &Range<u64>) -> impl Iterator<Item = GuestAddress> {
    range.clone().step_by(PAGE_SIZE as usize).map(GuestAddress)
}

/// The end of the block of this size that holds `address`.
fn block_end(address: u64, size: u64) -> u64 {
    (address | (size - 1)).saturating_add(1)
}

/// Whether the VM maps all of the range as the guest's RAM, with at least these permissions.
#[inline(never)]
pub fn maps_all(machine: &impl Machine, vm: Vm, range: &Range<u64>, needed: Permissions) -> bool {
    let mut at = range.start;
    while at < range.end {
        match machine.look_up(vm, GuestAddress(at)) {
            Some(to) if to.is_ram && to.permissions.contains(needed) => {
                at = block_end(at, to.block_size);
            }
            _ => return false,
        }
    }
    true
}

#[inline(never)]
pub fn maps_none(machine: &impl Machine, vm: Vm, range: &Range<u64>) -> bool {
    pages(range).all(|page| machine.look_up(vm, page).is_none())
}

/// Whether any TEE but the mirror has something in the range.
pub fn is_lent(machine: &impl Machine, range: &Range<u64>) -> bool {
    let mut others = (0..machine.tees()).filter(|&tee| Some(tee) != machine.mirror());
    others.any(|tee| !maps_none(machine, Vm::Tee(tee), range))
}

/// Changes the mirror's view of a range, around its private memory, which may hide part of RAM.
#[inline(never)]
pub fn map_in_mirror(
    machine: &impl Machine,
    range: &Range<u64>,
    to: Option<Permissions>,
) -> Result<(), OutOfTables> {
    let Some(tee) = machine.mirror() else {
        return Ok(());
    };
    let private = machine.private(tee);
    let below = range.start..range.end.min(private.start);
    let above = range.start.max(private.end)..range.end;
    let mut parts = [below, above].into_iter().filter(|part| !part.is_empty());
    parts.try_for_each(|part| machine.map(Vm::Tee(tee), part, to))
}

/// Gives the mirror the guest's view of the RAM in a range that is not lent, without execution.
#[inline(never)]
pub fn mirror(machine: &impl Machine, range: &Range<u64>) -> Result<(), OutOfTables> {
    const CHOICES: [Permissions; 3] = [
        Permissions::READ_WRITE,
        Permissions::READ,
        Permissions::NONE,
    ];
    let mut at = range.start;
    while machine.mirror().is_some() && at < range.end {
        let mapping = machine.look_up(Vm::Guest, GuestAddress(at));
        let size = mapping.map_or(PAGE_SIZE, |to| to.block_size);
        let end = block_end(at, size).min(range.end);
        if let Some(guest) = mapping.filter(|to| to.is_ram) {
            let to = CHOICES
                .into_iter()
                .find(|&it| guest.permissions.contains(it));
            map_in_mirror(machine, &(at..end), to)?;
        }
        at = end;
    }
    Ok(())
}
