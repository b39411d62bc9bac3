//! The operations of the probe TEE, which does whatever a scenario needs a TEE to try.
//!
//! The operation is a call's first argument.
#![no_std]

/// Does nothing.
pub const NULL: u64 = 0;
/// Adds one to a counter in its private memory, and returns it with its address.
pub const COUNT: u64 = 1;
/// Loads the word at an address, unchecked.
pub const PEEK: u64 = 2;
/// Stores a word at an address, unchecked.
pub const POKE: u64 = 3;
/// Returns its `Holding` of the page at an address.
pub const HOLDING: u64 = 4;
/// Loops for ever with its interrupts masked, and the virtual timer off.
pub const HANG: u64 = 5;
/// Panics.
pub const PANIC: u64 = 6;
/// Returns the start of its key, bound to its name if the argument is 0.
pub const KEY: u64 = 7;
/// Returns a random word.
pub const RANDOM: u64 = 8;
/// Waits until this many calls are inside it at once.
pub const MEET: u64 = 9;
/// Returns the registers that `swap_registers` finds, and leaves the argument in them.
pub const SWAP_REGISTERS: u64 = 10;
/// Sums the numbers up to its argument, slowly, in floating point.
pub const SUM: u64 = 11;
/// Loops for ever, making an exit each time round.
pub const PESTER: u64 = 12;
/// Chooses the operation, and its address, that follows a `pause` in each interrupt's handler.
pub const ON_INTERRUPT: u64 = 13;
/// Fills its first registers with the argument and pauses, as many times as the next argument says.
/// Returns what it then finds in registers 1 and 4.
pub const HOLD: u64 = 14;
/// Likewise, but each pause is an RPC.
pub const ASK: u64 = 15;
/// Logs as many lines as the argument says, with the function that the next argument names.
pub const LOG: u64 = 16;

/// Sets floating-point and system registers from `value`. Returns their old contents, folded.
// Inline, so that a build for the host does not assemble it.
#[inline]
pub fn swap_registers(value: u64) -> u64 {
    let old: u64;
    // SAFETY: neither the guests nor the probe use any of these registers otherwise.
    unsafe {
        core::arch::asm!(
            ".arch_extension fp",
            "mov {temporary}, #3 << 20",
            "msr cpacr_el1, {temporary}",
            "isb",
            "mov {old}, #0",
            ".irp n, 0, 7, 8, 16, 31",
            "fmov {temporary}, d\\n",
            "add {old}, {old}, {temporary}",
            "fmov d\\n, {value}",
            ".endr",
            ".irp name, tpidr_el0, tpidrro_el0, sp_el0, far_el1, elr_el1, ttbr1_el1",
            "mrs {temporary}, \\name",
            "add {old}, {old}, {temporary}",
            "msr \\name, {value}",
            ".endr",
            value = in(reg) value,
            old = out(reg) old,
            temporary = out(reg) _,
        );
    }
    old
}

/// How many registers [`swap_registers`] adds up.
pub const SWAPPED: u64 = 11;
