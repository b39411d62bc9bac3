//! The processor's system registers.

use core::arch::asm;

use crate::mpu::Region;

/// A memory-mapped register that trusted code owns.
#[derive(Clone, Copy)]
pub struct Register(u32);

impl Register {
    /// The register at `address`.
    ///
    /// # Safety
    /// It, and any that [`Self::at`] derives from it, must be an aligned device register, and its
    /// users must not program it to write memory that Rust owns.
    pub const unsafe fn new(address: u32) -> Self {
        Self(address)
    }

    /// The register `offset` bytes on, in the same device.
    pub const fn at(self, offset: u32) -> Self {
        Self(self.0 + offset)
    }

    /// Reads it.
    pub fn read(self) -> u32 {
        // SAFETY: `new` was promised a device register.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    /// Writes it.
    pub fn write(self, value: u32) {
        // SAFETY: `new` was promised a device register.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }

    /// Replaces the bits in `mask`.
    pub fn update(self, mask: u32, value: u32) {
        self.write(self.read() & !mask | value);
    }
}

// SAFETY: the System Control Space, which the kernel alone writes.
const SYSTEM: Register = unsafe { Register::new(0xe000_e000) };
const SYST_CSR: Register = SYSTEM.at(0x010);
const SYST_RVR: Register = SYSTEM.at(0x014);
const SYST_CVR: Register = SYSTEM.at(0x018);
pub const NVIC_ISER: Register = SYSTEM.at(0x100);
pub const NVIC_IPR: Register = SYSTEM.at(0x400);
const ICSR: Register = SYSTEM.at(0xd04);
const VTOR: Register = SYSTEM.at(0xd08);
const AIRCR: Register = SYSTEM.at(0xd0c);
pub const SHPR3: Register = SYSTEM.at(0xd20);
const SHCSR: Register = SYSTEM.at(0xd24);
pub const CFSR: Register = SYSTEM.at(0xd28);
pub const MMFAR: Register = SYSTEM.at(0xd34);
pub const BFAR: Register = SYSTEM.at(0xd38);
const CPACR: Register = SYSTEM.at(0xd88);
const MPU_CTRL: Register = SYSTEM.at(0xd94);
const MPU_RNR: Register = SYSTEM.at(0xd98);
const MPU_RBAR: Register = SYSTEM.at(0xd9c);
const MPU_RASR: Register = SYSTEM.at(0xda0);
pub const STIR: Register = SYSTEM.at(0xf00);
const FPCCR: Register = SYSTEM.at(0xf34);

/// The number of the exception being handled, or zero in a task.
#[inline(always)]
pub fn exception() -> u32 {
    let number;
    // SAFETY: reading IPSR has no effect.
    unsafe { asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags)) };
    number
}

/// Whether an exception is being handled.
#[inline(always)]
pub fn in_handler() -> bool {
    exception() != 0
}

pub fn task_stack_pointer() -> u32 {
    let pointer;
    // SAFETY: reading PSP has no effect.
    unsafe { asm!("mrs {}, psp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[inline(always)]
pub fn synchronise() {
    // SAFETY: barriers have no other effect.
    unsafe { asm!("dsb", "isb", options(nostack, preserves_flags)) };
}

#[inline(always)]
pub fn pend_switch() {
    const PENDSVSET: u32 = 1 << 28;
    ICSR.write(PENDSVSET);
    synchronise();
}

pub fn load(Region(base, attributes): Region) {
    // Off while it moves, so that the old size never applies at the new base.
    MPU_RNR.write(base % 8);
    MPU_RASR.write(0);
    MPU_RBAR.write(base);
    MPU_RASR.write(attributes);
    synchronise();
}

/// Takes over the exceptions, and turns the FPU and the MPU on.
pub fn protect(regions: impl Iterator<Item = Region>) {
    const ALL_FAULTS: u32 = 0b111 << 16;
    const FULL_FPU_ACCESS: u32 = 0xf << 20;
    /// Not lazily: a lazy push would come after the frame was copied.
    const SAVE_FPU_ON_ENTRY: u32 = 1 << 31;
    const ENABLE_OVER_DEFAULT_MAP: u32 = 0b101;
    VTOR.write(super::program().code.start);
    SHCSR.write(ALL_FAULTS);
    CPACR.write(FULL_FPU_ACCESS);
    FPCCR.write(SAVE_FPU_ON_ENTRY);
    regions.for_each(load);
    MPU_CTRL.write(ENABLE_OVER_DEFAULT_MAP);
    synchronise();
}

/// Starts a tick every `period` cycles, if SysTick can count that and leave time for tasks.
pub fn start_tick(period: u32) -> Option<()> {
    const CORE_CLOCK: u32 = 1 << 2;
    const INTERRUPT_AND_RUN: u32 = 0b11;
    SYST_RVR.write(Some(period).filter(|period| (500..=1 << 24).contains(period))? - 1);
    SYST_CVR.write(0);
    SYST_CSR.write(0);
    SYST_CSR.write(CORE_CLOCK | INTERRUPT_AND_RUN);
    Some(())
}

/// Stops the tick, and forgets one that is pending.
pub fn stop_tick() {
    const PENDSTCLR: u32 = 1 << 25;
    const CORE_CLOCK: u32 = 1 << 2;
    SYST_CSR.write(CORE_CLOCK);
    ICSR.write(PENDSTCLR);
    synchronise();
}

pub fn reset() -> ! {
    const KEY_AND_SYSRESETREQ: u32 = 0x05fa_0004;
    synchronise();
    AIRCR.write(KEY_AND_SYSRESETREQ);
    loop {
        synchronise();
    }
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
