//! Keeps the instruction cache in step with what the kernel writes.

use core::sync::atomic::{Ordering, compiler_fence};

use aarch32_cpu::asm::{dsb, isb};
use aarch32_cpu::register::{BpIAll, Dccmvau, Iciallu};

/// The shortest line of any Armv7-A core.
const LINE: u32 = 32;

/// Makes code that was just written visible to instruction fetches.
pub fn publish_code(start: u32, size: u32) {
    // The compiler does not know that cleaning a line reads memory.
    compiler_fence(Ordering::SeqCst);
    for line in (start / LINE..(start + size).div_ceil(LINE)).map(|line| line * LINE) {
        // SAFETY: cleaning a line changes nothing that a load can see.
        unsafe { Dccmvau::write(Dccmvau::new(line)) };
    }
    dsb();
    invalidate_instructions();
}

/// Empties the instruction cache and the branch predictor.
pub fn invalidate_instructions() {
    Iciallu::write();
    BpIAll::write();
    dsb();
    isb();
}
