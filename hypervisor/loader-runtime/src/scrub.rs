//! Zeroing what an earlier boot left in RAM.
//!
//! RAM outlives a reset, and a watchdog's reset gives the hypervisor no chance to wipe anything. The
//! earlier image may have had its hypervisor and its TEEs anywhere, and a TEE may have been given any
//! of the guest's pages. So all of RAM is zeroed, apart from what this boot has loaded.

use core::ops::Range;

use ravelin_arch::cache;

/// A hypervisor starts at a multiple of this.
const BLOCK: u64 = 2 << 20;

/// Zeros these ranges.
///
/// An emulator's RAM starts as zeros, and writing it all would only take the host's memory. There,
/// the work is skipped if no hypervisor has been loaded yet.
///
/// # Safety
/// Each range is mapped RAM, and nothing that the loader still needs is there.
pub unsafe fn scrub(ranges: impl Iterator<Item = Range<u64>> + Clone, is_emulated: bool) {
    let blocks =
        |it: Range<u64>| (it.start.next_multiple_of(BLOCK)..it.end).step_by(BLOCK as usize);
    // SAFETY: the address is in one of the ranges. An instruction's first byte may be zero, so this
    // reads a whole word, which lies in the same mapped page.
    let is_zero = |address: u64| unsafe { (address as *const u64).read_volatile() } == 0;
    if is_emulated && ranges.clone().flat_map(blocks).all(is_zero) {
        return;
    }
    for range in ranges {
        defmt::debug!("scrubbing {=u64:#x}..{=u64:#x}", range.start, range.end);
        // SAFETY: the caller guarantees that the range is mapped RAM which the loader does not use.
        unsafe { cache::zero(range) };
    }
}
