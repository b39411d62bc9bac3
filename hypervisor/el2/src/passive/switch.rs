//! Entering a TEE's thread, and the traps that it runs under.

use aarch64_cpu::registers::HCR_EL2;

use super::thread::Saved;
use crate::board::{ravelin_after_tee, ravelin_before_tee};

/// The causes of a stop that are not a syndrome. No syndrome is this small, as all have a length bit
/// or a class.
pub const IRQ: u64 = 1;
pub const FIQ: u64 = 2;
pub const SERROR: u64 = 3;

/// Broadcasts the thread's TLB upkeep and barriers, since it moves between cores.
const BROADCAST: u64 = 1 << 9 | 1 << 10;
/// Traps `wfi`, `ACTLR_EL1` and the processor's own registers.
const TRAP_CORE_CONTROLS: u64 = 1 << 13 | 1 << 21 | 1 << 20;
const HCR: u64 = HCR_EL2::VM::SET.value
    | HCR_EL2::SWIO::SET.value
    | HCR_EL2::PTW::SET.value
    | HCR_EL2::FMO::SET.value
    | HCR_EL2::AMO::SET.value
    | HCR_EL2::TSC::SET.value
    | HCR_EL2::RW::SET.value
    | BROADCAST
    | TRAP_CORE_CONTROLS;
/// Traps the debug and performance registers, which stay the guest's.
const MDCR_TRAPS: u64 = 0xe60;

unsafe extern "C" {
    fn ravelin_run_thread(saved: &mut Saved, vttbr: u64, hcr: u64, mdcr: u64) -> u64;
}

/// Runs a thread until it traps, or until an interrupt for the guest if `is_interruptible`.
#[inline]
pub fn enter(saved: &mut Saved, vttbr: u64, is_interruptible: bool) -> u64 {
    let board = ravelin_before_tee(is_interruptible);
    // With a tick, the way to hold the guest's interrupts back is to leave them at EL1, masked.
    let hcr = if is_interruptible || !crate::boot::board().has_tick {
        HCR | HCR_EL2::IMO::SET.value
    } else {
        HCR
    };
    // SAFETY: the thread runs below EL2 under its own stage 2, and all that it can change of the
    // guest's state is put back.
    let cause = unsafe { ravelin_run_thread(saved, vttbr, hcr, MDCR_TRAPS) };
    ravelin_after_tee(board);
    cause
}

#[cfg(target_os = "none")]
mod assembly {
    use core::mem::offset_of;

    use super::*;
    use crate::enter::{CNTHCTL_GUEST, CPTR_NO_TRAPS};

    const CPTR_TRAP_BIT: u32 = 10;
    const _: () = assert!(offset_of!(Saved, pc) == 8 * 31 && offset_of!(Saved, identity) == 8 * 33);

    core::arch::global_asm!(
        include_str!("switch.S"),
        PSTATE = const offset_of!(Saved, pstate),
        SYSTEM = const offset_of!(Saved, system),
        FLOATING_POINT = const offset_of!(Saved, floating_point),
        FLOATING_POINT_TRAP = const 0x07,
        CPTR_GUEST = const CPTR_NO_TRAPS,
        CPTR_TEE = const CPTR_NO_TRAPS | 1 << CPTR_TRAP_BIT,
        CPTR_TRAP_BIT = const CPTR_TRAP_BIT,
        CNTHCTL_GUEST = const CNTHCTL_GUEST,
        CNTHCTL_TEE = const aarch64_cpu::registers::CNTHCTL_EL2::EL1PCTEN::SET.value,
        IRQ = const IRQ,
        FIQ = const FIQ,
        SERROR = const SERROR,
    );
}
