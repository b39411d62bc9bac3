//! Checks the microkernel from inside, with the partitions of puppets.toml as its peers.
//!
//! It prints a line for each check that passes, and resets the board with status 1 at the first
//! that fails.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod faults;
mod inputs;
mod interrupts;
mod memory;
mod messages;
mod puppet;

use core::fmt::{self, Write};

use ravelin_tz_sdk::{Capability, MAX_MESSAGE};

/// A check, with its name.
type Check = (&'static str, fn());

#[macro_export]
#[doc(hidden)]
macro_rules! checks {
    ($($check:ident,)*) => {
        pub const CHECKS: &[$crate::Check] = &[$((stringify!($check), $check),)*];
    };
}

fn main() {
    let areas = [
        messages::CHECKS,
        memory::CHECKS,
        interrupts::CHECKS,
        inputs::CHECKS,
        faults::CHECKS,
    ];
    for (name, check) in areas.into_iter().flatten() {
        check();
        print(format_args!("ok {name}"));
    }
    print(format_args!("all passed"));
    named("reset").reset(0).unwrap();
}

#[cfg(target_os = "none")]
#[unsafe(no_mangle)]
extern "C" fn _start() {
    main();
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    print(format_args!("FAILED {info}"));
    named("reset").reset(1).ok();
    ravelin_tz_sdk::exit(1)
}

#[track_caller]
fn named(name: &str) -> Capability {
    Capability::look_up(name).unwrap()
}

/// Only the Zynq's configuration has devices.
fn is_zynq() -> bool {
    Capability::look_up("spi0").is_ok()
}

fn ticks_in(microseconds: u32) -> u32 {
    let frequency = named("self").time().unwrap().frequency;
    (u64::from(frequency) * u64::from(microseconds) / 1_000_000) as u32
}

/// Lets the others run, without lending them anything.
fn sleep(cycles: u32) {
    (0..cycles).for_each(|_| named("self").sleep().unwrap());
}

fn print(text: fmt::Arguments<'_>) {
    struct Line([u8; MAX_MESSAGE], usize);
    impl Write for Line {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for (place, byte) in self.0[self.1..].iter_mut().zip(text.bytes()) {
                *place = byte;
                self.1 += 1;
            }
            Ok(())
        }
    }
    let mut line = Line([0; MAX_MESSAGE], 0);
    line.write_fmt(text).ok();
    let console = named("console");
    console
        .send_receive_donate(named("inbox"), &line.0[..line.1], &mut [])
        .ok();
}
