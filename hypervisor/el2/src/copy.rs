//! Copying to and from a VM's memory.

use core::ops::Range;

use ravelin_hal::{Access, Denied, GuestAddress, PAGE_SIZE};
use ravelin_stage2::{Mapping, Memory};

use crate::physical::Physical;
use crate::platform::{Platform, this_vcpu};
use crate::vm::Space;

#[inline(never)]
pub fn read<P: Platform>(
    platform: &P,
    space: &Space<P::Tlb>,
    start: GuestAddress,
    into: &mut [u8],
) -> Result<(), Denied> {
    let length = into.len();
    let copy = &mut |piece, part| platform.read(piece, &mut into[part]);
    by_page(platform, space, start, length, Access::Read, copy)?;
    // Checks must see our copy, never a second fetch from the guest.
    core::hint::black_box(into);
    Ok(())
}

#[inline(never)]
pub fn write<P: Platform>(
    platform: &P,
    space: &Space<P::Tlb>,
    start: GuestAddress,
    from: &[u8],
) -> Result<(), Denied> {
    let copy = &mut |piece, part| platform.write(piece, &from[part]);
    by_page(platform, space, start, from.len(), Access::Write, copy)
}

/// Gives `copy` each piece of a buffer: its place on the host, and within the buffer.
#[inline(always)]
fn by_page<P: Platform>(
    platform: &P,
    space: &Space<P::Tlb>,
    start: GuestAddress,
    length: usize,
    access: Access,
    copy: &mut impl FnMut(Physical, Range<usize>),
) -> Result<(), Denied> {
    let crosses_a_page = length as u64 > PAGE_SIZE - start.0 % PAGE_SIZE;
    if crosses_a_page && !space.all(start, length as u64, |_, to| permits(to, access)) {
        return Err(Denied);
    }
    let mut done = 0;
    while done < length {
        let at = GuestAddress(start.0 + done as u64);
        let size = (length - done).min((PAGE_SIZE - at.0 % PAGE_SIZE) as usize);
        // The page cannot change hands while the gate is open.
        this_vcpu(platform).gate.while_open(|| {
            let mapping = space.look_up(at).filter(|&to| permits(to, access));
            let host = mapping.ok_or(Denied)?.host.0;
            // SAFETY: stage 2 gives the VM this page as normal memory. That is RAM of its own, the
            // doorbell's window, which no reference reads, or shared code, which is never writable.
            let piece = unsafe { Physical::new(host, size as u64) };
            copy(piece, done..done + size);
            Ok(())
        })?;
        done += size;
    }
    Ok(())
}

#[inline(always)]
fn permits(mapping: Mapping, access: Access) -> bool {
    mapping.memory == Memory::Normal && mapping.permissions.contains(access.into())
}
