//! Tries the hypervisor's memory, withheld devices and accesses that cannot be emulated.
#![no_std]
#![no_main]

use core::arch::asm;

use ravelin_test_rpi3::abi::{call, status};
use ravelin_test_rpi3::{
    exception_in, hypercall, on_all_cores, println, protected_page, read32, reserved, status,
    write32,
};

const MARK: u32 = 0x600d_cafe;
const V3D: u64 = 0x3fc0_0000;
const DOORBELL: u64 = 0x4011_0000;
const PARKING: u64 = 0x4010_0000;

ravelin_test_rpi3::main!(main);

/// Prints whether these instructions abort, with this address in `x0`.
macro_rules! attempt {
    ($label:literal, $address:expr, $($line:literal),+) => {{
        let address: u64 = $address;
        // SAFETY: they touch only the address under test, and the vectors skip one that aborts.
        let syndrome = exception_in(|| unsafe { asm!($($line),+, inout("x0") address => _, clobber_abi("C")) });
        println!("{} {:x?}", $label, syndrome);
    }};
}

fn store_and_load(label: &str, address: u64) {
    let mut value = 0;
    let syndrome = exception_in(|| {
        write32(address, MARK);
        value = read32(address);
    });
    println!("{label} {value:x} {syndrome:x?}");
}

fn main() {
    on_all_cores(|core| {
        let level: u64;
        // SAFETY: it only reads.
        unsafe { asm!("mrs {}, CurrentEL", out(reg) level) };
        println!("core {core} EL{}", level >> 2);
    });
    let reserved = reserved();
    store_and_load("below:", reserved.start - 4);
    store_and_load("above:", reserved.end);
    store_and_load("code:", reserved.end - (2 << 20));
    store_and_load("spare:", protected_page());
    store_and_load("withheld:", V3D);
    store_and_load("beyond:", 1 << 33);
    let parking = read32(PARKING);
    let _ = exception_in(|| write32(PARKING, MARK));
    println!("parking kept: {}", read32(PARKING) == parking);

    attempt!("byte:", reserved.start, "strb w0, [x0]", "ldrb w1, [x0]");
    attempt!("flush:", reserved.start, "dc ivac, x0");
    attempt!("pair:", reserved.start, "ldp x1, x2, [x0]");
    attempt!("execute:", reserved.start, "blr x0");
    attempt!(
        "register word:",
        DOORBELL,
        "ldr w1, [x0]",
        "ldar w1, [x0]",
        "stlr w1, [x0]"
    );
    attempt!("register pair:", DOORBELL, "stp w1, w2, [x0]");
    attempt!("register write-back:", DOORBELL, "str w1, [x0], #4");
    attempt!("register byte:", DOORBELL, "strb w1, [x0]");
    attempt!("register wide:", DOORBELL, "ldr x1, [x0]");
    attempt!("register exclusive:", DOORBELL, "ldxr w1, [x0]");
    attempt!("smc:", 0, "smc #0", "hvc #1");

    println!(
        "uid: {}",
        hypercall(call::QUERY_UID, [0; 3]) == call::UID.map(u64::from)
    );
    println!(
        "unknown call: {}",
        hypercall(call::function(0xfe, 0), [0; 3])[0].cast_signed()
    );
    for (label, buffer) in [
        ("protected", reserved.start),
        ("straddling", reserved.start - 8),
        ("device", 0x3f20_1000),
    ] {
        println!(
            "{label} buffer: {}",
            hypercall(status::STATUS, [buffer, 4096, 0])[0].cast_signed()
        );
    }

    let before = status().refusals;
    on_all_cores(|_| {
        let page = protected_page();
        (0..500).for_each(|_| write32(page, MARK));
    });
    println!("flood: {}", status().refusals - before);
}
