//! Misuses the watchdog as the command line says, then hangs with interrupts masked, printing how
//! long it has lasted. If it outlasts every timeout, it says so and powers off.
#![no_std]
#![no_main]

use core::time::Duration;

use ravelin_test_rpi3::{delay, has_argument, now, on_all_cores, println, protected_page, write32};

const RESET_CONTROL: u64 = 0x3f10_001c;
const COUNTER: u64 = 0x3f10_0024;
const PASSWORD: u32 = 0x5a00_0000;
const ARM: u32 = 0x20;
const STOP: u32 = 0x102;
const SECOND: u32 = 1 << 16;

const STEP: Duration = Duration::from_millis(20);
const LIFETIME: Duration = Duration::from_secs(18);

ravelin_test_rpi3::main!(main);

fn arm(ticks: u32) {
    write32(COUNTER, PASSWORD | ticks);
    write32(RESET_CONTROL, PASSWORD | ARM);
}

fn main() {
    // The other cores must be running the guest too, or they would prove nothing by ticking.
    on_all_cores(|_| {});
    println!("started");
    if has_argument("feed") {
        for _ in 0..4 {
            arm(2 * SECOND);
            delay(Duration::from_secs(1));
        }
        arm(2 * SECOND);
    }
    if has_argument("overlong") {
        arm(17 * SECOND);
    }
    if has_argument("wrapped") {
        // What Linux writes for 20 seconds.
        arm(4 * SECOND);
    }
    if has_argument("stop") {
        write32(RESET_CONTROL, PASSWORD | STOP);
    }
    if has_argument("trespass") {
        write32(protected_page(), 1);
    }
    if has_argument("spin") {
        arm(SECOND);
        on_all_cores(|_| {
            loop {
                core::hint::spin_loop();
            }
        });
    }
    let start = now();
    while now() - start < LIFETIME {
        println!("lasted {}", (now() - start).as_millis());
        delay(STEP);
    }
    println!("survived");
}
