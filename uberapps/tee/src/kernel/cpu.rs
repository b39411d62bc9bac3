//! The processor: running a TA, and what must change between one TA and the next.

use core::arch::{asm, global_asm};
use core::mem::MaybeUninit;

use aarch64_cpu::asm::barrier::{self, ISH, SY};
use aarch64_cpu::registers::{
    CNTFRQ_EL0, CNTVCT_EL0, CPACR_EL1, ELR_EL1, ESR_EL1, FAR_EL1, Readable, TPIDR_EL0, TTBR0_EL1,
    Writeable,
};
use ravelin_abi::tee::payload::BASE;
use ravelin_abi::trusted_os::STACK_SIZE;

use crate::guest;
use crate::space::entry;

/// Attribute 0 is write-back memory.
const MAIR: u64 = 0xff;
/// 39-bit addresses in 4 KiB pages, walked through the caches; no TTBR1; 40-bit physical addresses;
/// 16-bit ASIDs.
const TCR: u64 = 25 | 1 << 8 | 1 << 10 | 3 << 12 | 1 << 23 | 2 << 30 | 2 << 32 | 1 << 36;
/// The reserved ones; the MMU, the caches and stack checks; DC ZVA, CTR_EL0 and WFE for TAs.
const SCTLR: u64 = 0x30d0_0800 | 1 | 1 << 2 | 1 << 12 | 3 << 3 | 3 << 14 | 1 << 18;
/// TAs may read both counters.
const CNTKCTL: u64 = 3;
/// EL0, with interrupts masked: the hypervisor takes them.
const USER_STATE: u64 = 0x3c0;
const FLOATS_ON: u64 = 3 << 20;
const CLASS_FLOAT: u64 = 0x07;
const CLASS_SYSTEM_CALL: u64 = 0x15;

global_asm!(
    include_str!("entry.S"),
    MAIR = const MAIR, TCR = const TCR, SCTLR = const SCTLR, CNTKCTL = const CNTKCTL,
    BASE = const BASE, STACK_SIZE = const STACK_SIZE,
    GUEST_WINDOW = const guest::WINDOW, GUEST_GIBIBYTES = const guest::WINDOW_SIZE >> 30,
    TABLE = const entry::TABLE, KERNEL_BLOCK = const entry::KERNEL_BLOCK, KERNEL_PAGE = const entry::KERNEL_PAGE,
    main = sym crate::main, fatal = sym fatal,
);

unsafe extern "C" {
    fn enter_user(registers: &mut Registers);
    fn save_floats(into: *mut Floats);
    fn load_floats(from: *const Floats);
    /// These return false after a fault.
    pub fn copy_guest(to: *mut u8, from: *const u8, length: usize) -> bool;
    pub fn copy_from_user(to: *mut u8, from: u64, length: usize) -> bool;
    pub fn copy_to_user(to: u64, from: *const u8, length: usize) -> bool;
}

extern "C" fn fatal() -> ! {
    let (syndrome, pc, address) = (ESR_EL1.get(), ELR_EL1.get(), FAR_EL1.get());
    panic!("exception {syndrome:#x} at {pc:#x}, address {address:#x}")
}

/// A TA's registers, as entry.S lays them out.
#[repr(C)]
pub struct Registers {
    pub x: [u64; 31],
    stack: u64,
    pub pc: u64,
    state: u64,
}

/// An exception that ends a TA.
pub struct Fault {
    pub syndrome: u64,
    pub address: u64,
}

impl Registers {
    pub fn new(pc: u64, stack: u64, arguments: [u64; 4]) -> Self {
        let mut x = [0; 31];
        x[..4].copy_from_slice(&arguments);
        Self {
            x,
            stack,
            pc,
            state: USER_STATE,
        }
    }

    /// Runs the TA until its next system call.
    pub fn run(&mut self) -> Result<(), Fault> {
        loop {
            // SAFETY: `state` is always an EL0 state, and EL0 reaches none of the kernel's memory.
            unsafe { enter_user(self) };
            let syndrome = ESR_EL1.get();
            match syndrome >> 26 {
                CLASS_SYSTEM_CALL => return Ok(()),
                // Most calls use no floats. The first use finds them zeroed, not another TA's.
                CLASS_FLOAT => restore_floats(&Floats([0; _])),
                _ => {
                    return Err(Fault {
                        syndrome,
                        address: FAR_EL1.get(),
                    });
                }
            }
        }
    }
}

/// FPCR and FPSR, then the 32 registers.
#[repr(C)]
struct Floats([u128; 33]);

fn restore_floats(floats: *const Floats) {
    CPACR_EL1.set(FLOATS_ON);
    barrier::isb(SY);
    // SAFETY: both callers pass initialised registers, and the kernel itself uses no floats.
    unsafe { load_floats(floats) };
}

/// Runs `work` in a TA's address space and with its thread pointer, then puts back the state of
/// whichever TA called it.
pub fn in_context<R>(translation: u64, thread_pointer: &mut u64, work: impl FnOnce() -> R) -> R {
    let outer = (TTBR0_EL1.get(), TPIDR_EL0.get());
    let mut floats = MaybeUninit::uninit();
    let has_floats = CPACR_EL1.get() == FLOATS_ON;
    if has_floats {
        // SAFETY: there is room for them, and they are enabled.
        unsafe { save_floats(floats.as_mut_ptr()) };
        CPACR_EL1.set(0);
    }
    TTBR0_EL1.set(translation);
    TPIDR_EL0.set(*thread_pointer);
    barrier::isb(SY);

    let result = work();

    *thread_pointer = TPIDR_EL0.get();
    TTBR0_EL1.set(outer.0);
    TPIDR_EL0.set(outer.1);
    CPACR_EL1.set(0);
    barrier::isb(SY);
    if has_floats {
        restore_floats(floats.as_ptr());
    }
    result
}

/// Makes every core forget an address space's translations.
pub fn forget_space(asid: u16) {
    // SAFETY: dropping cached translations is always sound.
    unsafe {
        asm!("dsb ishst", "tlbi aside1is, {}", "dsb ish", "isb", in(reg) u64::from(asid) << 48, options(nostack))
    };
}

/// Makes every core forget all of our translations.
pub fn forget_everything() {
    // SAFETY: dropping cached translations is always sound.
    unsafe {
        asm!(
            "dsb ishst",
            "tlbi vmalle1is",
            "dsb ish",
            "isb",
            options(nostack)
        )
    };
}

/// Makes new table entries visible to every core's walker.
pub fn publish_entries() {
    barrier::dsb(barrier::ISHST);
    barrier::isb(SY);
}

/// Makes instructions that were just written visible to every core.
pub fn publish_code(code: &[u8]) {
    let geometry: u64;
    // SAFETY: this only reads the caches' geometry.
    unsafe { asm!("mrs {}, ctr_el0", out(reg) geometry, options(nomem, nostack)) };
    let line = 4 << (geometry >> 16 & 0xf);
    let range = code.as_ptr_range();
    for address in (range.start.addr() & !(line - 1)..range.end.addr()).step_by(line) {
        // SAFETY: cleaning a mapped line changes no data.
        unsafe { asm!("dc cvau, {}", in(reg) address, options(nostack)) };
    }
    barrier::dsb(ISH);
    // SAFETY: dropping cached instructions is always sound.
    unsafe { asm!("ic ialluis", "dsb ish", "isb", options(nostack)) };
}

/// Milliseconds since the board started.
pub fn now() -> u64 {
    let (ticks, rate) = (CNTVCT_EL0.get(), CNTFRQ_EL0.get());
    ticks / rate * 1000 + ticks % rate * 1000 / rate
}
