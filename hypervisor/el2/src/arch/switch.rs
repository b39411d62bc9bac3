//! Running a TEE's thread as a function call. The guest's state waits on the EL2 stack meanwhile.

use core::mem::MaybeUninit;

use aarch64_cpu::registers::{
    CNTHCTL_EL2, CNTKCTL_EL1, CNTV_CTL_EL0, CNTV_CVAL_EL0, CONTEXTIDR_EL1, CPACR_EL1, CPTR_EL2,
    CSSELR_EL1, ELR_EL1, ELR_EL2, ESR_EL1, FAR_EL1, HCR_EL2, MAIR_EL1, MDCR_EL2, MDSCR_EL1,
    MPIDR_EL1, PAR_EL1, Readable, SCTLR_EL1, SP_EL0, SP_EL1, SPSR_EL1, SPSR_EL2, TCR_EL1,
    TPIDR_EL0, TPIDR_EL1, TPIDRRO_EL0, TTBR0_EL1, TTBR1_EL1, VBAR_EL1, VBAR_EL2, VMPIDR_EL2,
    VTTBR_EL2, Writeable,
};
use ravelin_arch::address_of;
use zerocopy::FromZeros;

use super::controls::{CNTHCTL_GUEST, CPTR_GUEST, HCR_EVERY_VM};
use super::registers::CPTR;
use crate::platform::ThreadRun;
use crate::syndrome::Syndrome;
use crate::thread::{FloatingPoint, Saved, SystemRegisters};

/// A thread moves between cores, so its TLB upkeep and barriers are broadcast (`FB`, `BSU`). It may
/// not wait (`TWI`) or touch the core's own controls (`TACR`, `TIDCP`), and EL2 takes its FIQs and
/// bus errors (`FMO`, `AMO`).
const HCR_TEE: u64 = HCR_EVERY_VM
    | HCR_EL2::RW::SET.value
    | HCR_EL2::FB::SET.value
    | HCR_EL2::BSU::InnerShareable.value
    | HCR_EL2::TWI::SET.value
    | HCR_EL2::TACR::SET.value
    | HCR_EL2::TIDCP::SET.value
    | HCR_EL2::FMO::SET.value
    | HCR_EL2::AMO::SET.value;
/// Traps the debug and performance registers, which stay the guest's.
const MDCR_TEE: u64 = MDCR_EL2::TDRA::SET.value
    | MDCR_EL2::TDOSA::SET.value
    | MDCR_EL2::TDA::SET.value
    | MDCR_EL2::TPM::SET.value
    | MDCR_EL2::TPMCR::SET.value;

/// The guest's state while a thread runs.
#[repr(C)]
pub struct Parked {
    system: SystemRegisters,
    controls: Controls,
    /// `switch.S` fills it, and only if the thread uses those registers. It comes last, so that the
    /// others are within reach of `stp`.
    pub floating_point: MaybeUninit<FloatingPoint>,
}

/// What only the guest has. A TEE cannot be kept from the virtual timer, so its changes are undone.
#[derive(FromZeros)]
#[repr(C)]
struct Controls {
    hcr: u64,
    vttbr: u64,
    timer_deadline: u64,
    timer_control: u64,
    mdcr: u64,
    mdscr: u64,
}

/// Gives a structure `save` and `load`. Each row is moved together, as one `stp` or `ldp`.
macro_rules! switched {
    ($type:ty { $($first:ident: $First:ident, $second:ident: $Second:ident;)* }) => {
        impl $type {
            #[inline(always)]
            fn save(&mut self) {
                $((self.$first, self.$second) = ($First.get() as _, $Second.get() as _);)*
            }

            #[inline(always)]
            fn load(&self) {
                $(
                    let (first, second) = (self.$first, self.$second);
                    $First.set(first as _);
                    $Second.set(second as _);
                )*
            }
        }
    };
}

// Every EL1 register that holds a value and does not trap. On the Cortex-A53, AMAIR and the AFSRs
// hold none.
switched!(SystemRegisters {
    sctlr: SCTLR_EL1, vbar: VBAR_EL1;
    elr: ELR_EL1, spsr: SPSR_EL1;
    esr: ESR_EL1, far: FAR_EL1;
    ttbr0: TTBR0_EL1, ttbr1: TTBR1_EL1;
    tcr: TCR_EL1, mair: MAIR_EL1;
    contextidr: CONTEXTIDR_EL1, cpacr: CPACR_EL1;
    sp_el0: SP_EL0, sp_el1: SP_EL1;
    tpidr_el0: TPIDR_EL0, tpidrro_el0: TPIDRRO_EL0;
    tpidr_el1: TPIDR_EL1, par: PAR_EL1;
    csselr: CSSELR_EL1, cntkctl: CNTKCTL_EL1;
});

switched!(Controls {
    hcr: HCR_EL2, vttbr: VTTBR_EL2;
    timer_deadline: CNTV_CVAL_EL0, timer_control: CNTV_CTL_EL0;
    mdcr: MDCR_EL2, mdscr: MDSCR_EL1;
});

unsafe extern "C" {
    fn ravelin_run_thread(saved: &mut Saved, guest: &mut Parked) -> u64;
}

/// Runs a thread until it traps, or until an interrupt for the guest if it is interruptible.
#[inline(always)]
pub fn run_thread(run: ThreadRun<'_>, has_tick: bool) -> Syndrome {
    let ThreadRun {
        saved,
        vttbr,
        is_interruptible,
    } = run;
    let mut guest = Parked {
        floating_point: MaybeUninit::uninit(),
        system: SystemRegisters::new_zeroed(),
        controls: Controls::new_zeroed(),
    };
    guest.system.save();
    guest.controls.save();

    // With a tick, the way to hold the guest's interrupts back is to leave them at EL1, masked.
    let takes_irqs = is_interruptible || !has_tick;
    VTTBR_EL2.set(vttbr);
    HCR_EL2.set(HCR_EL2::IMO.val(takes_irqs.into()).modify(HCR_TEE));
    MDCR_EL2.set(guest.controls.mdcr | MDCR_TEE);
    // The guest's breakpoints and single steps stay with it.
    MDSCR_EL1.set(0);
    CPTR_EL2.set(CPTR::TFP::SET.modify(CPTR_GUEST));
    CNTHCTL_EL2.write(CNTHCTL_EL2::EL1PCTEN::SET);
    VBAR_EL2.set(address_of!(ravelin_tee_vectors));
    saved.system.load();
    let (pstate, identity) = (saved.pstate, saved.identity);
    SPSR_EL2.set(pstate);
    VMPIDR_EL2.set(identity);

    // SAFETY: a `ThreadRun` has a PSTATE below EL2, and tables that map nothing of the hypervisor's.
    // Both are now in force, and every exit comes back here through `ravelin_tee_vectors`.
    let syndrome = unsafe { ravelin_run_thread(saved, &mut guest) };

    (saved.pc, saved.pstate) = (ELR_EL2.get(), SPSR_EL2.get());
    saved.system.save();
    guest.system.load();
    guest.controls.load();
    CPTR_EL2.set(CPTR_GUEST);
    CNTHCTL_EL2.set(CNTHCTL_GUEST);
    VMPIDR_EL2.set(MPIDR_EL1.get());
    VBAR_EL2.set(address_of!(ravelin_vectors));
    Syndrome(syndrome)
}
