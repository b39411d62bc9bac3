//! Counts the instructions of each kind of call, from the guest's `hvc` to its next instruction.
//! It needs `--icount`, under which the clock counts instructions.
#![no_std]
#![no_main]

use core::arch::asm;

use ravelin_test_rpi3::abi::{status, tee};
use ravelin_test_rpi3::{now, println, probe};

const ROUNDS: u64 = 100_000;

ravelin_test_rpi3::main!(main);

/// The nanoseconds of a loop that sets a call's registers and runs this instruction.
macro_rules! time {
    ($instruction:literal, $function:expr) => {{
        let start = now();
        // SAFETY: a call changes only registers 0 to 3.
        unsafe {
            asm!(
                "2: mov x0, {function}", "mov x1, #{NULL}", $instruction, "subs {n}, {n}, #1", "b.ne 2b",
                function = in(reg) u64::from($function), n = inout(reg) ROUNDS => _, NULL = const probe::NULL,
                out("x0") _, out("x1") _, out("x2") _, out("x3") _,
            );
        }
        (now() - start).as_nanos() as u64
    }};
}

fn main() {
    // SAFETY: nothing interrupts this guest. It calls as Linux does, with interrupts unmasked.
    unsafe { asm!("msr daifclr, #2") };
    let empty = time!("", 0u32);
    // The core's own uberapp answers `VERSION`, and is reached as any other is.
    let calls = [("hypercall", status::VERSION), ("tee", tee::call(0))];
    for (name, function) in calls {
        let total = time!("hvc #0", function) - empty;
        println!("{name} {}", (total + ROUNDS / 2) / ROUNDS);
    }
    let status = ravelin_test_rpi3::status();
    println!("reserved {}", status.reserved_size);
    println!("small-pages {}", status.ram - status.ram_in_blocks);
}
