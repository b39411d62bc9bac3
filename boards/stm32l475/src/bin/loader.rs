//! Starts the clock and the console, verifies the image in flash, and enters its kernel.
#![no_std]
#![no_main]

use core::fmt::{self, Write};

use ravelin_kage_trusted::machine::halt;
use ravelin_signed_image::{Image, Kind, Policy, PublicKey};
use ravelin_stm32l475::{KERNEL, LOADER_KEY, MANIFEST, NAME, PROGRAM, console, rcc};

core::arch::global_asm!(
    ".section .vectors.loader, \"a\"",
    ".global __loader_vectors",
    "__loader_vectors:",
    ".word __kage_stack_top, __kage_reset, {stop}, {stop}",
    include_str!("../start.S"),
    start = sym start,
    stop = sym stop,
);

/// The status with which a refused image ends an emulator's run.
const REFUSED_STATUS: u32 = 125;

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        console::print(text);
        Ok(())
    }
}

extern "C" fn start() -> ! {
    rcc::start_pll();
    console::start();
    let size = (PROGRAM.end - MANIFEST.start) as usize;
    // SAFETY: both are in flash, which nothing writes while the loader runs.
    let (key, flash) = unsafe {
        let key = (LOADER_KEY as *const PublicKey).read_volatile();
        (
            key,
            core::slice::from_raw_parts(MANIFEST.start as *const u8, size),
        )
    };
    let policy = Policy {
        board: NAME,
        keys: &[key],
        lowest_version: 0,
    };
    let image = Image::verify(flash, &policy).unwrap_or_else(|error| refuse(error));
    match image.find(Kind::APPLICATION) {
        Some((part, code))
            if code.as_ptr() as u32 == KERNEL.start
                && !part.is_encrypted()
                && code.len() > KERNEL.size() as usize =>
        {
            // SAFETY: the verified kernel starts with a vector table, whose second word is its
            // reset handler.
            unsafe { (KERNEL.start as *const extern "C" fn() -> !).add(1).read()() }
        }
        _ => refuse("it has no program for this address"),
    }
}

fn refuse(reason: impl fmt::Display) -> ! {
    let _ = writeln!(Console, "ravelin: image refused: {reason}");
    stop()
}

extern "C" fn stop() -> ! {
    console::flush();
    halt(REFUSED_STATUS)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    refuse("the loader panicked")
}
