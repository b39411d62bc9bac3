//! The system registers that `aarch32-cpu` lacks, or cannot write.

use aarch32_cpu::register::{Sctlr, SysReg, SysRegRead, SysRegWrite};
use ravelin_hal::register_bitfields;

register_bitfields![u32,
    /// The Secure Configuration Register.
    pub Scr [NON_SECURE 0, FIQ_TO_MONITOR 2, EXTERNAL_ABORT_TO_MONITOR 3],
    /// The Non-Secure Access Control Register. Coprocessors 10 and 11 are the FPU.
    pub Nsacr [CP10 10, CP11 11],
    /// The Interrupt Status Register.
    pub Isr [ABORT 8],
    /// The Data Fault Status Register.
    pub Dfsr [
        STATUS OFFSET(0) NUMBITS(4) [],
        STATUS_HIGH OFFSET(10) NUMBITS(1) [],
    ],
    /// The Translation Table Base Control Register.
    pub Ttbcr [
        /// TTBR0 covers the first 2 to the power (32 - N) bytes, and TTBR1 the rest.
        N OFFSET(0) NUMBITS(3) [],
    ],
];

/// A Cortex-A9's SCTLR after a reset. The bits that are set all read as one.
pub const SCTLR_AT_RESET: Sctlr = Sctlr::new_with_raw_value(0x00c5_0078);

macro_rules! encodings {
    ($($register:ty: $access:ident, $crn:literal, $crm:literal, $op2:literal;)*) => {$(
        impl SysReg for $register {
            const CP: u32 = 15;
            const OP1: u32 = 0;
            const CRN: u32 = $crn;
            const CRM: u32 = $crm;
            const OP2: u32 = $op2;
        }

        impl $access for $register {}
    )*};
}

/// Translation Table Base Register 1, which has the fields of TTBR0.
pub struct Ttbr1;

encodings! {
    Nsacr::Register: SysRegWrite, 1, 1, 2;
    Dfsr::Register: SysRegRead, 5, 0, 0;
    Isr::Register: SysRegRead, 12, 1, 0;
    Ttbcr::Register: SysRegWrite, 2, 0, 2;
    Ttbr1: SysRegWrite, 2, 0, 1;
}
