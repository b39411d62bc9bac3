//! The Pi under the loader: its console, its memory and its other cores.

use core::fmt;

use ravelin_arch::{address_of, cache};
pub use ravelin_loader_runtime::{SETTINGS, fatal, leave, place, wipe_stack};
use ravelin_rpi3_common::power::{self, Reset};
use ravelin_rpi3_common::{CORES, console, map};

core::arch::global_asm!(
    include_str!("park.S"),
    LOCAL = const map::LOCAL.address(0).0,
    TIMER_CONTROL = const map::TIMER_CONTROL,
    EL2_TIMER_FIQ = const map::EL2_TIMER_FIQ,
    SPIN_TABLE = const map::SPIN_TABLE,
);

/// Finds the console, turns on the MMU and caches, and lets the other cores sleep.
///
/// # Safety
/// It is the first thing that the loader does.
pub unsafe fn start() {
    console::choose();
    // SAFETY: the caller guarantees that this runs first, so the MMU is off. On this board every
    // address below `DEVICES` is RAM.
    unsafe {
        ravelin_loader_runtime::attach(console::try_put, || power::reset(Reset::Reboot));
        ravelin_loader_runtime::map(0..map::DEVICES.start, map::DEVICES);
    }
    let slots = map::SPIN_TABLE + 8..map::SPIN_TABLE + 8 * CORES as u64;
    for slot in slots.clone().step_by(8) {
        // SAFETY: the slot is an aligned word of mapped RAM. It takes one store, because a core is
        // polling it and would jump to half an address.
        unsafe { (slot as *mut u64).write_volatile(address_of!(ravelin_loader_park)) };
    }
    cache::flush(slots);
    aarch64_cpu::asm::sev();
}

/// Prints a line of the log.
pub fn log(text: fmt::Arguments<'_>) {
    ravelin_loader_runtime::log(format_args!("loader: {text}"));
}
