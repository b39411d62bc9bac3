//! Kage-M's trusted kernel on the STM32L475.
#![no_std]
#![no_main]

use ravelin_kage_trusted::machine::{self, Board};
use ravelin_stm32l475::{CLOCK, console, devices, rcc};

core::arch::global_asm!(include_str!("../start.S"), start = sym start);

static BOARD: Board = Board {
    clock: CLOCK,
    try_put: console::try_put,
    flush: console::flush,
    tick_hook_line: devices::TICK_HOOK_LINE,
};

extern "C" fn start() -> ! {
    rcc::start_granted(machine::program());
    // SAFETY: only the reset handler calls this, with interrupts masked, and only the loader enters
    // that handler, once it has verified the image.
    unsafe { machine::boot(&BOARD) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    machine::panic()
}
