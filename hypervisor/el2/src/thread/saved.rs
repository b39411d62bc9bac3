//! The registers of a thread that is not running, as `switch.S` lays them out.

use zerocopy::FromZeros;

/// The 32 vector registers, then `FPSR` and `FPCR`.
pub type FloatingPoint = [u128; 33];

/// The EL1 registers that a switch exchanges.
#[derive(FromZeros)]
#[repr(C)]
pub struct SystemRegisters {
    pub(crate) sctlr: u64,
    pub(crate) vbar: u64,
    pub(crate) elr: u64,
    pub(crate) spsr: u64,
    pub(crate) esr: u64,
    pub(crate) far: u64,
    pub(crate) ttbr0: u64,
    pub(crate) ttbr1: u64,
    pub(crate) tcr: u64,
    pub(crate) mair: u64,
    pub(crate) contextidr: u64,
    pub(crate) cpacr: u64,
    pub(crate) sp_el0: u64,
    pub(crate) sp_el1: u64,
    pub(crate) tpidr_el0: u64,
    pub(crate) tpidrro_el0: u64,
    pub(crate) tpidr_el1: u64,
    pub(crate) par: u64,
    pub(crate) csselr: u64,
    pub(crate) cntkctl: u64,
}

/// All of a thread's state. Zeros are a thread that has never run.
#[derive(FromZeros)]
#[repr(C, align(16))]
pub struct Saved {
    /// Its general registers.
    pub x: [u64; 31],
    /// Where it goes on.
    pub pc: u64,
    /// Its saved processor state.
    pub pstate: u64,
    /// The `MPIDR_EL1` that it sees, whose low byte is its number. It cannot change this.
    pub identity: u64,
    pub(crate) system: SystemRegisters,
    pub(crate) floating_point: FloatingPoint,
}

impl Saved {
    #[inline(always)]
    pub(super) fn set_call(&mut self, call: [u64; 8]) {
        let [function, a, b, c, d, e, f, g, ..] = &mut self.x;
        [*function, *a, *b, *c, *d, *e, *f, *g] = call;
    }
}
