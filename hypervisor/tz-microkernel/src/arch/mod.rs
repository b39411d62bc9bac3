//! The processor: saved registers, traps and system registers.

pub mod cache;
pub mod mmu;

use core::arch::{asm, global_asm};

/// FIQs and external aborts go to the monitor, and the non-secure world cannot mask them.
const SCR_SECURE: u32 = 1 << 2 | 1 << 3;
const SCR_GUEST: u32 = SCR_SECURE | 1;

const MODE_USER: u32 = 0x10;
const MODE_SUPERVISOR: u32 = 0x13;
const THUMB: u32 = 1 << 5;
const IRQ_MASKED: u32 = 1 << 7;

const SCTLR_AT_RESET: u32 = 0x00c5_0078;
const SCTLR_MMU: u32 = 1 << 0;
const SCTLR_DATA_CACHE: u32 = 1 << 2;
const ISR_ABORT: u32 = 1 << 8;

global_asm!(
    include_str!("entry.S"),
    include_str!("guest.S"),
    include_str!("memory.S"),
    SCR_SECURE = const SCR_SECURE,
    SCR_GUEST = const SCR_GUEST,
    CALL = const Trap::Call as u32,
    INTERRUPT = const Trap::Interrupt as u32,
    UNDEFINED = const Trap::Undefined as u32,
    PREFETCH_ABORT = const Trap::PrefetchAbort as u32,
    DATA_ABORT = const Trap::DataAbort as u32,
    kernel_fault = sym kernel_fault,
);

unsafe extern "C" {
    fn enter_task(frame: *mut Frame) -> Trap;
    fn enter_guest(frame: *mut Frame) -> Trap;
    safe fn absorb_abort();
    safe fn save_shared(state: &mut Shared);
    safe fn load_shared(state: &Shared);
    safe fn save_private(state: &mut Private);
    safe fn load_private(state: &Private);
}

extern "C" fn kernel_fault(address: u32) -> ! {
    super::fatal("an abort", address)
}

/// Why a partition stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Trap {
    Call,
    Interrupt,
    Undefined,
    PrefetchAbort,
    DataAbort,
}

/// The registers that every trap saves, laid out for entry.S.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Frame {
    pub r: [u32; 13],
    sp: u32,
    lr: u32,
    pub pc: u32,
    /// No partition ever supplies this.
    cpsr: u32,
    kernel_sp: u32,
    /// As of a guest's last call.
    sctlr: u32,
}

impl Frame {
    pub fn for_guest(entry: u32) -> Self {
        Self::starting(entry, MODE_SUPERVISOR, 0)
    }

    pub fn for_task(entry: u32, stack: u32) -> Self {
        Self::starting(entry, MODE_USER, stack)
    }

    /// A task's frame for a handler that runs below the stack in use.
    pub fn for_handler(&self, entry: u32) -> Self {
        Self::for_task(entry, self.sp & !7)
    }

    /// IRQs belong to guests, so they stay masked in a task.
    fn starting(entry: u32, mode: u32, sp: u32) -> Self {
        let (pc, state) = match entry & 1 {
            0 => (entry & !3, 0),
            _ => (entry & !1, THUMB),
        };
        let cpsr = mode | state | IRQ_MASKED;
        Self {
            sp,
            pc,
            cpsr,
            ..Self::default()
        }
    }

    pub fn masks_interrupts(&self) -> bool {
        self.cpsr & IRQ_MASKED != 0
    }

    #[inline(always)]
    pub fn guest_is_cached(&self) -> bool {
        !self.sctlr & (SCTLR_MMU | SCTLR_DATA_CACHE) == 0
    }

    /// Runs the partition until it traps.
    ///
    /// # Safety
    /// A guest's frame must run as a guest, with its world in place, and a task's in its own
    /// address space. Anything else breaks isolation.
    #[inline(always)]
    pub unsafe fn run(&mut self, is_guest: bool) -> Trap {
        // SAFETY: the frame's mode is unprivileged or non-secure, and every way back restores the
        // registers that the calling convention keeps.
        unsafe {
            if is_guest {
                enter_guest(self)
            } else {
                enter_task(self)
            }
        }
    }
}

/// Guest registers that tasks would overwrite or could abuse: five modes' three, FIQ mode's other
/// five, and three controls.
#[derive(Default)]
#[repr(C)]
pub struct Shared([u32; 5 * 3 + 5 + 3]);

impl Shared {
    pub fn save(&mut self) {
        save_shared(self);
    }

    pub fn load(&self) {
        load_shared(self);
    }
}

/// Guest registers that only another guest would disturb, laid out for guest.S.
#[derive(Default)]
#[repr(C)]
pub struct Private {
    sctlr: u32,
    system: [u32; 18],
    fpu_control: [u32; 2],
    fpu: [[u32; 2]; 32],
    counters: [u32; 6 * 2 + 4],
}

impl Private {
    pub fn at_reset() -> Self {
        Self {
            sctlr: SCTLR_AT_RESET,
            ..Self::default()
        }
    }

    pub fn save(&mut self) {
        save_private(self);
    }

    /// Also drops the last guest's translations, instructions and predictions.
    pub fn load(&self) {
        load_private(self);
    }
}

macro_rules! read_cp15 {
    ($register:literal) => {{
        let value: u32;
        // SAFETY: reading a system register has no effect.
        unsafe {
            core::arch::asm!(concat!("mrc p15, 0, {}, ", $register), out(reg) value, options(nostack, preserves_flags))
        };
        value
    }};
}

/// The caller says why the write is sound.
macro_rules! write_cp15 {
    ($register:literal, $value:expr) => {
        core::arch::asm!(concat!("mcr p15, 0, {}, ", $register), in(reg) $value, options(nostack, preserves_flags))
    };
}

use write_cp15;

#[inline(always)]
pub fn data_barrier() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("dsb", options(nostack, preserves_flags)) }
}

#[inline(always)]
fn instruction_barrier() {
    // SAFETY: a barrier changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) }
}

pub fn wait_for_interrupt() {
    // SAFETY: it only waits.
    unsafe { asm!("dsb", "wfi", options(nostack, preserves_flags)) }
}

/// Lets guests use the FPU and shuts tasks out of it, and of the counters.
pub fn initialise() {
    const NSACR_FPU: u32 = 0b11 << 10;
    // SAFETY: the kernel uses neither.
    unsafe { write_cp15!("c1, c1, 2", NSACR_FPU) };
    Shared::default().save();
}

/// The address that a task's last data abort was for.
pub fn fault_address() -> u32 {
    read_cp15!("c6, c0, 0")
}

/// Waits out the writes in flight, and says whether one was refused. The bus reports that late,
/// and the next partition must not take the blame.
#[inline(always)]
pub fn take_late_abort() -> bool {
    data_barrier();
    let pending = read_cp15!("c12, c1, 0") & ISR_ABORT != 0;
    if pending {
        absorb_abort();
    }
    pending
}

/// Exchanges the one system register that a task can write, TPIDRURW.
#[inline(always)]
pub fn swap_thread_register(new: u32) -> u32 {
    let old = read_cp15!("c13, c0, 2");
    // SAFETY: the kernel gives it no meaning.
    unsafe { write_cp15!("c13, c0, 2", new) };
    old
}
