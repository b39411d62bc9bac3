//! The system registers and fields that `aarch64-cpu` lacks.

use aarch64_cpu::registers::{Readable, Writeable};
use ravelin_arch::instructions;

tock_registers::register_bitfields![u64,
    pub CPTR [
        RES1_HIGH OFFSET(12) NUMBITS(2) [],
        // Traps the floating-point and vector registers.
        TFP OFFSET(10) NUMBITS(1) [],
        RES1_LOW OFFSET(0) NUMBITS(10) [],
    ],
    pub PMCR [
        // The number of event counters.
        N OFFSET(11) NUMBITS(5) [],
    ],
];

macro_rules! system_registers {
    ($($name:ident),*) => {$(
        #[allow(non_camel_case_types)]
        pub struct $name;

        impl Readable for $name {
            type T = u64;
            type R = ();

            #[inline(always)]
            fn get(&self) -> u64 {
                let value;
                // SAFETY: reading any of the registers listed below changes nothing.
                unsafe { instructions!(concat!("mrs {}, ", stringify!($name)); out value) };
                value
            }
        }

        impl Writeable for $name {
            type T = u64;
            type R = ();

            #[inline(always)]
            fn set(&self, value: u64) {
                // SAFETY: each register listed below governs only a VM or a timer. None affects
                // EL2's memory, and EL2 runs with interrupts masked.
                unsafe { instructions!(concat!("msr ", stringify!($name), ", {}"); in value) };
            }
        }
    )*};
}

system_registers!(
    CNTHP_TVAL_EL2,
    HSTR_EL2,
    IFSR32_EL2,
    PMCR_EL0,
    SPSR_ABT,
    SPSR_UND,
    VPIDR_EL2
);
