//! Each core's EL2 stack, with that core's state at its top.

use core::cell::UnsafeCell;

use ravelin_arch::address_of;
use ravelin_hal::PAGE_SIZE;

use crate::vcpu::{Frame, Vcpu, Word};

/// `el2.ld` makes this much room for each core.
const SIZE: usize = 32 * 1024;

/// Where `sp` points while the guest runs.
#[repr(C)]
pub struct Top {
    pub vcpu: Vcpu,
    /// The address of the first uberapp's context.
    pub contexts: Word,
    pub frame: UnsafeCell<Frame>,
}

#[repr(C, align(4096))]
pub struct Stack {
    /// Left unmapped.
    guard: [u8; PAGE_SIZE as usize],
    space: UnsafeCell<[u8; SIZE - PAGE_SIZE as usize - size_of::<Top>()]>,
    pub top: Top,
}

const _: () = assert!(size_of::<Stack>() == SIZE);

/// One for each of the board's cores.
#[inline]
pub fn stacks() -> &'static [Stack] {
    let (start, end) = (address_of!(__stacks), address_of!(__image_end));
    // SAFETY: `el2.ld` sets the range aside, page-aligned, and the entry code zeros it. Zeros are
    // valid for every field, and all that changes is atomic or in an `UnsafeCell`.
    unsafe { core::slice::from_raw_parts(start as *const Stack, (end - start) as usize / SIZE) }
}
