#![doc = include_str!("../README.md")]
#![no_std]

use core::fmt::{self, Write};

pub use ravelin_abi as abi;
use ravelin_abi::Text;
pub use ravelin_abi::call::CallError;
use ravelin_abi::tee::payload;
pub use ravelin_abi::tee::payload::Holding;
use zerocopy::IntoBytes;

/// A call's three results, or why it failed.
pub type Reply = Result<[u64; 3], CallError>;

/// One call from the guest, or one of the TEE's own interrupts.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Call {
    /// The caller's function, or [`payload::INTERRUPT`].
    pub function: u32,
    /// The caller's arguments, unchecked.
    pub arguments: [u64; 7],
}

/// Makes this binary a TEE whose calls go to a `fn(&Call) -> Reply`.
#[macro_export]
macro_rules! main {
    ($handler:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn ravelin_payload_main(
            a: u64,
            b: u64,
            c: u64,
            d: u64,
            e: u64,
            f: u64,
            g: u64,
            h: u64,
        ) -> ! {
            $crate::serve([a, b, c, d, e, f, g, h], $handler)
        }

        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
            $crate::fail(format_args!("{info}"))
        }
    };
}

#[doc(hidden)]
#[inline]
pub fn serve(mut registers: [u64; 8], handler: impl Fn(&Call) -> Reply) -> ! {
    loop {
        let [function, arguments @ ..] = registers;
        let results = match handler(&Call {
            function: function as u32,
            arguments,
        }) {
            Ok([first, second, third]) => [0, first, second, third],
            Err(CallError(code)) => [i64::from(code).cast_unsigned(), 0, 0, 0],
        };
        registers = hypercall(payload::RETURN, results);
    }
}

/// Makes one of the [`payload`] calls, and returns registers 0 to 7.
#[inline]
fn hypercall(function: u32, arguments: [u64; 4]) -> [u64; 8] {
    #[cfg(not(all(target_arch = "aarch64", target_os = "none")))]
    panic!("call {function:#x} with {arguments:?} works only in a TEE");
    #[cfg(all(target_arch = "aarch64", target_os = "none"))]
    // SAFETY: it changes these registers, and only a buffer that the caller names.
    unsafe {
        let mut x = [0; 8];
        core::arch::asm!(
            "hvc #0",
            inout("x0") u64::from(function) => x[0],
            inout("x1") arguments[0] => x[1],
            inout("x2") arguments[1] => x[2],
            inout("x3") arguments[2] => x[3],
            inout("x4") arguments[3] => x[4],
            out("x5") x[5], out("x6") x[6], out("x7") x[7],
            options(nostack),
        );
        x
    }
}

/// Asks an uberapp, with a buffer that it may read and write, and one more argument.
pub fn ask(function: u32, buffer: &mut [u8], argument: u64) -> Reply {
    let address = buffer.as_mut_ptr().expose_provenance() as u64;
    match hypercall(function, [address, buffer.len() as u64, argument, 0]) {
        [0, first, second, third, ..] => Ok([first, second, third]),
        [code, ..] => Err(CallError(code as i32)),
    }
}

/// Lets the caller's core do something else for a moment.
pub fn pause() {
    hypercall(payload::YIELD, [0; 4]);
}

fn send_text(function: u32, text: fmt::Arguments<'_>) {
    let mut line = Text::<256>::new("");
    let _ = line.write_fmt(text);
    let length = line.as_str().len();
    let _ = ask(function, &mut line.as_mut_bytes()[..length], 0);
}

/// Adds a line to the hypervisor's log, which the guest can read. Lines past the rate limit are
/// dropped.
pub fn log(text: fmt::Arguments<'_>) {
    send_text(payload::LOG, text);
}

/// Prints a line on the hypervisor's console, and keeps it out of the guest's log.
pub fn log_private(text: fmt::Arguments<'_>) {
    send_text(payload::LOG_PRIVATE, text);
}

/// Prints why on the hypervisor's console, and ends the TEE.
pub fn fail(reason: fmt::Arguments<'_>) -> ! {
    loop {
        send_text(payload::PANIC, reason);
    }
}

/// What a key is bound to, besides the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Binding {
    /// The TEE's name, so that it outlives signed updates.
    Name,
    /// Its name and its exact binary.
    Measurement,
}

/// A key that no other TEE, and no other device, is given.
pub fn key(binding: Binding) -> Result<[u8; 32], CallError> {
    let mut key = [0; 32];
    ask(payload::KEY, &mut key, binding as u64).map(|_| key)
}

/// Random bytes that the guest cannot influence.
pub fn random() -> Result<[u8; 32], CallError> {
    let mut bytes = [0; 32];
    ask(payload::RANDOM, &mut bytes, 0).map(|_| bytes)
}

/// How the TEE holds all of a range of the guest's memory. Given pages stay so until this call returns.
pub fn holding(address: u64, length: usize) -> Holding {
    Holding(hypercall(payload::HOLDING, [address, length as u64, 0, 0])[1])
}

/// Copies from pages that the guest has lent or given.
pub fn read(address: u64, into: &mut [u8]) -> Result<(), CallError> {
    if holding(address, into.len()) == Holding::NONE {
        return Err(CallError::BAD_BUFFER);
    }
    for (offset, byte) in (0..).zip(into) {
        // SAFETY: it is the guest's memory, and so none of ours. If it is taken back, the TEE ends.
        *byte = unsafe { ((address + offset) as *const u8).read_volatile() };
    }
    Ok(())
}

/// Copies to pages that the guest has lent for writing, or given.
pub fn write(address: u64, from: &[u8]) -> Result<(), CallError> {
    if !matches!(holding(address, from.len()), Holding::LENT | Holding::GIVEN) {
        return Err(CallError::BAD_BUFFER);
    }
    for (offset, &byte) in (0..).zip(from) {
        // SAFETY: the range is the guest's memory, which holds no Rust object of this TEE. If the
        // guest takes it back, the store faults and the TEE ends.
        unsafe { ((address + offset) as *mut u8).write_volatile(byte) };
    }
    Ok(())
}

#[cfg(all(target_arch = "aarch64", target_os = "none"))]
mod entry {
    core::arch::global_asm!(
        include_str!("entry.S"),
        exception = sym exception,
        STACK_SIZE = const ravelin_abi::tee::payload::STACK_SIZE,
    );

    extern "C" fn exception(syndrome: u64, pc: u64) -> ! {
        crate::fail(format_args!(
            "exception with syndrome {syndrome:#x} at {pc:#x}"
        ))
    }
}
