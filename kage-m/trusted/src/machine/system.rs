//! The processor's system registers: those that `cortex-m` has calls for, and typed fields for the
//! rest. Section numbers refer to the Armv7-M Architecture Reference Manual.

use core::arch::asm;

use cortex_m::peripheral::scb::Exception;
use cortex_m::peripheral::{Peripherals, SCB};
use ravelin_hal::{LocalRegisterCopy, Mmio, Register, register_bitfields};

use crate::mpu::{RBAR, Region};

register_bitfields![u32,
    // B3.2.15
    pub CFSR [
        DACCVIOL OFFSET(1) NUMBITS(1) [],
        MSTKERR OFFSET(4) NUMBITS(1) [],
        MMARVALID OFFSET(7) NUMBITS(1) [],
        STKERR OFFSET(12) NUMBITS(1) [],
        BFARVALID OFFSET(15) NUMBITS(1) [],
        UNDEFINSTR OFFSET(16) NUMBITS(1) [],
    ],
    // B3.2.21
    FPCCR [
        LSPEN OFFSET(30) NUMBITS(1) [],
        ASPEN OFFSET(31) NUMBITS(1) [],
    ],
    // B3.5.6
    MPU_CTRL [
        ENABLE OFFSET(0) NUMBITS(1) [],
        PRIVDEFENA OFFSET(2) NUMBITS(1) [],
    ],
];

// SAFETY: this page is the System Control Space. It holds no Rust object, and none of its registers
// starts a transfer to memory.
const SYSTEM: Mmio = unsafe { Mmio::new(0xe000_e000) };
const VTOR: u32 = 0xd08;
const FAULT_STATUS: Register<CFSR::Register> = Register::at(0xd28);
const MMFAR: u32 = 0xd34;
const BFAR: u32 = 0xd38;
const MPU_CONTROL: Register<MPU_CTRL::Register> = Register::at(0xd94);
const MPU_RNR: u32 = 0xd98;
const MPU_RBAR: u32 = 0xd9c;
const MPU_RASR: u32 = 0xda0;
const FPU_CONTEXT_CONTROL: Register<FPCCR::Register> = Register::at(0xf34);

/// The processor's own peripherals.
#[inline(always)]
pub fn core() -> Peripherals {
    // SAFETY: only this kernel can write them, and its entries do not preempt each other.
    unsafe { Peripherals::steal() }
}

/// The number of the exception being handled, or zero in a task.
#[inline(always)]
pub fn exception() -> u32 {
    let number;
    // SAFETY: reading IPSR changes nothing.
    unsafe { asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags)) };
    number
}

/// Whether an exception is being handled.
#[inline(always)]
pub fn in_handler() -> bool {
    exception() != 0
}

/// Makes earlier writes to system registers take effect before the next instruction.
#[inline(always)]
pub fn synchronise() {
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// Asks for a context switch, which happens once nothing masks PendSV.
#[inline(always)]
pub fn pend_switch() {
    SCB::set_pendsv();
    synchronise();
}

/// What the processor recorded about a fault.
pub struct Fault {
    pub status: LocalRegisterCopy<u32, CFSR::Register>,
    /// The address of a data access that the MPU denied.
    pub denied_by_mpu: Option<u32>,
    /// The address of a data access that the bus refused.
    pub refused_by_bus: Option<u32>,
}

impl Fault {
    pub fn read() -> Self {
        let status = FAULT_STATUS.read(SYSTEM);
        let is_denied = status.matches_all(CFSR::DACCVIOL::SET + CFSR::MMARVALID::SET);
        Self {
            status,
            denied_by_mpu: is_denied.then(|| SYSTEM.read(MMFAR)),
            refused_by_bus: status.is_set(CFSR::BFARVALID).then(|| SYSTEM.read(BFAR)),
        }
    }

    /// Clears the record, so that the next fault is not confused with this one.
    pub fn clear(self) {
        SYSTEM.write(FAULT_STATUS.offset, self.status.get());
    }
}

/// Replaces one MPU region.
pub fn load(Region(base, attributes): Region) {
    // Off while it moves, so that the old size never applies at the new base.
    SYSTEM.write(MPU_RNR, RBAR::REGION.read(base));
    SYSTEM.write(MPU_RASR, 0);
    SYSTEM.write(MPU_RBAR, base);
    SYSTEM.write(MPU_RASR, attributes);
    synchronise();
}

/// Takes over the exceptions with the table at `vectors`, and turns the FPU and the MPU on.
pub fn protect(vectors: u32, regions: impl Iterator<Item = Region>) {
    let mut scb = core().SCB;
    SYSTEM.write(VTOR, vectors);
    scb.enable(Exception::MemoryManagement);
    scb.enable(Exception::BusFault);
    scb.enable(Exception::UsageFault);
    scb.set_fpu_access_mode(cortex_m::peripheral::scb::FpuAccessMode::Enabled);
    // A lazy push of the FPU's registers would come after the frame was copied.
    FPU_CONTEXT_CONTROL.write(SYSTEM, FPCCR::ASPEN::SET + FPCCR::LSPEN::CLEAR);
    regions.for_each(load);
    MPU_CONTROL.write(SYSTEM, MPU_CTRL::ENABLE::SET + MPU_CTRL::PRIVDEFENA::SET);
    synchronise();
}

/// Gives an emulator or debugger the exit status. With neither, the core locks up, as a halt.
pub fn halt(status: u32) -> ! {
    const EXIT_EXTENDED: u32 = 0x20;
    const APPLICATION_EXIT: u32 = 0x2_0026;
    let block = [APPLICATION_EXIT, status];
    // SAFETY: the semihosting call only reads `block`, and nothing runs afterwards.
    unsafe {
        asm!("cpsid f", "bkpt #0xab", "2: wfi", "b 2b", in("r0") EXIT_EXTENDED, in("r1") &block, options(noreturn))
    }
}
