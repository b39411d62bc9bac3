//! `defmt` frames, each as a line of hexadecimal, which the tool decodes. They may depend on a
//! secret, so they go to the hypervisor's console only. `DEFMT_LOG` chooses at build time which
//! levels are compiled in.

use core::fmt;

use ravelin_abi::tee::{MAX_THREADS, payload};
use ravelin_abi::trusted_os::LOG_FRAME_PREFIX;
use spin::mutex::SpinMutex;

use crate::arch::{cpu, hypervisor};

/// Without it no line is compiled in, and this leaves the buffers out of the image too.
const IS_ON: bool = option_env!("DEFMT_LOG").is_some();

/// As much as fits one line. A longer frame is cut, and fails to decode.
type Bytes = heapless::Vec<u8, 120>;

static FRAMES: [SpinMutex<(defmt::Encoder, Bytes)>; MAX_THREADS] =
    [const { SpinMutex::new((defmt::Encoder::new(), Bytes::new())) }; _];

fn with_frame(action: impl FnOnce(&mut defmt::Encoder, &mut Bytes)) {
    if IS_ON {
        let (encoder, bytes) = &mut *FRAMES[cpu::thread_id() as usize].lock();
        action(encoder, bytes);
    }
}

fn append(bytes: &mut Bytes) -> impl FnMut(&[u8]) {
    |more| _ = bytes.extend_from_slice(more)
}

#[defmt::global_logger]
struct Logger;

// SAFETY: each thread builds its frames in a buffer of its own, and the kernel has no interrupt
// handler that could start a second frame inside the first.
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
            hypervisor::send_text(
                payload::LOG_PRIVATE,
                format_args!("{LOG_FRAME_PREFIX}{hex}"),
            );
            bytes.clear();
        });
    }
}
