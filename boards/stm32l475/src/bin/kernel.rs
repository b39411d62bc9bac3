//! Kage-M's trusted kernel on the STM32L475.
#![no_std]
#![no_main]

use ravelin_kage_trusted::machine::{self, Board};
use ravelin_stm32l475::{CLOCK, console, rcc};

core::arch::global_asm!(include_str!("../start.S"), start = sym start);

static BOARD: Board = Board {
    clock: CLOCK,
    try_put: console::try_put,
    flush: console::flush,
};

extern "C" fn start() -> ! {
    for (bus, clocks) in (0..).zip(machine::program().clocks) {
        rcc::enable(bus, clocks);
    }
    // SAFETY: the loader verified the image, and the reset handler masked interrupts.
    unsafe { machine::boot(&BOARD) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    machine::panic()
}
