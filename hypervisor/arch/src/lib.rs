//! Caches, MMU and time at Armv8 EL2: what the loader and the hypervisor both need.
//!
//! It compiles on any host, so that editors and tests see its users, but runs only on bare metal.
#![no_std]

pub mod cache;
pub mod console;
mod entry;
pub mod mmu;

use core::time::Duration;

use aarch64_cpu::registers::{
    CNTFRQ_EL0, CNTHP_CTL_EL2, CNTPCT_EL0, MPIDR_EL1, Readable, Writeable,
};

/// `asm!` on bare metal, with inputs and at most one output. Elsewhere it only type-checks.
#[macro_export]
macro_rules! instructions {
    ($($line:expr),+ $(; in $($input:expr),+)?) => {{
        #[cfg(target_os = "none")]
        core::arch::asm!($($line,)+ $($(in(reg) $input,)+)? options(nostack, preserves_flags));
        #[cfg(not(target_os = "none"))]
        $crate::off_target(($($($input,)+)?));
    }};
    ($($line:expr),+; out $output:ident) => {{
        #[cfg(target_os = "none")]
        core::arch::asm!($($line,)+ out(reg) $output, options(nostack, preserves_flags));
        #[cfg(not(target_os = "none"))]
        { $output = $crate::off_target(()); }
    }};
}

/// The address of a symbol that the linker script or the assembly defines.
#[macro_export]
macro_rules! address_of {
    ($symbol:ident) => {{
        unsafe extern "C" {
            static $symbol: u8;
        }
        (&raw const $symbol).addr() as u64
    }};
}

/// Stands in for assembly on a host.
///
/// # Safety
/// It is unsafe only so that callers need the same `unsafe` block as on bare metal.
#[doc(hidden)]
#[cfg(not(target_os = "none"))]
pub unsafe fn off_target<T>(_inputs: T) -> u64 {
    panic!("this code runs only at EL2")
}

/// This core's number: boards have one cluster, or clusters of four.
#[inline]
pub fn core() -> usize {
    core_of(MPIDR_EL1.get())
}

/// The number of the core with this `MPIDR_EL1`.
#[inline]
pub fn core_of(identity: u64) -> usize {
    let [core, cluster, ..] = identity.to_le_bytes().map(usize::from);
    core + 4 * cluster
}

/// That number, if `identity` is only an affinity and no other affinity can have the same number.
pub fn number_of(identity: u64) -> Option<usize> {
    const TWO_CLUSTERS_OF_FOUR: u64 = 0x103;
    (identity < 8 || identity & !TWO_CLUSTERS_OF_FOUR == 0).then(|| core_of(identity))
}

/// Time since the system counter started.
pub fn now() -> Duration {
    let (count, frequency) = (CNTPCT_EL0.get(), CNTFRQ_EL0.get().max(1));
    let nanoseconds = count % frequency * 1_000_000_000 / frequency;
    Duration::new(count / frequency, nanoseconds as u32)
}

/// Spins until `done`, for at most `limit`. Says whether it got there.
pub fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = now() + limit;
    loop {
        // Read the clock first, so that a core that was held up still asks once more.
        let late = now() > deadline;
        if done() {
            return true;
        }
        if late {
            return false;
        }
        core::hint::spin_loop();
    }
}

/// How long [`pause_before_restart`] waits.
pub const PAUSE_BEFORE_RESTART: Duration = Duration::from_secs(5);

/// Waits between a fatal error and the reset that follows it. The message then reaches the serial
/// port, and a fault that every boot repeats does not reset the board many times a second.
pub fn pause_before_restart() {
    wait_until(PAUSE_BEFORE_RESTART, || false);
}

/// Stops this core for good.
pub fn halt() -> ! {
    // A pending timer would keep the core awake.
    CNTHP_CTL_EL2.write(CNTHP_CTL_EL2::ENABLE::CLEAR);
    loop {
        aarch64_cpu::asm::wfi();
    }
}
