//! Tries to mask, reroute, slow and starve the hypervisor's timer, and counts its exits after each.
#![no_std]
#![no_main]

use core::arch::asm;
use core::time::Duration;

use ravelin_test_rpi3::{on_all_cores, println, read32, status, wait_until, write32};

const LOCAL: u64 = 0x4000_0000;
const TIMER_ROUTES: u64 = LOCAL + 0x40;
const EL2_TIMER_AS_FIQ: u32 = 1 << 6;
const FIQ_CONTROL: u64 = 0x3f00_b20c;
const FIQ_ENABLE: u32 = 1 << 7;
const MINI_UART_INTERRUPTS: u64 = 0x3f21_5044;

ravelin_test_rpi3::main!(main);

/// Three of the hypervisor's periods, and a little.
fn spin() {
    wait_until(Duration::from_millis(32), || false);
}

fn write_all(writes: &[(u64, u32)]) {
    writes
        .iter()
        .for_each(|&(address, value)| write32(address, value));
}

/// Prints whether all four cores still tick with these routes for their timers.
fn route_timers(label: &str, routes: u32) {
    (0..4).for_each(|core| write32(TIMER_ROUTES + 4 * core, routes));
    print_ticking(label);
    (0..4).for_each(|core| write32(TIMER_ROUTES + 4 * core, EL2_TIMER_AS_FIQ));
}

fn print_ticking(label: &str) {
    let before = status().timer_exits;
    spin();
    println!(
        "{label}: ticking {}",
        status().timer_exits - before >= 4 * 2
    );
}

/// Prints whether these writes, which aim a FIQ at core 1, make it take any.
fn storm(label: &str, start: &[(u64, u32)], stop: &[(u64, u32)]) {
    let before = status().other_exits;
    write_all(start);
    spin();
    write_all(stop);
    println!("{label}: storm {}", status().other_exits > before);
    spin();
}

fn main() {
    on_all_cores(|_| {
        // SAFETY: it only masks interrupts.
        unsafe { asm!("msr daifset, #0xf") };
    });
    print_ticking("masked in PSTATE");
    route_timers("masked", 0);
    route_timers("made an IRQ", 1 << 2);

    let (routes, set, clear) = (LOCAL + 0x54, LOCAL + 0x94, LOCAL + 0xd4);
    storm(
        "mailbox",
        &[(routes, 1 << 5), (set, 1)],
        &[(routes, 0), (clear, 1)],
    );
    let (route, control, acknowledge) = (LOCAL + 0x24, LOCAL + 0x34, LOCAL + 0x38);
    let start = [(route, 4 | 1), (control, 3 << 28 | 38_400)];
    storm(
        "local timer",
        &start,
        &[(control, 0), (acknowledge, 1 << 31), (route, 0)],
    );
    let start = [
        (LOCAL + 0x0c, 1 << 2),
        (FIQ_CONTROL, FIQ_ENABLE | 29),
        (MINI_UART_INTERRUPTS, 3),
    ];
    storm(
        "peripheral",
        &start,
        &[(FIQ_CONTROL, 0), (MINI_UART_INTERRUPTS, 0)],
    );

    const WATCHDOG_CLOCK: u64 = 0x3f10_10e8;
    let running = read32(WATCHDOG_CLOCK);
    write32(WATCHDOG_CLOCK, 0x5a00_0020);
    println!(
        "watchdog's clock: kept {}",
        read32(WATCHDOG_CLOCK) == running
    );

    write32(FIQ_CONTROL, FIQ_ENABLE | 9);
    println!("usb: routed {}", read32(FIQ_CONTROL) & FIQ_ENABLE != 0);
    write32(FIQ_CONTROL, 0);
    // QEMU has neither the prescaler nor a counter that can be set, so only the log shows these.
    write_all(&[(LOCAL + 0x08, 1), (LOCAL + 0x1c, 0), (LOCAL + 0x20, 0)]);

    write32(routes, 1 << 1);
    write32(set, 1);
    println!(
        "mailbox as an IRQ: pending {}",
        read32(LOCAL + 0x64) >> 5 & 1 == 1
    );
    write_all(&[(routes, 0), (clear, 1)]);

    on_all_cores(|_| {
        for routes in (0..1000).map(|round| if round % 2 == 0 { 0 } else { EL2_TIMER_AS_FIQ }) {
            (0..4).for_each(|core| write32(TIMER_ROUTES + 4 * core, routes));
        }
    });
    print_ticking("after a race");
}
