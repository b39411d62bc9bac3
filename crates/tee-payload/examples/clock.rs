//! A sandboxed driver: a TEE that owns a PL031 real-time clock and its interrupt, and serves Linux.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering};

use ravelin_tee_payload::abi::tee::payload::INTERRUPT;
use ravelin_tee_payload::{Call, CallError, Reply};

/// Where QEMU's `virt` has it.
const CLOCK: usize = 0x0901_0000;
const SECONDS: usize = 0x00;
const ALARM: usize = 0x04;
const ENABLE_INTERRUPT: usize = 0x10;
const PENDING: usize = 0x18;
const CLEAR_INTERRUPT: usize = 0x1c;

static ALARMS: AtomicU64 = AtomicU64::new(0);

ravelin_tee_payload::main!(handle);

fn read(register: usize) -> u32 {
    // SAFETY: board.toml gives this TEE the device. Without it the access ends the TEE.
    unsafe { ((CLOCK + register) as *const u32).read_volatile() }
}

fn write(register: usize, value: u32) {
    // SAFETY: as in `read`.
    unsafe { ((CLOCK + register) as *mut u32).write_volatile(value) }
}

/// Call 0 only asks, and call 1 sets an alarm some seconds ahead. Both return the time, and how
/// many alarms have gone off.
fn handle(call: &Call) -> Reply {
    match (call.function, call.arguments) {
        // QEMU's GICv2 can hand one interrupt to several cores.
        (INTERRUPT, _) if read(PENDING) == 0 => {}
        (INTERRUPT, _) => {
            write(CLEAR_INTERRUPT, 1);
            ALARMS.fetch_add(1, Ordering::Relaxed);
        }
        (_, [0, ..]) => {}
        (_, [1, seconds, ..]) => {
            write(ENABLE_INTERRUPT, 1);
            write(ALARM, read(SECONDS).wrapping_add(seconds as u32));
        }
        _ => return Err(CallError::NOT_SUPPORTED),
    }
    Ok([read(SECONDS).into(), ALARMS.load(Ordering::Relaxed), 0])
}
