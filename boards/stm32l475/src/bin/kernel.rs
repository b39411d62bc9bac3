//! Kage-M's trusted kernel on the STM32L475.
#![no_std]
#![no_main]

use ravelin_kage_trusted::machine::{self, Board};
use ravelin_stm32l475::{console, devices, system};

core::arch::global_asm!(include_str!("../start.S"), start = sym start);

static BOARD: Board = Board {
    clock: system::clock,
    store: system::store,
    try_put: console::try_put,
    flush: console::flush,
    tick_hook_line: devices::TICK_HOOK_LINE,
};

extern "C" fn start() -> ! {
    system::start();
    // SAFETY: only the reset handler calls this, with interrupts masked, and only the loader enters
    // that handler, once it has verified the image.
    unsafe { machine::boot(&BOARD) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    machine::panic()
}
