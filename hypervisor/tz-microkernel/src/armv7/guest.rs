//! A guest's registers beyond its frame, laid out for guest.S.

use super::registers::SCTLR_AT_RESET;

/// The registers that tasks would overwrite or could abuse.
#[derive(Clone, Default, Hash)]
#[repr(C)]
pub struct ModeRegisters {
    /// SPSR and LR of the supervisor, abort and undefined modes.
    returns: [[u32; 2]; 3],
    /// CPACR, PMUSERENR and TEECR, which say what user mode may do.
    user_access: [u32; 3],
}

/// The registers that only another guest would disturb.
#[derive(Clone, Hash)]
#[repr(C)]
pub struct SystemRegisters {
    /// SP of each of five modes.
    stacks: [u32; 5],
    /// FIQ mode's SPSR, r8 to r12 and LR.
    fiq: [u32; 7],
    /// IRQ mode's SPSR and LR.
    irq: [u32; 2],
    sctlr: u32,
    others: [u32; 18],
    /// The event and the count of six counters, then PMCCNTR, PMCR, PMSELR and PMCNTENSET.
    counters: [u32; 6 * 2 + 4],
}

impl Default for SystemRegisters {
    fn default() -> Self {
        Self {
            stacks: [0; _],
            fiq: [0; _],
            irq: [0; _],
            sctlr: SCTLR_AT_RESET.raw_value(),
            others: [0; _],
            counters: [0; _],
        }
    }
}

#[derive(Clone, Default, Hash)]
#[repr(C)]
pub struct GuestRegisters {
    pub modes: ModeRegisters,
    pub system: SystemRegisters,
}

// SAFETY: guest.S defines these. Each touches no memory but its argument and the stack, keeps the
// calling convention, and returns in secure monitor mode, which uses none of what it loads.
unsafe extern "C" {
    pub safe fn save_mode_registers(registers: &mut ModeRegisters);
    pub safe fn load_mode_registers(registers: &ModeRegisters);
    pub safe fn save_system_registers(registers: &mut SystemRegisters);
    pub safe fn load_system_registers(registers: &SystemRegisters);
}
