//! Calls to the hypervisor. The kernel is identity-mapped, so its pointers serve as their arguments.

use core::fmt::{self, Write};

use ravelin_abi::call::CallError;
use ravelin_abi::tee::payload;

/// # Safety
/// Addresses among the arguments must be valid for what the call does with them.
#[inline]
unsafe fn call(function: u32, [a, b, c, d]: [u64; 4]) -> [u64; 8] {
    let mut x = [function.into(), a, b, c, d, 0, 0, 0];
    // SAFETY: the caller guarantees the addresses, and the hypervisor changes only x0 to x7.
    unsafe {
        core::arch::asm!(
            "hvc #0",
            inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3],
            inout("x4") x[4], out("x5") x[5], out("x6") x[6], out("x7") x[7], options(nostack),
        );
    }
    x
}

/// Answers the current call, and returns the thread's next.
pub fn finish(results: [u32; 4]) -> [u64; 8] {
    // SAFETY: no argument is an address.
    unsafe { call(payload::RETURN, results.map(u64::from)) }
}

/// Asks something of Linux, and returns its registers.
pub fn suspend(request: u32, [high, low]: [u32; 2]) -> [u64; 8] {
    // SAFETY: no argument is an address.
    unsafe {
        call(
            payload::SUSPEND,
            [request.into(), high.into(), low.into(), 0],
        )
    }
}

/// Lets Linux run something else, such as a stopped thread that holds a lock.
pub fn yield_now() {
    // SAFETY: there are no arguments.
    unsafe { call(payload::YIELD, [0; 4]) };
}

/// Makes a call whose first two arguments are a buffer, and whose third is zero. Returns result 0.
pub fn call_with_buffer(function: u32, buffer: &mut [u8]) -> Result<u64, CallError> {
    // SAFETY: the only address is that of `buffer`, which is writable for the length given.
    let results = unsafe {
        call(
            function,
            [buffer.as_mut_ptr() as u64, buffer.len() as u64, 0, 0],
        )
    };
    match results[0] as i32 {
        0 => Ok(results[1]),
        code => Err(CallError(code)),
    }
}

/// Makes a call whose first two arguments are a line of text.
pub fn send_text(function: u32, arguments: fmt::Arguments) {
    let mut line = heapless::String::<256>::new();
    // A longer line is cut short.
    let _ = line.write_fmt(arguments);
    // SAFETY: the only address is that of `line`, which the hypervisor reads for the length given.
    unsafe { call(function, [line.as_ptr() as u64, line.len() as u64, 0, 0]) };
}

/// Makes a spin lock's waiter yield, because the holder may be a thread that Linux has stopped.
pub struct Yield;

impl spin::RelaxStrategy for Yield {
    fn relax() {
        yield_now();
    }
}
