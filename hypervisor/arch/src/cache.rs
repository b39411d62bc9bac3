//! Cache upkeep, for memory that is shared with devices or with a core whose caches are off.

use core::ops::Range;

use crate::instructions;

/// The Cortex-A53's line, and the smallest of any core that we run on.
const LINE: u64 = 64;

/// Writes back and drops every cached line of a mapped range, on all cores.
#[inline]
pub fn flush(range: Range<u64>) {
    // SAFETY: cleaning before invalidating loses no data.
    unsafe {
        instructions!("dmb sy");
        for line in (range.start & !(LINE - 1)..range.end).step_by(LINE as usize) {
            instructions!("dc civac, {}"; in line);
        }
        instructions!("dsb sy");
    }
}

/// Zeros RAM, behind the caches too.
///
/// # Safety
/// The range is mapped as normal, writable memory, and nothing that is in use lies there.
pub unsafe fn zero(range: Range<u64>) {
    /// `dc zva` zeros an aligned block, which is at least a line and always less than this.
    const PAGE: u64 = 4096;
    let start = range.start.next_multiple_of(PAGE).min(range.end);
    let end = (range.end & !(PAGE - 1)).max(start);
    // SAFETY: every write is within `range`, which the caller guarantees is writable and unused.
    unsafe {
        for edge in [range.start..start, end..range.end] {
            (edge.start as *mut u8).write_bytes(0, (edge.end - edge.start) as usize);
        }
        for line in (start..end).step_by(LINE as usize) {
            instructions!("dc zva, {}"; in line);
        }
    }
    flush(range);
}

/// Makes every core fetch instructions anew.
pub fn invalidate_instructions() {
    // SAFETY: an instruction cache holds nothing that memory does not.
    unsafe { instructions!("ic ialluis", "dsb ish", "isb") };
}
