//! Lines of text on a serial port that may be slow, stalled or shared with a guest.

use core::fmt::{self, Write};
use core::time::Duration;

use ravelin_hal::Mmio;
use ravelin_hal::uart::{Pl011, Transmit};

/// A line takes under 30 ms at 115200 baud. A slower port loses its end, and holds no core.
const LINE_TIME: Duration = Duration::from_millis(40);

/// Sends one byte, or says that there is no room yet.
pub type TryPut = fn(u8) -> bool;

/// Prints `ravelin: `, the text and a line ending.
pub fn print(try_put: TryPut, text: fmt::Arguments<'_>) {
    print_raw(try_put, format_args!("ravelin: {text}"));
}

/// Prints the text and a line ending.
pub fn print_raw(try_put: TryPut, text: fmt::Arguments<'_>) {
    let deadline = crate::now() + LINE_TIME;
    let _ = write!(Line { try_put, deadline }, "{text}\r\n");
}

struct Line {
    try_put: TryPut,
    deadline: Duration,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            while !(self.try_put)(byte) {
                if crate::now() > self.deadline {
                    return Err(fmt::Error);
                }
            }
        }
        Ok(())
    }
}

/// A [`TryPut`] for the PL011 at `base`. With zero, the byte is dropped.
///
/// # Safety
/// `base` is zero, or the address of a PL011's registers, which are mapped as device memory.
pub unsafe fn try_put_pl011(base: u64, byte: u8) -> bool {
    // SAFETY: the caller vouches for the page, and a PL011 cannot reach memory.
    base == 0 || Pl011(unsafe { Mmio::new(base) }).try_put(byte)
}
