//! `defmt` frames on the console, each as a mark, hexadecimal digits and a newline, which the tool
//! decodes. `DEFMT_LOG` chooses at build time which levels are compiled in.
//!
//! Unlike the kernel's own log this waits for the console, so it disturbs every partition's timing.

use core::cell::RefCell;

use ravelin_tz_platform::Console;

use crate::board::Board;
use crate::machine::Machine;

/// The linker keeps a logger even if no line uses it, so without `DEFMT_LOG` it must be empty.
const IS_ON: bool = option_env!("DEFMT_LOG").is_some();
/// A partition that owns the console can stall it for good.
const MAX_ATTEMPTS: u32 = 100_000;

struct Output {
    board: Board,
    mark: u8,
}

struct State(RefCell<Option<(Output, defmt::Encoder)>>);

// SAFETY: only the loader or the kernel uses it, on one core and with interrupts masked.
unsafe impl Sync for State {}

static STATE: State = State(RefCell::new(None));

/// Sends frames to the console from here on. The `mark` tells the tool whose they are.
#[inline(always)]
pub fn start(machine: Machine, console: u32, mark: u8) {
    if IS_ON {
        let board = Board::new(machine, console);
        STATE
            .0
            .replace(Some((Output { board, mark }, defmt::Encoder::new())));
    }
}

impl Output {
    fn print(&mut self, byte: u8) {
        (0..MAX_ATTEMPTS).any(|_| self.board.try_print(byte));
    }

    fn print_hexadecimal(&mut self, bytes: &[u8]) {
        for digit in bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]) {
            self.print(b"0123456789abcdef"[usize::from(digit)]);
        }
    }
}

#[inline(always)]
fn with_output(action: impl FnOnce(&mut Output, &mut defmt::Encoder)) {
    if IS_ON && let Some((output, encoder)) = &mut *STATE.0.borrow_mut() {
        action(output, encoder);
    }
}

#[defmt::global_logger]
struct Logger;

// SAFETY: one core runs and nothing interrupts it, so frames never interleave.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        with_output(|output, encoder| {
            output.print(output.mark);
            encoder.start_frame(|bytes| output.print_hexadecimal(bytes));
        });
    }

    unsafe fn write(data: &[u8]) {
        with_output(|output, encoder| encoder.write(data, |bytes| output.print_hexadecimal(bytes)));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        with_output(|output, encoder| {
            encoder.end_frame(|bytes| output.print_hexadecimal(bytes));
            output.print(b'\n');
        });
    }
}
