//! What the kernel needs of the processor, the heap and the hypervisor.

use alloc::vec::Vec;
use core::fmt;

use ravelin_abi::call::CallError;
use ravelin_optee_abi::Result;

use crate::descriptor::ENTRIES;

/// The machine that the kernel runs on. Each function acts on the thread that calls it.
///
/// The kernel has no unsafe code, but it builds the tables that [`Self::in_address_space`]
/// installs and checks the addresses that [`Self::write_guest`] is given. A machine relies on it
/// for both.
pub trait Machine: Sized + 'static {
    /// Memory for TAs and their translation tables.
    type Pages: Pages;
    /// The part of a TA's registers that the kernel never sees. Its default is for a new entry.
    type TaState: Default;

    /// This thread's number, which is less than [`ravelin_abi::tee::MAX_THREADS`].
    fn thread_id() -> u32;
    /// Milliseconds since the board started.
    fn now() -> u64;
    /// Lets Linux run something else, such as a stopped thread that holds a lock.
    fn yield_now();
    /// Returns an RPC to Linux, and gives the registers with which Linux resumes this thread.
    fn suspend(request: u32, arguments: [u32; 2]) -> [u64; 8];
    /// Makes a hypercall whose arguments are a buffer and a zero, and returns its first result.
    fn hypercall(function: u32, buffer: &mut [u8]) -> core::result::Result<u64, CallError>;
    /// Logs one line.
    fn log(log: Log, line: fmt::Arguments);

    /// Copies from a range of Linux's RAM that holds none of the TEE's memory. Returns false if
    /// the hypervisor has unmapped part of it.
    fn read_guest(address: u64, into: &mut [u8]) -> bool;
    /// Copies to such a range.
    fn write_guest(address: u64, bytes: &[u8]) -> bool;

    /// Fails with `OUT_OF_MEMORY` unless there is room to keep one more small record. Every call
    /// that leaves more allocated than it found must ask first.
    fn check_headroom() -> Result;
    /// An empty vector with this capacity, for anything whose size Linux or a TA chooses.
    fn try_vec<T>(capacity: usize) -> Result<Vec<T>>;
    /// Allocates zeroed pages.
    fn allocate_pages(count: usize) -> Result<Self::Pages>;
    /// Runs arithmetic on keys, which allocates up to [`crate::crypto::WORKSPACE`] bytes without
    /// asking, and wipes what that leaves on the heap and the stack. `work` must not wait.
    fn with_key_workspace(work: &mut dyn FnMut() -> Result) -> Result;

    /// Fills a new root table with the kernel's own mappings, which leave the second GiB free.
    fn map_kernel(root: &mut [u64; ENTRIES]);
    /// Changes an entry of a table that may be in use, with one store.
    fn set_entry(entry: &mut u64, value: u64);
    /// Makes the entries written so far visible to every core's table walker.
    fn publish_entries();
    /// Makes instructions that were just written visible to every core.
    fn publish_code(code: &[u8]);
    /// Makes every core drop the translations of one address space.
    fn invalidate_tlb(asid: u16);

    /// Runs `work` in a TA's address space and with its thread pointer, then restores the state of
    /// whichever TA called it.
    fn in_address_space<R>(
        space: AddressSpace,
        thread_pointer: &mut u64,
        work: impl FnOnce() -> R,
    ) -> R;
    /// Whether TAs can run in AArch32.
    fn has_aarch32() -> bool;
    /// The state for a new entry in AArch32, where r0 to r14 are the low halves of x0 to x14.
    fn aarch32_state(is_thumb: bool) -> Self::TaState;
    /// Runs the TA of the current address space until its next system call.
    fn run_ta(registers: &mut Registers<Self::TaState>) -> core::result::Result<(), Fault>;
    /// Copies from the current address space, with the TA's own rights. False after a fault.
    fn read_user(address: u64, into: &mut [u8]) -> bool;
    /// Copies to it in the same way.
    fn write_user(address: u64, bytes: &[u8]) -> bool;
}

/// Whole pages that are adjacent in physical memory. Dropping them frees them.
pub trait Pages: Send {
    /// The physical address of the first.
    fn address(&self) -> u64;
    /// Their contents.
    fn words(&self) -> &[u64];
    /// Their contents, to be changed.
    fn words_mut(&mut self) -> &mut [u64];
}

/// Where a line goes. The hypervisor limits the rate of each apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    /// The kernel's lines, which Linux can read.
    Kernel,
    /// TAs' lines, which Linux can read.
    App,
    /// The hypervisor's console only, for lines that may depend on a secret.
    Private,
}

/// Names a TA's translation tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressSpace {
    /// The physical address of the level 1 table.
    pub root: u64,
    /// The tag of its TLB entries. Zero is the kernel's.
    pub asid: u16,
}

/// A TA's registers. The firmware's `entry.S` depends on this layout.
#[repr(C)]
pub struct Registers<State> {
    /// The general-purpose registers.
    pub x: [u64; 31],
    /// The stack pointer.
    pub stack: u64,
    /// The next instruction.
    pub pc: u64,
    /// The machine's own part.
    pub state: State,
}

/// An exception that ends a TA.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// The value of ESR_EL1.
    pub syndrome: u64,
    /// The address that could not be accessed, if that was the cause.
    pub address: u64,
}
