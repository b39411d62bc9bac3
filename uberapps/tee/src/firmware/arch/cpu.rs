//! The processor: running a TA, and what must change between one TA and the next.

use core::mem::MaybeUninit;

use aarch64_cpu::asm::barrier::{self, SY};
use aarch64_cpu::registers::{
    CNTFRQ_EL0, CNTVCT_EL0, CPACR_EL1, ELR_EL1, ESR_EL1, FAR_EL1, ID_AA64PFR0_EL1, Readable, SP,
    SPSR_EL1, TPIDR_EL0, TPIDR_EL1, TTBR0_EL1, Writeable,
};
use ravelin_abi::trusted_os::STACK_SIZE;
use ravelin_tee::machine::{AddressSpace, Fault, Registers};

// These are in `entry.S`. The copies return false after a fault on the side that is not the kernel's.
unsafe extern "C" {
    fn enter_user(registers: &mut Registers<UserState>);
    fn save_floats(into: *mut Floats);
    fn load_floats(from: *const Floats);
    /// # Safety
    /// One end must be a kernel buffer of `length` bytes, and the other must be Linux's memory.
    pub fn copy_guest(to: *mut u8, from: *const u8, length: usize) -> bool;
    fn copy_from_user(to: *mut u8, from: u64, length: usize) -> bool;
    fn copy_to_user(to: u64, from: *const u8, length: usize) -> bool;
}

/// The registers with which the hypervisor starts a thread.
#[repr(C)]
pub struct Start {
    pub call: [u64; 8],
    thread: u64,
    pub threads: u64,
    pub memory_size: u64,
    pub guest_start: u64,
    pub guest_end: u64,
    pub was_restarted: u64,
}

pub fn thread_id() -> u32 {
    // SAFETY: `_start` points TPIDR_EL1 at this thread's `Start`, above every stack frame. Nothing
    // else writes to that register or to the record.
    unsafe { (*(TPIDR_EL1.get() as *const Start)).thread as u32 }
}

/// How many bytes of this thread's stack are unused.
pub fn stack_left() -> usize {
    let bottom = TPIDR_EL1.get() + size_of::<Start>() as u64 - STACK_SIZE;
    SP.get().saturating_sub(bottom) as usize
}

/// Milliseconds since the board started.
pub fn now() -> u64 {
    let (ticks, rate) = (CNTVCT_EL0.get(), CNTFRQ_EL0.get());
    ticks / rate * 1000 + ticks % rate * 1000 / rate
}

/// Handles an exception that the kernel itself caused.
pub extern "C" fn fatal() -> ! {
    let (syndrome, pc, address) = (ESR_EL1.get(), ELR_EL1.get(), FAR_EL1.get());
    panic!("exception {syndrome:#x} at {pc:#x}, address {address:#x}")
}

/// A value of SPSR_EL1 that returns to EL0.
#[repr(transparent)]
pub struct UserState(u64);

impl Default for UserState {
    /// Interrupts are masked, because the hypervisor takes them.
    fn default() -> Self {
        let masks =
            SPSR_EL1::D::Masked + SPSR_EL1::A::Masked + SPSR_EL1::I::Masked + SPSR_EL1::F::Masked;
        Self((SPSR_EL1::M::EL0t + masks).value)
    }
}

impl UserState {
    /// AArch32's user mode, with interrupts masked. Bit 9 would make its data big-endian.
    pub fn aarch32(is_thumb: bool) -> Self {
        const USER_MODE: u64 = 0x10;
        const THUMB: u64 = 1 << 5;
        assert!(has_aarch32());
        let masks = SPSR_EL1::A::Masked + SPSR_EL1::I::Masked + SPSR_EL1::F::Masked;
        Self(USER_MODE | masks.value | if is_thumb { THUMB } else { 0 })
    }
}

pub fn has_aarch32() -> bool {
    const EL0: u64 = 0xf;
    const BOTH_STATES: u64 = 2;
    ID_AA64PFR0_EL1.get() & EL0 == BOTH_STATES
}

/// Runs the TA until its next system call.
pub fn run_ta(registers: &mut Registers<UserState>) -> Result<(), Fault> {
    loop {
        // SAFETY: a `UserState` is one of the two above or was saved on an exception from EL0, so
        // this enters EL0. The kernel maps for EL0 only the TA's own pages and its callers' buffers.
        unsafe { enter_user(registers) };
        let syndrome = ESR_EL1.extract();
        if syndrome.matches_any(&[ESR_EL1::EC::SVC64, ESR_EL1::EC::SVC32]) {
            return Ok(());
        }
        if !syndrome.matches_all(ESR_EL1::EC::TrappedFP) {
            return Err(Fault {
                syndrome: syndrome.get(),
                address: FAR_EL1.get(),
            });
        }
        // Most calls use no floats. The first use finds them zeroed, not another TA's.
        restore_floats(&Floats([0; _]));
    }
}

pub fn read_user(address: u64, into: &mut [u8]) -> bool {
    // SAFETY: the copy writes only to `into`, and reads with EL0's rights.
    unsafe { copy_from_user(into.as_mut_ptr(), address, into.len()) }
}

pub fn write_user(address: u64, bytes: &[u8]) -> bool {
    // SAFETY: the copy reads only `bytes`, and writes with EL0's rights.
    unsafe { copy_to_user(address, bytes.as_ptr(), bytes.len()) }
}

/// FPCR and FPSR, then the 32 registers.
#[repr(C)]
struct Floats([u128; 33]);

fn restore_floats(floats: &Floats) {
    CPACR_EL1.write(CPACR_EL1::FPEN::TrapNothing);
    barrier::isb(SY);
    // SAFETY: the registers have just been enabled, and the kernel, which is built for soft floats,
    // keeps nothing in them.
    unsafe { load_floats(floats) };
}

/// Runs `work` in a TA's address space and with its thread pointer, then restores the state of
/// whichever TA called it.
pub fn in_address_space<R>(
    space: AddressSpace,
    thread_pointer: &mut u64,
    work: impl FnOnce() -> R,
) -> R {
    let outer = (TTBR0_EL1.get(), TPIDR_EL0.get());
    let mut floats = MaybeUninit::uninit();
    let has_floats = CPACR_EL1.matches_all(CPACR_EL1::FPEN::TrapNothing);
    if has_floats {
        // SAFETY: the registers are enabled, and `floats` has room for all of them.
        unsafe { save_floats(floats.as_mut_ptr()) };
        CPACR_EL1.write(CPACR_EL1::FPEN::TrapEl0El1);
    }
    TTBR0_EL1.write(TTBR0_EL1::ASID.val(space.asid.into()) + TTBR0_EL1::BADDR.val(space.root >> 1));
    TPIDR_EL0.set(*thread_pointer);
    barrier::isb(SY);

    let result = work();

    *thread_pointer = TPIDR_EL0.get();
    TTBR0_EL1.set(outer.0);
    TPIDR_EL0.set(outer.1);
    CPACR_EL1.write(CPACR_EL1::FPEN::TrapEl0El1);
    barrier::isb(SY);
    if has_floats {
        // SAFETY: `save_floats` filled it above, under the same condition.
        restore_floats(unsafe { floats.assume_init_ref() });
    }
    result
}
