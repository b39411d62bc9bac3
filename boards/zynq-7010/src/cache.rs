//! The Cortex-A9's level-1 data cache, which has 32 KiB on the Zynq.

use core::arch::asm;

const LINE: u32 = 32;
const SETS: u32 = 256;
const WAYS: u32 = 4;

#[inline(always)]
fn each_line(operation: impl Fn(u32)) {
    // SAFETY: a barrier changes no state.
    let barrier = || unsafe { asm!("dsb", options(nostack, preserves_flags)) };
    barrier();
    for set in 0..SETS {
        (0..WAYS).for_each(|way| operation((way << 30) | (set * LINE)));
    }
    barrier();
}

/// Writes back and empties the cache, for both worlds.
pub fn flush_data() {
    // SAFETY: DCCISW loses nothing.
    each_line(|line| unsafe { asm!("mcr p15, 0, {}, c7, c14, 2", in(reg) line, options(nostack)) });
}

/// Empties the cache without writing back, as it must be after a reset.
///
/// # Safety
/// The cache must be off.
pub unsafe fn discard_data() {
    // SAFETY: with the cache off, DCISW discards nothing that is in use.
    each_line(|line| unsafe { asm!("mcr p15, 0, {}, c7, c6, 2", in(reg) line, options(nostack)) });
}
