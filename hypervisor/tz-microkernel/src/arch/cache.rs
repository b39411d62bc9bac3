//! Keeps the instruction cache in step with what the kernel writes.

use super::{data_barrier, instruction_barrier, write_cp15};

/// The shortest line of any Armv7-A core.
const LINE: u32 = 32;

/// Makes code that was just written visible to instruction fetches.
pub fn publish_code(start: u32, size: u32) {
    for line in (start / LINE..(start + size).div_ceil(LINE)).map(|line| line * LINE) {
        // SAFETY: DCCMVAU only writes back.
        unsafe { write_cp15!("c7, c11, 1", line) };
    }
    data_barrier();
    discard_instructions();
}

pub fn discard_instructions() {
    // SAFETY: ICIALLU and BPIALL drop only copies.
    unsafe {
        write_cp15!("c7, c5, 0", 0);
        write_cp15!("c7, c5, 6", 0);
    }
    data_barrier();
    instruction_barrier();
}
