//! What the loader tells the runtime of a TA in C, so that it finds each module's constructors,
//! thread-local variables and exception tables.

use zerocopy::{Immutable, IntoBytes};

/// The variable that points to the [`ModuleInfo`] of each module.
pub const MODULES_SYMBOL: &[u8] = b"__elf_phdr_info";
/// The variable that points to the [`Constructors`] of each. Only OP-TEE 3.9's dev kit has it.
pub const CONSTRUCTORS_SYMBOL: &[u8] = b"__init_fini_info";

/// `ldr x0, [x0, #8]` and `ret`: the function of every TLS descriptor.
pub const DESCRIPTOR_FUNCTION: [u32; 2] = [0xf940_0400, 0xd65f_03c0];

/// The value of either variable: four reserved bytes, a 16-bit count, and the array's address.
pub fn list(count: usize, address: u64) -> [u64; 2] {
    [(count as u64) << 32, address]
}

/// C's `struct dl_phdr_info`.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C)]
pub struct ModuleInfo {
    pub base: u64,
    pub name: u64,
    pub segments: u64,
    pub segment_count: u64,
    pub loads: u64,
    pub unloads_and_thread_locals: [u64; 3],
}

/// C's `struct __init_fini`. The runtime notes in its flags what it has run.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C)]
pub struct Constructors {
    flags: u32,
    counts: [u16; 2],
    arrays: [u64; 2],
}

impl Constructors {
    const VALID: u32 = 1;

    /// Takes a module's base and its [arrays](crate::elf::Elf::function_arrays).
    pub fn new(base: u64, arrays: [[u64; 2]; 2]) -> Self {
        Self {
            flags: Self::VALID,
            counts: arrays.map(|[_, size]| (size / 8) as u16),
            arrays: arrays.map(|[address, _]| base.wrapping_add(address)),
        }
    }
}
