//! The processor's half of [`Platform`](crate::Platform), on Armv8.

use aarch64_cpu::registers::{
    AFSR0_EL1, AFSR1_EL1, AMAIR_EL1, CNTHP_CTL_EL2, CNTPCT_EL0, CONTEXTIDR_EL1, DACR32_EL2,
    ELR_EL1, ELR_EL2, ESR_EL1, FAR_EL1, FAR_EL2, HCR_EL2, HPFAR_EL2, MAIR_EL1, PAR_EL1,
    ReadWriteable, Readable, SCTLR_EL1, SPSR_EL1, TCR_EL1, TTBR0_EL1, TTBR1_EL1, VBAR_EL1,
    Writeable,
};
use ravelin_arch::{address_of, cache, instructions};
pub use ravelin_arch::{cache::flush, core, halt, now, wait_until};
pub use ravelin_hal::GuestAddress;
use ravelin_hal::PAGE_SIZE;
use ravelin_stage2::Mmu;
pub use ravelin_uberapp_api::Mmio;

use super::controls::{period, start_timer};
pub use super::memory::{flush_image, uncached};
use super::registers::{IFSR32_EL2, SPSR_ABT, SPSR_UND};
use super::stack::stacks;
pub use super::switch::run_thread;
use crate::physical::{Physical, Room};
use crate::platform::{FaultAddress, TeeState};
use crate::system_registers::GuestRegister;
use crate::vcpu::Vcpu;

/// Writes the items of a [`Platform`](crate::Platform) that are the same on every Armv8 board.
#[macro_export]
macro_rules! armv8_processor {
    () => {
        type Tlb = $crate::arch::processor::VmTlb;
        const TLB: Self::Tlb = $crate::arch::processor::VmTlb;

        $crate::armv8_processor! {
            core() -> usize;
            vcpu(core: usize) -> Option<&$crate::Vcpu>;
            halt() -> !;
            call_firmware(function: u32, arguments: [u64; 3]) -> u64;
            core_entry() -> u64;
            now() -> core::time::Duration;
            counter_and_period() -> (u32, u32);
            wait_until(limit: core::time::Duration, done: impl FnMut() -> bool) -> bool;
            take_tick() -> bool;
            guest_register(register: $crate::GuestRegister) -> u64;
            set_guest_register(register: $crate::GuestRegister, value: u64);
            trap_memory_controls(trapped: bool);
            exit_pc() -> u64;
            fault_address() -> $crate::FaultAddress;
            translate(virtual_address: u64) -> Option<$crate::arch::processor::GuestAddress>;
            access_device(register: $crate::arch::processor::Mmio, value: Option<u32>) -> u32;
            read(from: $crate::Physical, into: &mut [u8]);
            write(to: $crate::Physical, from: &[u8]);
            zero(memory: $crate::Physical);
            copy_code(from: $crate::Physical, to: $crate::Physical);
            flush(addresses: core::ops::Range<u64>);
            flush_image();
            uncached(words: usize) -> Option<&'static [core::sync::atomic::AtomicU32]>;
            new_tee_state(room: $crate::Room) -> Option<&'static $crate::TeeState<Self::Tlb>>;
        }

        #[inline(always)]
        fn run_thread(&self, run: $crate::ThreadRun<'_>) -> $crate::syndrome::Syndrome {
            $crate::arch::processor::run_thread(run, Self::HAS_TICK)
        }
    };
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)+) => {$(
        #[inline(always)]
        fn $name(&self, $($argument: $type),*) $(-> $result)? {
            $crate::arch::processor::$name($($argument),*)
        }
    )+};
}

/// The TLBs of every VM. Changes are rare, and often span VMs.
pub struct VmTlb;

impl Mmu for VmTlb {
    fn invalidate(&self) {
        // SAFETY: TLBs refill from the tables.
        unsafe { instructions!("dsb ishst", "tlbi alle1is", "dsb ish", "isb") };
    }
}

#[inline(always)]
pub fn vcpu(core: usize) -> Option<&'static Vcpu> {
    stacks().get(core).map(|stack| &stack.top.vcpu)
}

pub fn call_firmware(function: u32, arguments: [u64; 3]) -> u64 {
    let mut registers = [0; 17];
    registers[..3].copy_from_slice(&arguments);
    cfg_select! {
        target_arch = "aarch64" => { smccc::smc64(function, registers)[0] }
        _ => { panic!("call {function:#x} with {registers:?} works only at EL2") }
    }
}

pub fn core_entry() -> u64 {
    address_of!(ravelin_secondary_entry)
}

#[inline]
pub fn counter_and_period() -> (u32, u32) {
    (CNTPCT_EL0.get() as u32, period())
}

#[inline]
pub fn take_tick() -> bool {
    let has_come = CNTHP_CTL_EL2.is_set(CNTHP_CTL_EL2::ISTATUS);
    if has_come {
        start_timer();
    }
    has_come
}

macro_rules! guest_registers {
    ($($name:ident: $register:ident,)*) => {
        pub fn guest_register(register: GuestRegister) -> u64 {
            match register {
                $(GuestRegister::$name => $register.get() as _,)*
            }
        }

        pub fn set_guest_register(register: GuestRegister, value: u64) {
            match register {
                $(GuestRegister::$name => $register.set(value as _),)*
            }
        }
    };
}

guest_registers! {
    Sctlr: SCTLR_EL1,
    Ttbr0: TTBR0_EL1,
    Ttbr1: TTBR1_EL1,
    Tcr: TCR_EL1,
    Mair: MAIR_EL1,
    ContextId: CONTEXTIDR_EL1,
    Afsr0: AFSR0_EL1,
    Afsr1: AFSR1_EL1,
    Amair: AMAIR_EL1,
    Dacr: DACR32_EL2,
    Elr: ELR_EL1,
    Esr: ESR_EL1,
    Far: FAR_EL1,
    Ifsr: IFSR32_EL2,
    Spsr: SPSR_EL1,
    SpsrAbort: SPSR_ABT,
    SpsrUndefined: SPSR_UND,
    Vbar: VBAR_EL1,
}

#[inline]
pub fn trap_memory_controls(trapped: bool) {
    HCR_EL2.modify(HCR_EL2::TVM.val(trapped.into()));
}

#[inline]
pub fn exit_pc() -> u64 {
    ELR_EL2.get()
}

#[inline]
pub fn fault_address() -> FaultAddress {
    FaultAddress {
        virtual_address: FAR_EL2.get(),
        page: GuestAddress(HPFAR_EL2.read(HPFAR_EL2::FIPA) * PAGE_SIZE),
    }
}

#[inline]
pub fn translate(virtual_address: u64) -> Option<GuestAddress> {
    let guests = PAR_EL1.get();
    // SAFETY: it only sets PAR_EL1. HCR_EL2.PTW keeps the walk away from devices.
    unsafe { instructions!("at s1e1r, {}", "isb"; in virtual_address) };
    let result = PAR_EL1.extract();
    PAR_EL1.set(guests);
    (!result.is_set(PAR_EL1::F)).then(|| GuestAddress(result.read(PAR_EL1::PA) * PAGE_SIZE))
}

#[inline]
pub fn access_device(register: Mmio, value: Option<u32>) -> u32 {
    match value {
        None => return register.read(0),
        Some(value) => register.write(0, value),
    }
    0
}

fn pointer(memory: Physical) -> *mut u8 {
    core::ptr::with_exposed_provenance_mut(memory.range().start as usize)
}

#[inline]
pub fn read(from: Physical, into: &mut [u8]) {
    let length = into.len().min(from.length() as usize);
    flush(from.range());
    // SAFETY: `Physical` is mapped RAM that no reference reads, and both sides have `length` bytes.
    // If a VM changes them meanwhile we get some mix of its bytes, and any bytes are valid.
    unsafe { pointer(from).copy_to_nonoverlapping(into.as_mut_ptr(), length) };
}

#[inline]
pub fn write(to: Physical, from: &[u8]) {
    let length = from.len().min(to.length() as usize);
    // A stale line would otherwise be written back over the bytes around these.
    flush(to.range());
    // SAFETY: `Physical` is mapped RAM that no reference reads, and both sides have `length` bytes.
    unsafe { pointer(to).copy_from_nonoverlapping(from.as_ptr(), length) };
    flush(to.range());
}

#[inline(never)]
pub fn zero(memory: Physical) {
    // SAFETY: `Physical` is mapped, writable RAM that no reference reads.
    unsafe { cache::zero(memory.range()) };
}

pub fn copy_code(from: Physical, to: Physical) {
    let (start, length) = (to.range().start, from.length().min(to.length()));
    if from.range().start != start {
        // SAFETY: both are mapped RAM that no reference reads, with at least `length` bytes.
        unsafe { pointer(from).copy_to(pointer(to), length as usize) };
    }
    flush(start..start + length);
    cache::invalidate_instructions();
}

const _: () = assert!(size_of::<TeeState<VmTlb>>() as u64 <= ravelin_abi::tee::Header::STATE_SIZE);

pub fn new_tee_state(room: Room) -> Option<&'static TeeState<VmTlb>> {
    let memory = room.into_memory();
    let state = pointer(memory).cast::<TeeState<VmTlb>>();
    if !state.is_aligned() || memory.length() < size_of::<TeeState<VmTlb>>() as u64 {
        return None;
    }
    zero(memory);
    // SAFETY: the room is aligned and large enough, and a `Room` is nobody else's for good. Zeros
    // are an empty address space and threads that have never run.
    Some(unsafe { &*state })
}
