//! The real machine: EL1 of a passive VM.

use alloc::vec::Vec;
use core::fmt;
use core::mem::MaybeUninit;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::payload;
use ravelin_optee_abi::{Error, Result};
use ravelin_tee::descriptor::ENTRIES;
use ravelin_tee::machine::{AddressSpace, Fault, Log, Machine, Registers};
use zeroize::Zeroize;

use crate::arch::{cpu, hypervisor, mmu};
use crate::heap;

/// More stack than any arithmetic on keys takes, and less than the longest chain of TAs leaves.
const KEY_STACK: usize = 64 << 10;
/// Room for the frames around that arithmetic.
const STACK_MARGIN: usize = 4 << 10;

pub struct PassiveVm;

impl Machine for PassiveVm {
    type Pages = heap::Pages;
    type TaState = cpu::UserState;

    fn thread_id() -> u32 {
        cpu::thread_id()
    }

    fn now() -> u64 {
        cpu::now()
    }

    fn yield_now() {
        hypervisor::yield_now();
    }

    fn suspend(request: u32, arguments: [u32; 2]) -> [u64; 8] {
        hypervisor::suspend(request, arguments)
    }

    fn hypercall(function: u32, buffer: &mut [u8]) -> core::result::Result<u64, CallError> {
        hypervisor::call_with_buffer(function, buffer)
    }

    fn log(log: Log, line: fmt::Arguments) {
        let function = match log {
            Log::Kernel => payload::LOG,
            Log::App => payload::LOG_APP,
            Log::Private => payload::LOG_PRIVATE,
        };
        hypervisor::send_text(function, line);
    }

    fn read_guest(address: u64, into: &mut [u8]) -> bool {
        // SAFETY: the only caller is the kernel's `guest::Ram`, which has checked that the range is
        // in Linux's RAM and outside the TEE's memory. `main` has checked that RAM fits the window.
        unsafe { cpu::copy_guest(into.as_mut_ptr(), mmu::guest_pointer(address), into.len()) }
    }

    fn write_guest(address: u64, bytes: &[u8]) -> bool {
        // SAFETY: as in `read_guest`.
        unsafe { cpu::copy_guest(mmu::guest_pointer(address), bytes.as_ptr(), bytes.len()) }
    }

    fn check_headroom() -> Result {
        heap::check_headroom()
    }

    fn try_vec<T>(capacity: usize) -> Result<Vec<T>> {
        heap::try_vec(capacity)
    }

    fn allocate_pages(count: usize) -> Result<heap::Pages> {
        heap::Pages::new(count)
    }

    // Both steps are out of line, so that a chain of TAs' calls does not hold their frames.
    fn with_key_workspace(work: &mut dyn FnMut() -> Result) -> Result {
        #[inline(never)]
        fn run(work: &mut dyn FnMut() -> Result) -> Result {
            let _workspace = heap::Workspace::take()?;
            core::hint::black_box(work)()
        }
        #[inline(never)]
        fn wipe_stack() {
            [const { MaybeUninit::<u64>::uninit() }; KEY_STACK / 8].zeroize();
        }
        // The threads' stacks adjoin, with no guard page between them.
        if cpu::stack_left() < KEY_STACK + STACK_MARGIN {
            return Err(Error::OUT_OF_MEMORY);
        }
        let result = run(work);
        wipe_stack();
        result
    }

    fn map_kernel(root: &mut [u64; ENTRIES]) {
        mmu::map_kernel(root);
    }

    fn set_entry(entry: &mut u64, value: u64) {
        mmu::set_entry(entry, value);
    }

    fn publish_entries() {
        mmu::publish_entries();
    }

    fn publish_code(code: &[u8]) {
        mmu::publish_code(code);
    }

    fn invalidate_tlb(asid: u16) {
        mmu::invalidate_tlb(asid);
    }

    fn in_address_space<R>(
        space: AddressSpace,
        thread_pointer: &mut u64,
        work: impl FnOnce() -> R,
    ) -> R {
        cpu::in_address_space(space, thread_pointer, work)
    }

    fn has_aarch32() -> bool {
        cpu::has_aarch32()
    }

    fn aarch32_state(is_thumb: bool) -> cpu::UserState {
        cpu::UserState::aarch32(is_thumb)
    }

    fn run_ta(registers: &mut Registers<cpu::UserState>) -> core::result::Result<(), Fault> {
        cpu::run_ta(registers)
    }

    fn read_user(address: u64, into: &mut [u8]) -> bool {
        cpu::read_user(address, into)
    }

    fn write_user(address: u64, bytes: &[u8]) -> bool {
        cpu::write_user(address, bytes)
    }
}
