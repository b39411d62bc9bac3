//! Starts the clock and the console, verifies the image in flash, and enters its kernel.
#![no_std]
#![no_main]

use core::fmt::{self, Write};

use ravelin_kage_abi::status;
use ravelin_kage_trusted::machine::halt;
use ravelin_signed_image::{Image, Kind, Policy, PublicKey};
use ravelin_stm32l475::{KERNEL, LOADER_KEY, MANIFEST, NAME, PROGRAM, console, flash, rcc};

core::arch::global_asm!(
    ".section .vectors.loader, \"a\"",
    ".global __loader_vectors",
    "__loader_vectors:",
    ".word __kage_stack_top, __kage_reset, {fault}, {fault}",
    include_str!("../start.S"),
    start = sym start,
    fault = sym fault,
);

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        console::send(text.as_bytes());
        Ok(())
    }
}

extern "C" fn start() -> ! {
    flash::set_wait_states();
    rcc::start_pll();
    console::start();
    if flash::boots_second_bank(flash::CONTROLLER) {
        refuse("the option byte BFB2 lets an unsigned image boot; clear it");
    }
    let size = (PROGRAM.end - MANIFEST.start) as usize;
    // SAFETY: the key and the slice lie in flash, which is always mapped and which nothing writes
    // while the loader runs. Any 32 bytes are a `PublicKey`.
    let (key, stored) = unsafe {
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
    let image = Image::verify(stored, &policy).unwrap_or_else(|error| refuse(error));
    match image.find(Kind::APPLICATION) {
        Some((part, code))
            if code.as_ptr() as u32 == KERNEL.start
                && !part.is_encrypted()
                && code.len() > KERNEL.size() as usize =>
        {
            defmt::info!(
                "loader: signature verified, entering {=usize} bytes",
                code.len()
            );
            // SAFETY: the verified kernel starts with a vector table, whose second word is its
            // reset handler.
            unsafe { (KERNEL.start as *const extern "C" fn() -> !).add(1).read()() }
        }
        _ => refuse("it has no program for this address"),
    }
}

fn refuse(reason: impl fmt::Display) -> ! {
    let _ = writeln!(Console, "ravelin: image refused: {reason}");
    console::flush();
    halt(status::IMAGE_REFUSED.into())
}

/// Flash whose programming was cut short raises an NMI when it is read.
extern "C" fn fault() -> ! {
    refuse("reading it caused a fault")
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    refuse("the loader panicked")
}
