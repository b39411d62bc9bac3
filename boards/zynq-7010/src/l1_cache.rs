//! The Cortex-A9's level-1 data cache, which has 32 KiB on the Zynq.

use core::arch::asm;

use aarch32_cpu::asm::dsb;
use aarch32_cpu::register::Dcisw;

const LINE: u32 = 32;
const SETS: u32 = 256;
const WAYS: u32 = 4;
/// An operation on a set and way has the number of the way in its top bits.
const WAY: u32 = 1 << 30;

/// Writes back and empties the cache, for both worlds.
pub fn flush() {
    // This is much of a guest switch, and the compiler's loop takes half as long again. Each turn
    // does four sets. The way's number wraps to 0 after the fourth.
    // SAFETY: DCCISW writes a dirty line back before it invalidates it, so no data is lost.
    unsafe {
        asm!(
            "dsb",
            "2:",
            ".rept 4",
            "mcr p15, 0, {line}, c7, c14, 2",
            ".rept {WAYS} - 1",
            "add {line}, {line}, #{WAY}",
            "mcr p15, 0, {line}, c7, c14, 2",
            ".endr",
            "adds {line}, {line}, {next_set}",
            ".endr",
            "bpl 2b",
            "dsb",
            line = inout(reg) (SETS - 1) * LINE => _,
            next_set = in(reg) WAY - LINE,
            WAYS = const WAYS,
            WAY = const WAY,
            options(nostack),
        );
    }
}

/// Empties the cache without writing back, as it must be after a reset.
///
/// # Safety
/// The cache has been off since the reset, or since it was last flushed.
pub unsafe fn invalidate() {
    dsb();
    for index in 0..SETS * WAYS {
        // SAFETY: the caller vouches that no line holds the only copy of any data.
        unsafe { Dcisw::write(Dcisw((index % WAYS * WAY) | (index / WAYS * LINE))) };
    }
    dsb();
}
