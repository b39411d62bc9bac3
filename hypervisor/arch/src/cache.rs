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

/// Makes every core fetch instructions anew.
pub fn invalidate_instructions() {
    // SAFETY: an instruction cache holds nothing that memory does not.
    unsafe { instructions!("ic ialluis", "dsb ish", "isb") };
}
