//! `defmt` frames on the console, each as a line of hexadecimal after a record separator, which the
//! tool decodes. `DEFMT_LOG` chooses at build time which levels are compiled in.

use core::fmt;

use heapless::Vec;
use spin::Once;
use spin::mutex::SpinMutex;

use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::vcpu::MAX_CORES;

/// Without it no line is compiled in, and this makes the logger's functions empty too.
const IS_ON: bool = option_env!("DEFMT_LOG").is_some();

/// A longer frame is cut, and fails to decode.
type Bytes = Vec<u8, 160>;

static FRAMES: [SpinMutex<(defmt::Encoder, Bytes)>; MAX_CORES] =
    [const { SpinMutex::new((defmt::Encoder::new(), Vec::new())) }; _];
static CONSOLE: Once<&dyn Console> = Once::new();

trait Console: Sync {
    fn print_line(&self, text: fmt::Arguments<'_>);
}

impl<P: Platform> Console for Hypervisor<P> {
    fn print_line(&self, text: fmt::Arguments<'_>) {
        self.log.print_raw(&self.platform, text);
    }
}

/// Sends later frames to this hypervisor's console. The locks need the MMU to be on.
pub fn start<P: Platform>(hypervisor: &'static Hypervisor<P>) {
    if IS_ON {
        CONSOLE.call_once(|| hypervisor);
    }
}

fn with_frame(action: impl FnOnce(&mut defmt::Encoder, &mut Bytes)) {
    if IS_ON && CONSOLE.is_completed() {
        let (encoder, bytes) = &mut *FRAMES[ravelin_arch::core() % MAX_CORES].lock();
        action(encoder, bytes);
    }
}

fn append(bytes: &mut Bytes) -> impl FnMut(&[u8]) {
    |more| _ = bytes.extend_from_slice(more)
}

fn send(encoder: &mut defmt::Encoder, bytes: &mut Bytes) {
    encoder.end_frame(append(bytes));
    let hex = fmt::from_fn(|f| bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")));
    CONSOLE.wait().print_line(format_args!("\x1e{hex}"));
    bytes.clear();
}

#[defmt::global_logger]
struct Logger;

// SAFETY: each core builds its own frame, and EL2 runs with interrupts masked, so none nests.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_frame(|encoder, bytes| encoder.start_frame(append(bytes)));
    }

    unsafe fn write(data: &[u8]) {
        with_frame(|encoder, bytes| encoder.write(data, append(bytes)));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        with_frame(send);
    }
}

defmt::timestamp!("{=u64:us}", ravelin_arch::now().as_micros() as u64);
