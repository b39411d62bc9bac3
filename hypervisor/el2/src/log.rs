//! The log: plain lines on the board's console, and the latest of them as records for the guest.

use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use aarch64_cpu::registers::{ELR_EL2, Readable};
use heapless::Deque;
use ravelin_abi::Text;
use ravelin_abi::status::LogRecord;
use ravelin_arch::console;
use ravelin_uberapp_api::{Refusal, Reset};
use spin::mutex::SpinMutex;

use crate::boot::board;
use crate::context::Context;

static RECORDS: SpinMutex<Deque<LogRecord, 256>> = SpinMutex::new(Deque::new());
/// Keeps the lines of different cores apart.
pub static CONSOLE: SpinMutex<()> = SpinMutex::new(());
/// Stops the other cores at their next tick.
pub static HALTED: AtomicBool = AtomicBool::new(false);

/// Prints a line on the board's console, and nowhere else.
pub fn print(text: fmt::Arguments<'_>) {
    let _line = CONSOLE.lock();
    console::print(board().try_put, text);
}

/// Prints why the hypervisor cannot go on, stops the other cores, and resets the board: another
/// boot may clear the fault.
pub fn fatal(text: fmt::Arguments<'_>) -> ! {
    // No lock: its holder may be the core that failed, or the MMU may be off.
    let is_first = !HALTED.load(Relaxed);
    HALTED.store(true, Relaxed);
    if is_first {
        // A reset follows, sooner or later, and RAM outlives it.
        crate::passive::wipe();
    }
    (board().before_fatal)(text);
    console::print(board().try_put, format_args!("fatal: {text}"));
    ravelin_arch::pause_before_restart();
    (board().reset)(Reset::Reboot)
}

pub fn add(context: &Context, refusal: Option<&Refusal>, text: fmt::Arguments<'_>) {
    let now = ravelin_arch::now();
    let Some(dropped) = context.limiter.lock().admit(now) else {
        return;
    };
    let source = context.uberapp.name();
    let mut record = LogRecord {
        sequence: 0,
        microseconds: now.as_micros() as u64,
        core: ravelin_arch::core() as u32,
        is_refusal: refusal.is_some().into(),
        pc: refusal.map_or(0, |_| ELR_EL2.get()),
        address: refusal.map_or(0, |refusal| refusal.address.0),
        value: refusal.map_or(0, |refusal| refusal.value),
        source: Text::new(source),
        text: Text::new(""),
    };
    let _ = record.text.write_fmt(text);
    if dropped != 0 {
        let _ = write!(record.text, " ({dropped} earlier lines not logged)");
    }
    keep(record);
    let (
        text,
        LogRecord {
            core,
            pc,
            address,
            value,
            ..
        },
    ) = (record.text.as_str(), record);
    match refusal {
        None => print(format_args!("{source}: {text}")),
        Some(_) => print(format_args!(
            "{source}: refused: {text}: core {core}, pc {pc:#x}, address {address:#x}, value {value:#x}"
        )),
    }
}

fn keep(mut record: LogRecord) {
    let mut records = RECORDS.lock();
    record.sequence = records.back().map_or(0, |last| last.sequence + 1);
    if records.is_full() {
        records.pop_front();
    }
    let _ = records.push_back(record);
}

/// The oldest kept record from this sequence number on.
pub fn record(sequence: u64) -> Option<LogRecord> {
    RECORDS
        .lock()
        .iter()
        .find(|record| record.sequence >= sequence)
        .copied()
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    fatal(format_args!("{info}"))
}
