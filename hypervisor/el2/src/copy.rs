//! Copying to and from a VM's memory.

use core::ops::Range;

use ravelin_arch::cache;
use ravelin_hal::{Access, Denied, GuestAddress, PAGE_SIZE};
use ravelin_stage2::{Mapping, Memory};

use crate::vcpu;
use crate::vm::Space;

pub fn read(space: &Space, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
    by_page(
        space,
        start,
        into.len(),
        Access::Read,
        &mut |guest, part| {
            let into = &mut into[part];
            // SAFETY: `by_page` found this much guest memory there, which no reference covers. If the
            // guest changes it meanwhile we get some mix of its bytes, and any bytes are valid.
            unsafe { guest.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
        },
    )?;
    // Checks must see our copy, never a second fetch from the guest.
    core::hint::black_box(into);
    Ok(())
}

pub fn write(space: &Space, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
    by_page(
        space,
        start,
        from.len(),
        Access::Write,
        &mut |guest, part| {
            let from = &from[part];
            // SAFETY: `by_page` found this much guest memory there, which no reference covers.
            unsafe { guest.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        },
    )
}

/// Gives `copy` each piece of a buffer: its place on the host, and within the buffer.
#[inline(never)]
fn by_page(
    space: &Space,
    start: GuestAddress,
    length: usize,
    access: Access,
    copy: &mut dyn FnMut(*mut u8, Range<usize>),
) -> Result<(), Denied> {
    let usable =
        |to: &Mapping| to.memory == Memory::Normal && to.permissions.contains(access.into());
    let crosses_a_page = length as u64 > PAGE_SIZE - start.0 % PAGE_SIZE;
    if crosses_a_page && !space.all(start, length as u64, |_, to| usable(&to)) {
        return Err(Denied);
    }
    let mut done = 0;
    while done < length {
        let at = GuestAddress(start.0 + done as u64);
        let size = (length - done).min((PAGE_SIZE - at.0 % PAGE_SIZE) as usize);
        // The page cannot change hands while the gate is open.
        vcpu::current().with_gate_open(|| {
            let host = space.look_up(at).filter(usable).ok_or(Denied)?.host.0;
            // The guest or a device may use the buffer uncached.
            cache::flush(host..host + size as u64);
            copy(host as *mut u8, done..done + size);
            if access == Access::Write {
                cache::flush(host..host + size as u64);
            }
            Ok(())
        })?;
        done += size;
    }
    Ok(())
}
