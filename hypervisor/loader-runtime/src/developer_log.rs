//! `defmt` frames on the console, each as a line of hexadecimal, which the tool decodes.
//!
//! A line starts with a group separator, where the hypervisor's start with a record separator: the
//! two programs number their strings separately.

use core::fmt;

use ravelin_arch::console;

/// Without it no line is compiled in, and this makes the logger's functions empty too.
const IS_ON: bool = option_env!("DEFMT_LOG").is_some();

struct Frame {
    encoder: defmt::Encoder,
    /// A longer frame is cut, and fails to decode.
    bytes: heapless::Vec<u8, 160>,
}

fn with_frame(action: impl FnOnce(&mut Frame)) {
    static mut FRAME: Frame = Frame {
        encoder: defmt::Encoder::new(),
        bytes: heapless::Vec::new(),
    };
    if IS_ON {
        let frame = &raw mut FRAME;
        // SAFETY: one core runs the loader, with interrupts masked, and no `action` logs with defmt.
        action(unsafe { &mut *frame });
    }
}

fn append<const N: usize>(bytes: &mut heapless::Vec<u8, N>) -> impl FnMut(&[u8]) {
    |more| _ = bytes.extend_from_slice(more)
}

#[defmt::global_logger]
struct Logger;

// SAFETY: one core runs the loader, with interrupts masked, so no two frames overlap.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_frame(|frame| frame.encoder.start_frame(append(&mut frame.bytes)));
    }

    unsafe fn write(data: &[u8]) {
        with_frame(|frame| frame.encoder.write(data, append(&mut frame.bytes)));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        with_frame(|Frame { encoder, bytes }| {
            encoder.end_frame(append(bytes));
            let hex = fmt::from_fn(|f| bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")));
            console::print_raw(crate::console(), format_args!("\x1d{hex}"));
            bytes.clear();
        });
    }
}
