//! The Zynq's security registers. In each, a set bit means non-secure.

use ravelin_hal::{Mmio, register_bitfields};
use ravelin_tz_platform::Exposure;

use crate::debug;
use crate::devices::gate;
use crate::machine::SEGMENT_SIZE;

register_bitfields![u32,
    CpuReset [RESET_CORE_1 1, STOP_CLOCK_OF_CORE_1 5],
    /// The SCU's non-secure access control, with the bits for core 0.
    ScuNonSecure [PRIVATE_TIMER_AND_WATCHDOG 4, GLOBAL_TIMER 8],
];

const SLCR_LOCK: (usize, u32) = (0xf800_0004, 0x767b);
const SLCR_UNLOCK: (usize, u32) = (0xf800_0008, 0xdf0d);

const TZ_OCM_RAM0: usize = 0xf800_0400;
const TZ_OCM_RAM1: usize = 0xf800_0404;
const TZ_DDR_RAM: usize = 0xf800_0430;
const SECURITY2_SDIO0: usize = 0xe020_0008;
const SECURITY3_SDIO1: usize = 0xe020_000c;
const SECURITY6_APB_SLAVES: usize = 0xe020_0018;
const SECURITY_FSSW_S0: usize = 0xf890_001c;
const SECURITY_FSSW_S1: usize = 0xf890_0020;
const APB_GATES: u32 = 0x7fff;
const SCU_NON_SECURE: usize = 0xf8f0_0054;
const STOP_CORE_1: u32 =
    CpuReset::RESET_CORE_1::SET.value | CpuReset::STOP_CLOCK_OF_CORE_1::SET.value;

/// In order: the boot loader may have left anything in these.
const AT_BOOT: &[(usize, u32)] = &[
    // Core 1 waits in on-chip memory, in the secure state. Stop it before a guest can write there.
    (0xf800_0244, STOP_CORE_1), // A9_CPU_RST_CTRL
    // The DMA controller has no gate to keep one guest from another's channels.
    (0xf800_020c, 1),           // DMAC_RST_CTRL: held in reset
    (0xf800_0910, 0x1f),        // OCM_CFG: all of it at the top of the address space
    (0xf800_0a1c, 0x0002_0202), // L2C_RAM: the value that the vendor requires
    // Every bus master is non-secure.
    (0xf800_0440, 1),      // TZ_DMA_NS
    (0xf800_0444, 0xffff), // TZ_DMA_IRQ_NS
    (0xf800_0448, 0xf),    // TZ_DMA_PERIPH_NS
    (0xf800_0450, 0b11),   // TZ_GEM
    (0xf800_0454, 0b11),   // TZ_SDIO
    (0xf800_0458, 0b11),   // TZ_USB
    (0xf800_0484, 0b11),   // TZ_FPGA_M
    (0xf800_0488, 0xf),    // TZ_FPGA_AFI
    // Everything that they or a guest could reach is secure.
    (TZ_OCM_RAM0, 0),
    (TZ_OCM_RAM1, 0),
    (0xf800_0408, 0), // TZ_OCM
    (TZ_DDR_RAM, 0),
    (SECURITY2_SDIO0, 0),
    (SECURITY3_SDIO1, 0),
    (0xe020_0010, 0), // security4_qspi
    (SECURITY6_APB_SLAVES, 0),
    (0xe020_001c, 0), // security7_smc
    (SECURITY_FSSW_S0, 0),
    (SECURITY_FSSW_S1, 0),
    (0xf890_0028, 0), // security_apb: these registers, the DDR controller and the timers
    (0xf8f0_0050, 1), // SCU access control: core 0 alone
    (SCU_NON_SECURE, ScuNonSecure::GLOBAL_TIMER::SET.value),
];

/// QEMU keeps few of these registers, so tests watch the calls of this function.
#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn write_security_register(address: usize, value: u32) {
    // SAFETY: every address that this crate passes is a control register in a mebibyte that the
    // kernel maps as device memory, and no value makes a device write to memory.
    unsafe { Mmio::unbounded(address) }.write(0, value);
}

/// Writes system-control registers, which are locked again afterwards.
#[inline(never)]
pub fn write_unlocked(writes: &[(usize, u32)]) {
    write_security_register(SLCR_UNLOCK.0, SLCR_UNLOCK.1);
    for &(address, value) in writes {
        write_security_register(address, value);
    }
    write_security_register(SLCR_LOCK.0, SLCR_LOCK.1);
}

pub fn initialise() {
    write_unlocked(AT_BOOT);
    // SAFETY: it reads only the configuration interface's control register, which is mapped.
    let read = |address| unsafe { Mmio::unbounded(address) }.read(0);
    let is_off = debug::disable(read, |address, value| {
        write_security_register(address, value)
    });
    assert!(is_off, "debug is locked on");
}

pub fn expose(old: &Exposure, new: &Exposure) {
    // A guest's memory ends with a segment, and starts within one.
    let below = |address: u32| !(u32::MAX << (address / SEGMENT_SIZE % u32::BITS));
    let segments = below(new.memory.end()) & !below(new.memory.start);
    write_unlocked(&[
        (TZ_DDR_RAM, segments),
        (TZ_OCM_RAM0, new.slices as u32),
        (TZ_OCM_RAM1, (new.slices >> 32) as u32),
        (SECURITY6_APB_SLAVES, new.gates & APB_GATES),
    ]);
    if old.private_timer != new.private_timer {
        let timers = ScuNonSecure::GLOBAL_TIMER::SET
            + ScuNonSecure::PRIVATE_TIMER_AND_WATCHDOG.val(new.private_timer.into());
        write_security_register(SCU_NON_SECURE, timers.value);
    }
    for &(gate, address) in &[
        (gate::SDIO0, SECURITY2_SDIO0),
        (gate::SDIO1, SECURITY3_SDIO1),
        (gate::AXI_GP0, SECURITY_FSSW_S0),
        (gate::AXI_GP1, SECURITY_FSSW_S1),
    ] {
        if (old.gates ^ new.gates) >> gate & 1 != 0 {
            write_security_register(address, new.gates >> gate & 1);
        }
    }
}
