//! The log: plain lines on the board's console, and the latest of them as records for the guest.

use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;

use aarch64_cpu::registers::{ELR_EL2, Readable};
use ravelin_abi::Text;
use ravelin_abi::status::LogRecord;
use ravelin_arch::console;
use ravelin_uberapp_api::{Refusal, Reset};
use spin::mutex::SpinMutex;

use crate::boot::board;
use crate::context::Context;
use crate::kept_log::{Author, KeptLog};

static KEPT: SpinMutex<KeptLog> = SpinMutex::new(KeptLog::new());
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
    static IS_WIPED: AtomicBool = AtomicBool::new(false);
    const LONGEST_WIPE: Duration = Duration::from_secs(2);
    // No lock: its holder may be the core that failed, or the MMU may be off.
    let is_first = !HALTED.load(Relaxed);
    HALTED.store(true, Relaxed);
    if is_first {
        // A reset follows, sooner or later, and RAM outlives it.
        crate::passive::wipe();
        IS_WIPED.store(true, Release);
    } else {
        // The board may reset at once. The wait has a limit, because the wipe itself may have failed.
        ravelin_arch::wait_until(LONGEST_WIPE, || IS_WIPED.load(Acquire));
    }
    (board().before_fatal)(text);
    console::print(board().try_put, format_args!("fatal: {text}"));
    ravelin_arch::pause_before_restart();
    (board().reset)(Reset::Reboot)
}

pub fn add(context: &Context, refusal: Option<&Refusal>, text: fmt::Arguments<'_>) {
    let Some(dropped) = context.limiter.lock().admit(ravelin_arch::now()) else {
        return;
    };
    let source = context.uberapp.name();
    let text = format_args!("{text}{dropped}");
    let record = keep(Author::Hypervisor, source, refusal, text);
    let (text, core, pc) = (record.text.as_str(), record.core, record.pc);
    let (address, value) = (record.address, record.value);
    match refusal {
        None => print(format_args!("{source}: {text}")),
        Some(_) => print(format_args!(
            "{source}: refused: {text}: core {core}, pc {pc:#x}, address {address:#x}, value {value:#x}"
        )),
    }
}

/// Keeps a line for the guest, and does not print it.
#[inline(never)]
pub fn keep(
    author: Author,
    source: &str,
    refusal: Option<&Refusal>,
    text: fmt::Arguments<'_>,
) -> LogRecord {
    let mut record = LogRecord {
        sequence: 0,
        microseconds: ravelin_arch::now().as_micros() as u64,
        core: ravelin_arch::core() as u32,
        is_refusal: refusal.is_some().into(),
        pc: refusal.map_or(0, |_| ELR_EL2.get()),
        address: refusal.map_or(0, |refusal| refusal.address.0),
        value: refusal.map_or(0, |refusal| refusal.value),
        source: Text::new(source),
        text: Text::new(""),
    };
    let _ = record.text.write_fmt(text);
    KEPT.lock().add(author, &mut record);
    record
}

/// The oldest kept record from this sequence number on.
pub fn record(sequence: u64) -> Option<LogRecord> {
    KEPT.lock().find(sequence).copied()
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    fatal(format_args!("{info}"))
}
