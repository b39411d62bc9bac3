//! A sandboxed driver: a TEE that owns a PL031 real-time clock and its interrupt, and serves Linux.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering};

use ravelin_hal::Mmio;
use ravelin_tee_payload::abi::tee::payload::INTERRUPT;
use ravelin_tee_payload::{Call, CallError, Reply};

/// Where QEMU's `virt` has it.
// SAFETY: board.toml gives this TEE the device's page, and a PL031 cannot reach memory. Without
// that grant, an access ends the TEE.
const CLOCK: Mmio = unsafe { Mmio::new(0x0901_0000) };
const SECONDS: u32 = 0x00;
const ALARM: u32 = 0x04;
const ENABLE_INTERRUPT: u32 = 0x10;
const PENDING: u32 = 0x18;
const CLEAR_INTERRUPT: u32 = 0x1c;

static ALARMS: AtomicU64 = AtomicU64::new(0);

ravelin_tee_payload::main!(handle);

/// Call 0 only asks, and call 1 sets an alarm some seconds ahead. Both return the time, and how
/// many alarms have gone off.
fn handle(call: &Call) -> Reply {
    match (call.function, call.arguments) {
        // QEMU's GICv2 can hand one interrupt to several cores.
        (INTERRUPT, _) if CLOCK.read(PENDING) == 0 => {}
        (INTERRUPT, _) => {
            CLOCK.write(CLEAR_INTERRUPT, 1);
            ALARMS.fetch_add(1, Ordering::Relaxed);
        }
        (_, [0, ..]) => {}
        (_, [1, seconds, ..]) => {
            CLOCK.write(ENABLE_INTERRUPT, 1);
            CLOCK.write(ALARM, CLOCK.read(SECONDS).wrapping_add(seconds as u32));
        }
        _ => return Err(CallError::NOT_SUPPORTED),
    }
    Ok([
        CLOCK.read(SECONDS).into(),
        ALARMS.load(Ordering::Relaxed),
        0,
    ])
}
