//! `defmt` frames on the console, each as a line of hexadecimal after a record separator, which the
//! tool decodes. `DEFMT_LOG` chooses at build time which levels are compiled in.

use core::fmt;

use heapless::Vec;
use ravelin_arch::console;
use spin::mutex::SpinMutex;

use crate::boot::board;
use crate::log::CONSOLE;
use crate::vcpu::MAX_CORES;

/// A longer frame is cut, and fails to decode.
type Bytes = Vec<u8, 160>;

static FRAMES: [SpinMutex<(defmt::Encoder, Bytes)>; MAX_CORES] =
    [const { SpinMutex::new((defmt::Encoder::new(), Vec::new())) }; _];

#[defmt::global_logger]
struct Logger;

fn with_frame(action: impl FnOnce(&mut defmt::Encoder, &mut Bytes)) {
    let (encoder, bytes) = &mut *FRAMES[ravelin_arch::core() % MAX_CORES].lock();
    action(encoder, bytes);
}

fn append(bytes: &mut Bytes) -> impl FnMut(&[u8]) {
    |more| drop(bytes.extend_from_slice(more))
}

// SAFETY: each core builds its own frame, and nothing interrupts EL2.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_frame(|encoder, bytes| encoder.start_frame(append(bytes)));
    }

    unsafe fn write(data: &[u8]) {
        with_frame(|encoder, bytes| encoder.write(data, append(bytes)));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        with_frame(|encoder, bytes| {
            encoder.end_frame(append(bytes));
            let hex = fmt::from_fn(|f| bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")));
            let _line = CONSOLE.lock();
            console::print_raw(board().try_put, format_args!("\x1e{hex}"));
            bytes.clear();
        });
    }
}

defmt::timestamp!("{=u64:us}", ravelin_arch::now().as_micros() as u64);
