//! Runs each mechanism twice, protecting and as a control, and prints what its guest achieved.
//! It leaves the MMU and the caches off and has no real entropy, so it is for QEMU only.
#![no_std]
#![no_main]

/// Reads a system register.
macro_rules! get {
    ($name:literal) => {{
        let value: u64;
        // SAFETY: none that this program reads has a side effect.
        unsafe { core::arch::asm!(concat!("mrs {}, ", $name), out(reg) value) };
        value
    }};
}

/// Writes a system register.
macro_rules! set {
    ($name:literal, $value:expr) => {{
        let value: u64 = $value;
        // SAFETY: those that this program writes govern only the guest and the timer.
        unsafe { core::arch::asm!(concat!("msr ", $name, ", {}"), "isb", in(reg) value) };
    }};
}

macro_rules! println {
    ($($argument:tt)*) => {
        _ = core::fmt::Write::write_fmt(&mut crate::board::Uart, format_args!("{}\n", format_args!($($argument)*)))
    };
}

mod board;
mod card;
mod dma;
mod ipc;
mod timer;
mod vm;

use board::{PRIVATE, Words};
use ravelin_hal::Registers;

core::arch::global_asm!(include_str!("entry.S"), main = sym main, fault = sym fault);

extern "C" fn main() -> ! {
    vm::start();
    for (protects, label) in [(true, "on"), (false, "off")] {
        stage2(protects, label);
        dma::show(protects, label);
        card::show_guard(protects, label);
        card::show_storage(protects, label);
        timer::show(protects, label);
        ipc::show(protects, label);
    }
    board::reset()
}

fn stage2(protects: bool, label: &str) {
    extern "C" fn overwrite(_: u64) -> u64 {
        Words(PRIVATE).write(0, 0xbad);
        0
    }
    Words(PRIVATE).write(0, 0);
    vm::pass_through(PRIVATE, !protects);
    let mut traps = 0;
    vm::run(overwrite, 0, |_| {
        traps += 1;
        0
    });
    vm::pass_through(PRIVATE, false);
    println!(
        "stage2 {label}: private {:#x}, traps {traps}",
        Words(PRIVATE).read(0)
    );
}

extern "C" fn fault() -> ! {
    panic!("exception {:#x} at {:#x}", get!("esr_el2"), get!("elr_el2"))
}

#[panic_handler]
fn panic(information: &core::panic::PanicInfo) -> ! {
    println!("{information}");
    board::reset()
}
