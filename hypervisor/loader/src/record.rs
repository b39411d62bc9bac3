//! Writing the boot record, which tells the hypervisor what its loader has placed where.

use core::ops::Range;

use ravelin_abi::boot::{BootRecord, MAGIC};
use ravelin_abi::tee::Placement;
use ravelin_signed_image::Part;

/// What a loader has placed in RAM.
#[derive(Clone, Debug)]
pub struct Loaded<'a> {
    /// All of the cores' RAM, with the hypervisor's share.
    pub ram: Range<u64>,
    /// The guest's kernel, where it lies now. The loader's addresses must be physical ones.
    pub kernel: &'a [u8],
    /// Where the hypervisor must move the kernel, and enter it.
    pub kernel_address: u64,
    /// Whether the kernel is 64-bit.
    pub is_64_bit: bool,
    /// The address of the guest's device tree or ATAGS.
    pub boot_data: u64,
    /// The TEEs.
    pub tees: &'a [Placement],
    /// The manifest that describes this boot, or nothing.
    pub manifest: &'a [u8],
}

impl Loaded<'_> {
    /// Writes all of `record` but the slot and the secret. It starts a board's `Handover`.
    ///
    /// The record is written in place, since a move would leave a copy of the secret behind.
    ///
    /// # Panics
    /// If there are more TEEs, or the manifest is longer, than a record holds.
    pub fn write_record<Handover>(&self, record: &mut BootRecord) {
        record.magic = MAGIC;
        record.size = size_of::<Handover>() as u32;
        record.ram_start = self.ram.start;
        record.ram_size = self.ram.end - self.ram.start;
        record.kernel_source = self.kernel.as_ptr().expose_provenance() as u64;
        record.kernel_size = self.kernel.len() as u64;
        record.kernel_address = self.kernel_address;
        record.kernel_width = if self.is_64_bit { 64 } else { 32 };
        record.boot_data = self.boot_data;
        record.tees[..self.tees.len()].copy_from_slice(self.tees);
        record.provenance.head[..self.manifest.len()].copy_from_slice(self.manifest);
    }
}

/// The record's entry for the TEE in `part`, which has `memory` and is copied to its start.
pub fn tee_placement(part: Part<'_>, bytes: &[u8], memory: Range<u64>) -> Placement {
    Placement {
        address: memory.start,
        size: memory.end - memory.start,
        part_size: bytes.len() as u64,
        measurement: *part.digest(),
    }
}
