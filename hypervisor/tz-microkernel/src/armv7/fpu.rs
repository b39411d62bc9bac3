//! A partition's floating-point registers, laid out for fpu.S.

#[derive(Clone, Default, Hash)]
#[repr(C)]
pub struct FpuRegisters {
    fpexc: u32,
    fpscr: u32,
    doubles: [[u32; 2]; 32],
}

// SAFETY: fpu.S defines these. Each touches no memory but its argument. The kernel is compiled for
// software floating point, so it keeps nothing in the FPU.
unsafe extern "C" {
    pub safe fn save_fpu(registers: &mut FpuRegisters);
    pub safe fn load_fpu(registers: &FpuRegisters);
    pub safe fn open_fpu();
    pub safe fn close_fpu();
}
