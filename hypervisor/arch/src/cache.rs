//! Cache upkeep, for memory that is shared with devices or with a core whose caches are off.

use core::ops::Range;

use aarch64_cpu::asm::barrier;
use ravelin_hal::PAGE_SIZE;

use crate::instructions;

/// The Cortex-A53's line, and the smallest of any core that we run on.
const LINE: u64 = 64;

/// Writes back and drops every cached line of a mapped range, on all cores.
#[inline]
pub fn flush(range: Range<u64>) {
    barrier::dmb(barrier::SY);
    for line in (range.start & !(LINE - 1)..range.end).step_by(LINE as usize) {
        // SAFETY: cleaning before invalidating loses no data.
        unsafe { instructions!("dc civac, {}"; in line) };
    }
    barrier::dsb(barrier::SY);
}

/// The whole pages of a range. `dc zva` zeros an aligned block, which is at least a line and always
/// less than a page.
fn whole_pages(range: &Range<u64>) -> Range<u64> {
    let start = range.start.next_multiple_of(PAGE_SIZE).min(range.end);
    start..(range.end & !(PAGE_SIZE - 1)).max(start)
}

/// Zeros RAM, behind the caches too.
///
/// # Safety
/// The range is mapped as normal, writable memory, and nothing that is in use lies there.
pub unsafe fn zero(range: Range<u64>) {
    let pages = whole_pages(&range);
    for edge in [range.start..pages.start, pages.end..range.end] {
        // SAFETY: the edge is within the range, as the caller describes it.
        unsafe { (edge.start as *mut u8).write_bytes(0, (edge.end - edge.start) as usize) };
    }
    for line in pages.step_by(LINE as usize) {
        // SAFETY: the line's block is within one of the range's whole pages.
        unsafe { instructions!("dc zva, {}"; in line) };
    }
    flush(range);
}

/// Makes every core fetch instructions anew.
pub fn invalidate_instructions() {
    // SAFETY: an instruction cache holds nothing that memory does not.
    unsafe { instructions!("ic ialluis", "dsb ish", "isb") };
}
