//! What the loader tells the runtime of a TA in C, so that it finds each module's constructors,
//! thread-local variables and exception tables.

use zerocopy::IntoBytes;

use crate::elf::Width;

/// The variable that points to the [`ModuleInfo`] of each module.
pub const MODULES_SYMBOL: &[u8] = b"__elf_phdr_info";
/// The variable that points to the [`Constructors`] of each. Only OP-TEE 3.9's dev kit has it.
pub const CONSTRUCTORS_SYMBOL: &[u8] = b"__init_fini_info";

/// `ldr x0, [x0, #8]` and `ret`: the function of every TLS descriptor.
pub const DESCRIPTOR_FUNCTION: [u32; 2] = [0xf940_0400, 0xd65f_03c0];

/// The size of the largest record.
pub const RECORD_SIZE: usize = 64;

/// A C structure. Its fields are given so that each is aligned.
pub type Record = heapless::Vec<u8, RECORD_SIZE>;

/// Takes each field with its size in bytes.
fn record(fields: &[(u64, usize)]) -> Record {
    let bytes = fields
        .iter()
        .flat_map(|(value, size)| &value.as_bytes()[..*size]);
    bytes.copied().collect()
}

/// The value of either variable.
pub fn list(width: Width, count: usize, array: u64) -> Record {
    record(&[(0, 4), (count as u64, 4), (array, width.bytes())])
}

/// C's `struct dl_phdr_info`.
pub struct ModuleInfo {
    pub base: u64,
    pub name: u64,
    pub segments: u64,
    pub segment_count: u16,
    /// Zero if it has no thread-local variables.
    pub number: u64,
}

impl ModuleInfo {
    pub fn record(&self, width: Width) -> Record {
        let word = |value| (value, width.bytes());
        let (loads, unloads) = ((1, 8), (0, 8));
        record(&[
            word(self.base),
            word(self.name),
            word(self.segments),
            word(self.segment_count.into()),
            loads,
            unloads,
            word(self.number),
            word(0),
        ])
    }
}

/// C's `struct __init_fini`, from a module's [arrays](crate::elf::Elf::function_arrays). The runtime
/// notes in its flags what it has run.
pub struct Constructors(pub [[u64; 2]; 2]);

impl Constructors {
    const VALID: u64 = 1;

    pub fn record(&self, width: Width, base: u64) -> Record {
        let [init, fini] = self
            .0
            .map(|[address, _]| (base.wrapping_add(address), width.bytes()));
        let [inits, finis] = self.0.map(|[_, size]| (size / width.bytes() as u64, 2));
        record(&[(Self::VALID, 4), inits, finis, init, fini])
    }
}
