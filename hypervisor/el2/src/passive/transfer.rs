//! Lending and giving the guest's pages to a TEE.
//!
//! The stage-2 tables are the only record of who has a page. It is lent while both the guest and a
//! TEE map it, and given while only the TEE does. The TEE that speaks OP-TEE's ABI maps whatever the
//! guest does, less what is lent to others.

use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::MAX_TRANSFER;
use ravelin_abi::tee::payload::Holding;
use ravelin_arch::cache;
use ravelin_hal::{GuestAddress, HostAddress, PAGE_SIZE, Permissions};
use ravelin_stage2::{Error, Memory};
use ravelin_uberapp_api::Error as ApiError;
use spin::Once;
use spin::mutex::SpinMutex;

use super::call::Callee;
use super::tee::{self, Tee};
use super::thread::Thread;
use crate::vcpu;
use crate::vm::{Space, VM, is_ram};

/// A page changes hands in several steps, and nothing else may change it between them.
static OWNERSHIP: SpinMutex<()> = SpinMutex::new(());

/// The starts and ends of RAM that no boot scrubs.
pub static UNSCRUBBED: Once<&[[u64; 2]]> = Once::new();

fn pages(range: Range<u64>) -> impl Iterator<Item = GuestAddress> {
    range.step_by(PAGE_SIZE as usize).map(GuestAddress)
}

#[inline(never)]
fn has(space: &Space, range: &Range<u64>, needed: Permissions) -> bool {
    let length = range.end - range.start;
    space.all(GuestAddress(range.start), length, |at, to| {
        is_ram(at, to) && to.permissions.contains(needed)
    })
}

#[inline(never)]
fn has_none(space: &Space, range: &Range<u64>) -> bool {
    pages(range.clone()).all(|page| space.look_up(page).is_none())
}

fn is_lent(range: &Range<u64>) -> bool {
    tee::all()
        .iter()
        .any(|tee| !tee.is_optee() && !has_none(tee.space, range))
}

/// Maps a range at its own address, or unmaps it.
#[inline(never)]
fn set(space: &Space, range: &Range<u64>, to: Option<Permissions>) -> Result<(), Error> {
    let (start, length) = (GuestAddress(range.start), range.end - range.start);
    match to {
        Some(to) => space
            .edit()
            .map(start, length, HostAddress(start.0), Memory::Normal, to),
        None => space.edit().unmap(start, length),
    }
}

#[inline(never)]
fn set_guest(range: &Range<u64>, to: Option<Permissions>) -> Result<(), Error> {
    let result = set(&VM.space, range, to);
    VM.find_open_blocks(range.clone());
    result
}

/// Gives the OP-TEE TEE the guest's own view of a range that is not lent, without execution.
pub fn mirror(range: Range<u64>) -> Result<(), Error> {
    let Some(optee) = tee::optee() else {
        return Ok(());
    };
    let mut at = range.start;
    while at < range.end {
        let mapping = VM
            .space
            .look_up(GuestAddress(at))
            .filter(|&to| is_ram(GuestAddress(at), to));
        let end = range
            .end
            .min((at | (mapping.map_or(PAGE_SIZE, |to| to.block_size) - 1)) + 1);
        if let Some(mapping) = mapping.filter(|_| !optee.private().contains(&at)) {
            let choices = [
                Permissions::READ_WRITE,
                Permissions::READ,
                Permissions::NONE,
            ];
            set(
                optee.space,
                &(at..end),
                choices
                    .into_iter()
                    .find(|&it| mapping.permissions.contains(it)),
            )?;
        }
        at = end;
    }
    Ok(())
}

/// An uberapp's change of the guest's permissions, which a TEE must not let the guest get around.
pub fn protect(start: GuestAddress, length: u64, to: Permissions) -> Result<(), ApiError> {
    let _owner = OWNERSHIP.lock();
    let range = start.0..start.0.checked_add(length).ok_or(ApiError::BadRange)?;
    if has(&VM.space, &range, Permissions::NONE) && is_lent(&range) {
        return Err(ApiError::Taken);
    }
    VM.protect(start, length, to)?;
    mirror(range).map_err(|_| ApiError::Full)
}

fn checked(tee: &Tee, address: u64, length: u64) -> Result<Range<u64>, CallError> {
    let (range, private) = (address..address.saturating_add(length), tee.private());
    let is_apart = range.end <= private.start || private.end <= range.start;
    let is_whole = (range.start | range.end).is_multiple_of(PAGE_SIZE);
    (is_apart && is_whole && (1..=MAX_TRANSFER).contains(&length))
        .then_some(range)
        .ok_or(CallError::INVALID_ARGUMENT)
}

/// Makes the range the TEE's and no other's, with these permissions, or changes nothing.
fn claim(
    tee: &Tee,
    range: &Range<u64>,
    needed: Permissions,
    to: Permissions,
) -> Result<(), CallError> {
    if !has(&VM.space, range, needed) || is_lent(range) {
        return Err(CallError::DENIED);
    }
    let hidden = tee::optee().map_or(Ok(()), |optee| set(optee.space, range, None));
    hidden
        .and_then(|()| set(tee.space, range, Some(to)))
        .map_err(|_| {
            let _ = mirror(range.clone());
            CallError::FAILED
        })
}

fn release(tee: &Tee, range: &Range<u64>) -> Result<(), Error> {
    set(tee.space, range, None)?;
    // The hypervisor may be copying there on the TEE's behalf.
    vcpu::all().for_each(vcpu::Vcpu::wait_for_gate);
    Ok(())
}

pub fn lend(tee: &Tee, address: u64, length: u64, is_writable: bool) -> Result<(), CallError> {
    let (range, _owner) = (checked(tee, address, length)?, OWNERSHIP.lock());
    let permissions = if is_writable {
        Permissions::READ_WRITE
    } else {
        Permissions::READ
    };
    claim(tee, &range, permissions, permissions)
}

pub fn give(tee: &Tee, address: u64, length: u64) -> Result<(), CallError> {
    let (range, _owner) = (checked(tee, address, length)?, OWNERSHIP.lock());
    let is_inside = |&[start, end]: &[u64; 2]| start < range.end && range.start < end;
    if UNSCRUBBED
        .get()
        .is_some_and(|all| all.iter().any(is_inside))
    {
        return Err(CallError::DENIED);
    }
    // Every table that it takes is found before anything is scrubbed.
    claim(tee, &range, Permissions::ALL, Permissions::NONE)?;
    let closed = set_guest(&range, Some(Permissions::NONE)).map_err(|_| CallError::FAILED);
    vcpu::all().for_each(vcpu::Vcpu::wait_for_gate);
    let is_busy = VM.transfer_covers(GuestAddress(address), length);
    if let Err(error) = closed.and(if is_busy {
        Err(CallError::BUSY)
    } else {
        Ok(())
    }) {
        let _ = (
            set_guest(&range, Some(Permissions::ALL)),
            release(tee, &range),
            mirror(range),
        );
        return Err(error);
    }
    scrub(&range);
    let given = set_guest(&range, None)
        .and_then(|()| set(tee.space, &range, Some(Permissions::READ_WRITE)));
    given.map_err(|_| CallError::FAILED)
}

pub fn take_back(tee: &Tee, address: u64, length: u64) -> Result<(), CallError> {
    let (range, _owner) = (checked(tee, address, length)?, OWNERSHIP.lock());
    match holding(tee, GuestAddress(address), length) {
        Holding::NONE => Err(CallError::DENIED),
        Holding::GIVEN => reclaim(tee, &range),
        _ => release(tee, &range).map_err(|_| CallError::FAILED),
    }?;
    mirror(range).map_err(|_| CallError::FAILED)
}

/// A call under way may have been told that the pages are given. Were they then lent at the same
/// address, it would write its secret where the guest reads.
fn reclaim(tee: &Tee, range: &Range<u64>) -> Result<(), CallError> {
    // From here on, no call is told so.
    set_guest(range, Some(Permissions::NONE)).map_err(|_| CallError::FAILED)?;
    fence(SeqCst);
    let released = match tee.threads.iter().any(Thread::is_busy) {
        true => Err(CallError::BUSY),
        false => release(tee, range).map_err(|_| CallError::FAILED),
    };
    released.inspect_err(|_| _ = set_guest(range, None))?;
    scrub(range);
    set_guest(range, Some(Permissions::ALL)).map_err(|_| CallError::FAILED)
}

pub fn holding(tee: &Tee, start: GuestAddress, length: u64) -> Holding {
    // With the one in `reclaim`: either that sees this thread taken, or this sees its change.
    fence(SeqCst);
    let range = start.0 & !(PAGE_SIZE - 1)..start.0.saturating_add(length);
    if length > MAX_TRANSFER || !has(tee.space, &range, Permissions::READ) {
        Holding::NONE
    } else if has_none(&VM.space, &range) {
        Holding::GIVEN
    } else if !has(&VM.space, &range, Permissions::NONE) {
        Holding::NONE
    } else if has(tee.space, &range, Permissions::WRITE) {
        Holding::LENT
    } else {
        Holding::LENT_READ_ONLY
    }
}

/// Zeros every page that the guest has given to a TEE. It takes no lock: the board is going down.
pub fn scrub_gifts() {
    for page in pages(VM.guest().ram.clone()).filter(|&page| VM.space.look_up(page).is_none()) {
        let holds = |tee: &Tee| tee.space.look_up(page).is_some_and(|to| is_ram(page, to));
        if tee::all().iter().any(holds) {
            scrub(&(page.0..page.0 + PAGE_SIZE));
        }
    }
}

/// Zeros pages that no VM can reach, in the cache and in RAM.
#[inline(never)]
fn scrub(range: &Range<u64>) {
    // SAFETY: they are the guest's RAM, which no reference covers.
    unsafe { (range.start as *mut u8).write_bytes(0, (range.end - range.start) as usize) };
    cache::flush(range.clone());
}
