//! A TEE with a counter that its caller can raise, and never lower.
#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU64, Ordering};

use ravelin_tee_payload::{Call, CallError, Reply};

static COUNT: AtomicU64 = AtomicU64::new(0);

ravelin_tee_payload::main!(handle);

fn handle(call: &Call) -> Reply {
    match call.arguments[0] {
        0 => Ok([COUNT.load(Ordering::Relaxed), 0, 0]),
        1 => Ok([COUNT.fetch_add(1, Ordering::Relaxed) + 1, 0, 0]),
        _ => Err(CallError::NOT_SUPPORTED),
    }
}
