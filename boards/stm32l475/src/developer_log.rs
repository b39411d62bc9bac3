//! `defmt` frames on the console, each as a mark and a line of hexadecimal, which `run` decodes.
//! `DEFMT_LOG` chooses at build time which levels are compiled in.

use core::cell::UnsafeCell;

use crate::{KERNEL, LOG_MARKS, console};

/// `defmt` keeps its logger in the image even if nothing is logged, so the logger is then empty.
const IS_ON: bool = option_env!("DEFMT_LOG").is_some();

struct EncoderCell(UnsafeCell<defmt::Encoder>);

// SAFETY: there is one core, and the loader and the kernel log only where no other code that logs
// can preempt them.
unsafe impl Sync for EncoderCell {}

static ENCODER: EncoderCell = EncoderCell(UnsafeCell::new(defmt::Encoder::new()));

fn with_encoder(action: impl FnOnce(&mut defmt::Encoder)) {
    if IS_ON {
        // SAFETY: calls do not preempt each other (see `Sync` above), and no action logs.
        action(unsafe { &mut *ENCODER.0.get() });
    }
}

fn send_hexadecimal(bytes: &[u8]) {
    let digit = |value: u8| b"0123456789abcdef"[usize::from(value % 16)];
    bytes
        .iter()
        .for_each(|byte| console::send(&[digit(byte / 16), digit(*byte)]));
}

#[defmt::global_logger]
struct Logger;

// SAFETY: frames never nest, for the reason that `EncoderCell` is `Sync`.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_encoder(|encoder| {
            // The two programs have a table of strings each, and are told apart by where they run.
            let is_kernel = KERNEL.holds(send_hexadecimal as *const () as u32, 1);
            console::send(&[LOG_MARKS[usize::from(is_kernel)]]);
            encoder.start_frame(send_hexadecimal);
        });
    }

    unsafe fn write(bytes: &[u8]) {
        with_encoder(|encoder| encoder.write(bytes, send_hexadecimal));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        with_encoder(|encoder| {
            encoder.end_frame(send_hexadecimal);
            console::send(b"\n");
        });
    }
}
