//! Setting a core up to run the guest.

use aarch64_cpu::registers::{
    ACTLR_EL2, CNTHCTL_EL2, CNTVOFF_EL2, CPTR_EL2, HCR_EL2, MDCR_EL2, MIDR_EL1, MPIDR_EL1,
    Readable, SCTLR_EL1, VMPIDR_EL2, VTCR_EL2, VTTBR_EL2, Writeable,
};
use ravelin_arch::instructions;

use crate::boot::board;
use crate::inject::PSTATE_EL1;
use crate::vcpu::{self, Vcpu};
use crate::vm::{ADDRESS_BITS, VM};
use crate::{memory, timer};

/// The reserved-as-one bits alone: the MMU is off, and nothing traps.
pub const SCTLR_64: u64 = 0x30d0_0800;
const SCTLR_32: u64 = 0x00c5_0838;
pub const CPTR_NO_TRAPS: u64 = 0x33ff;
/// The physical counter and timer are the guest's.
pub const CNTHCTL_GUEST: u64 = CNTHCTL_EL2::EL1PCEN::SET.value | CNTHCTL_EL2::EL1PCTEN::SET.value;
/// Supervisor mode, with all interrupts masked.
const PSTATE_SUPERVISOR: u64 = 0x1d3;

unsafe extern "C" {
    fn ravelin_enter_guest(vcpu: &Vcpu) -> !;
}

/// Sets every EL2 control that the firmware may have left unknown.
pub fn configure_core() {
    let is_64_bit = VM.guest().is_64_bit;
    VTCR_EL2.write(
        VTCR_EL2::RES1::SET
            + VTCR_EL2::T0SZ.val(64 - ADDRESS_BITS)
            + VTCR_EL2::SL0::Granule4KBLevel1
            + VTCR_EL2::SH0::Inner
            + VTCR_EL2::ORGN0::NormalWBRAWA
            + VTCR_EL2::IRGN0::NormalWBRAWA,
    );
    VTTBR_EL2.set(VM.space.root().0);
    // SWIO: invalidating by set and way would otherwise drop the hypervisor's dirty lines.
    // PTW: a table walk must not read a device's registers.
    HCR_EL2.write(
        HCR_EL2::VM::SET
            + HCR_EL2::SWIO::SET
            + HCR_EL2::PTW::SET
            + HCR_EL2::FMO.val(board().has_tick.into())
            + HCR_EL2::TSC::SET
            + HCR_EL2::RW.val(is_64_bit.into()),
    );
    // With the Cortex-A53's own controls, a guest could take its core out of coherency.
    ACTLR_EL2.set(0);
    CPTR_EL2.set(CPTR_NO_TRAPS);
    CNTHCTL_EL2.set(CNTHCTL_GUEST);
    CNTVOFF_EL2.set(0);
    VMPIDR_EL2.set(MPIDR_EL1.get());
    SCTLR_EL1.set(if is_64_bit { SCTLR_64 } else { SCTLR_32 });
    let pmcr: u64;
    // SAFETY: these show the guest the real processor, trap nothing, and empty its TLB.
    unsafe {
        instructions!("msr vpidr_el2, {}", "msr hstr_el2, xzr"; in MIDR_EL1.get());
        instructions!("isb", "tlbi alle1", "dsb sy", "isb");
        instructions!("mrs {}, pmcr_el0"; out pmcr);
    }
    let counters = pmcr >> 11 & 0x1f;
    MDCR_EL2.set(counters);
}

pub fn enter() -> ! {
    let (vcpu, guest) = (vcpu::current(), VM.guest());
    let entry = (board().prepare_core)(ravelin_arch::core(), guest);
    #[cfg(target_os = "none")]
    defmt::debug!(
        "core {} enters the guest at {:#x}",
        ravelin_arch::core(),
        entry.pc
    );
    vcpu.traps.set(memory::address(&VM.traps));
    vcpu.contexts.set(memory::address(VM.core()));
    vcpu.x
        .iter()
        .zip(entry.registers.into_iter().chain(core::iter::repeat(0)))
        .for_each(|(register, value)| register.set(value));
    vcpu.pc.set(entry.pc);
    vcpu.pstate.set(if guest.is_64_bit {
        PSTATE_EL1
    } else {
        PSTATE_SUPERVISOR
    });
    VM.watchers.apply();
    if board().has_tick {
        timer::arm();
    }
    // SAFETY: stage 2 is on and the Vcpu is complete. Nothing on this stack is needed again.
    unsafe { ravelin_enter_guest(vcpu) }
}
