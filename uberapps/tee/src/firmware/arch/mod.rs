//! The trusted OS's assembly and system registers. Those for cryptography are in `ravelin-aws-lc`.

pub mod cpu;
pub mod hypervisor;
pub mod mmu;

use aarch64_cpu::registers::{CNTKCTL_EL1, MAIR_EL1, SCTLR_EL1, TCR_EL1};
use ravelin_abi::tee::payload::BASE;
use ravelin_abi::trusted_os::STACK_SIZE;
use ravelin_tee::descriptor;

pub use self::cpu::Start;

const MAIR: u64 = MAIR_EL1::Attr0_Normal_Outer::WriteBack_NonTransient_ReadWriteAlloc.value
    | MAIR_EL1::Attr0_Normal_Inner::WriteBack_NonTransient_ReadWriteAlloc.value;

/// 39-bit virtual addresses, all through TTBR0.
const TCR: u64 = TCR_EL1::T0SZ.val(64 - 39).value
    | TCR_EL1::TG0::KiB_4.value
    | TCR_EL1::IRGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable.value
    | TCR_EL1::ORGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable.value
    | TCR_EL1::SH0::Inner.value
    | TCR_EL1::EPD1::DisableTTBR1Walks.value
    | TCR_EL1::TG1::KiB_4.value
    | TCR_EL1::IPS::Bits_40.value
    | TCR_EL1::AS::ASID16Bits.value;

/// The bits of SCTLR_EL1 that Armv8.0 reserves as ones.
const SCTLR_RES1: u64 = 0x30d0_0800;
/// The MMU, the caches and stack alignment checks are on. TAs may use DC ZVA, CTR_EL0 and WFE.
const SCTLR: u64 = SCTLR_RES1
    | SCTLR_EL1::M::Enable.value
    | SCTLR_EL1::C::Cacheable.value
    | SCTLR_EL1::I::Cacheable.value
    | SCTLR_EL1::SA::Enable.value
    | SCTLR_EL1::SA0::Enable.value
    | SCTLR_EL1::DZE::DontTrap.value
    | SCTLR_EL1::UCT::DontTrap.value
    | SCTLR_EL1::NTWE::DontTrap.value;

/// TAs may read both counters.
const CNTKCTL: u64 =
    CNTKCTL_EL1::EL0PCTEN::TrappedNone.value | CNTKCTL_EL1::EL0VCTEN::TrappedNone.value;

core::arch::global_asm!(
    include_str!("entry.S"),
    MAIR = const MAIR, TCR = const TCR, SCTLR = const SCTLR, CNTKCTL = const CNTKCTL,
    BASE = const BASE, STACK_SIZE = const STACK_SIZE,
    GUEST_WINDOW = const mmu::GUEST_WINDOW, GUEST_GIBIBYTES = const mmu::GUEST_WINDOW_SIZE >> 30,
    TABLE = const descriptor::TABLE,
    KERNEL_BLOCK = const descriptor::KERNEL_BLOCK, KERNEL_PAGE = const descriptor::KERNEL_PAGE,
    fatal = sym cpu::fatal,
);
