//! What EL2 traps while the guest runs, and EL2's own timer.

use aarch64_cpu::registers::{
    ACTLR_EL2, CNTFRQ_EL0, CNTHCTL_EL2, CNTHP_CTL_EL2, CNTVOFF_EL2, CPTR_EL2, HCR_EL2, MDCR_EL2,
    MIDR_EL1, MPIDR_EL1, Readable, SCTLR_EL1, VMPIDR_EL2, VTCR_EL2, VTTBR_EL2, Writeable,
};
use ravelin_arch::instructions;
use ravelin_hal::HostAddress;

use super::registers::{CNTHP_TVAL_EL2, CPTR, HSTR_EL2, PMCR, PMCR_EL0, VPIDR_EL2};
use crate::system_registers::{FIRST_SCTLR_32, FIRST_SCTLR_64};
use crate::vm::ADDRESS_BITS;

const TICKS_PER_SECOND: u32 = 100;

/// The guest has the floating-point registers.
pub const CPTR_GUEST: u64 = CPTR::RES1_HIGH::SET.value | CPTR::RES1_LOW::SET.value;
/// It has the physical counter and timer too.
pub const CNTHCTL_GUEST: u64 = CNTHCTL_EL2::EL1PCEN::SET.value | CNTHCTL_EL2::EL1PCTEN::SET.value;
/// What every VM runs under: stage 2, and a trap for `smc`.
///
/// Without `SWIO`, invalidating by set and way would drop the hypervisor's dirty lines. Without
/// `PTW`, a table walk could read a device's registers.
pub const HCR_EVERY_VM: u64 = HCR_EL2::VM::SET.value
    | HCR_EL2::SWIO::SET.value
    | HCR_EL2::PTW::SET.value
    | HCR_EL2::TSC::SET.value;

/// Sets every EL2 control of this core that the firmware may have left unknown.
pub fn configure_core(stage_2: HostAddress, is_64_bit: bool, has_tick: bool) {
    VTCR_EL2.write(
        VTCR_EL2::RES1::SET
            + VTCR_EL2::T0SZ.val(64 - ADDRESS_BITS)
            + VTCR_EL2::SL0::Granule4KBLevel1
            + VTCR_EL2::SH0::Inner
            + VTCR_EL2::ORGN0::NormalWBRAWA
            + VTCR_EL2::IRGN0::NormalWBRAWA,
    );
    VTTBR_EL2.set(stage_2.0);
    let guests_own = HCR_EL2::FMO.val(has_tick.into()) + HCR_EL2::RW.val(is_64_bit.into());
    HCR_EL2.set(guests_own.modify(HCR_EVERY_VM));
    // With the Cortex-A53's own controls, a guest could take its core out of coherency.
    ACTLR_EL2.set(0);
    CPTR_EL2.set(CPTR_GUEST);
    HSTR_EL2.set(0);
    CNTHCTL_EL2.set(CNTHCTL_GUEST);
    CNTVOFF_EL2.set(0);
    // The guest sees the real processor, and has all of its event counters.
    VPIDR_EL2.set(MIDR_EL1.get());
    VMPIDR_EL2.set(MPIDR_EL1.get());
    MDCR_EL2.write(MDCR_EL2::HPMN.val(PMCR::N.read(PMCR_EL0.get())));
    SCTLR_EL1.set(if is_64_bit {
        FIRST_SCTLR_64
    } else {
        FIRST_SCTLR_32
    });
    // SAFETY: it empties the VMs' TLBs, which refill from the tables.
    unsafe { instructions!("isb", "tlbi alle1", "dsb sy", "isb") };
}

/// A tick, in the counter's units.
#[inline(always)]
pub fn period() -> u32 {
    CNTFRQ_EL0.get() as u32 / TICKS_PER_SECOND
}

/// Makes EL2's timer fire on this core one tick from now.
#[inline(always)]
pub fn start_timer() {
    CNTHP_TVAL_EL2.set(period().into());
    CNTHP_CTL_EL2.write(CNTHP_CTL_EL2::ENABLE::SET);
}

/// Stops EL2's timer on this core.
#[inline(always)]
pub fn stop_timer() {
    CNTHP_CTL_EL2.write(CNTHP_CTL_EL2::ENABLE::CLEAR);
}
