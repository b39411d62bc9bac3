//! Which instructions the CPU has, and the use of its vector registers.

use core::arch::asm;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use aarch64_cpu::asm::barrier::{self, SY};
use aarch64_cpu::registers::{CPACR_EL1, ID_AA64ISAR0_EL1, Readable, Writeable};

/// ID_AA64ISAR0_EL1, or zero if only NEON is to be used.
static FEATURES: AtomicU64 = AtomicU64::new(0);

/// A field of that register, as its first bit, and the value from which it has the instructions.
#[derive(Clone, Copy)]
pub struct Feature(u32, u64);

impl Feature {
    pub const AES: Self = Self(4, 1);
    pub const PMULL: Self = Self(4, 2);
    pub const SHA1: Self = Self(8, 1);
    pub const SHA256: Self = Self(12, 1);

    pub fn is_present(self) -> bool {
        FEATURES.load(Relaxed) >> self.0 & 0xf >= self.1
    }
}

pub fn detect() {
    FEATURES.store(ID_AA64ISAR0_EL1.get(), Relaxed);
}

/// Stores or loads all the vector registers.
macro_rules! transfer {
    ($instruction:literal, $address:expr) => {
        asm!(
            ".arch_extension simd",
            ".irp four, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, \
             v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d",
            concat!($instruction, " {{\\four}}, [{at}], #64"),
            ".endr",
            at = inout(reg) $address => _,
            options(nostack, preserves_flags),
        )
    };
}

/// Lets `work` use the vector registers, and then puts back all that they held. So the calling TA
/// keeps its values, and no round key stays behind. The routines here leave FPCR and FPSR alone.
pub fn with_vectors(work: impl FnOnce()) {
    let access = CPACR_EL1.get();
    CPACR_EL1.write(CPACR_EL1::FPEN::TrapNothing);
    barrier::isb(SY);
    let mut saved = MaybeUninit::<[u128; 32]>::uninit();
    // SAFETY: the registers are enabled, and `saved` has room for all of them.
    unsafe { transfer!("st1", saved.as_mut_ptr()) };
    work();
    // SAFETY: `saved` was filled above, and soft-float code keeps nothing in these registers.
    unsafe { transfer!("ld1", saved.as_ptr()) };
    // The return to the TA makes this take effect.
    CPACR_EL1.set(access);
}
