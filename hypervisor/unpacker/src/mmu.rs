//! EL1's MMU, without which no access to data is cached.

use core::ops::Range;

use aarch64_cpu::registers::{MAIR_EL1, Readable, SCTLR_EL1, TCR_EL1, TTBR0_EL1, Writeable};
use ravelin_arch::{address_of, cache, instructions};
use ravelin_unpacker::{BLOCK, MOST_MEMORY};

const ENTRIES: usize = 512;
/// What one table of blocks maps.
const TABLE_SPAN: u64 = BLOCK * ENTRIES as u64;
const ADDRESS_BITS: u64 = 39;

const TABLE: u64 = 0b11;
const INNER_SHAREABLE: u64 = 0b11 << 8;
const ACCESSED: u64 = 1 << 10;
/// A block of MAIR_EL1's first type, which EL1 alone may read and write.
const RAM_BLOCK: u64 = 0b01 | INNER_SHAREABLE | ACCESSED;
const NEVER_EXECUTE: u64 = 0b11 << 53;

#[repr(C, align(4096))]
struct Table([u64; ENTRIES]);

/// The root, and a table of blocks for each side of a 1 GiB boundary.
static mut TABLES: [Table; 3] = [const { Table([0; _]) }; _];
const _: () = assert!(MOST_MEMORY <= TABLE_SPAN);

/// The MMU and the caches are on.
pub struct Enabled {
    first_sctlr: u64,
}

/// Maps `memory` at its own address, and nothing else, so that speculation reaches no device.
///
/// # Safety
/// 1. The MMU is off, and this is the only call.
/// 2. `memory` is RAM, of at most [`MOST_MEMORY`], and its first 2 MiB block holds this program.
pub unsafe fn enable(memory: Range<u64>) -> Enabled {
    let tables = &raw mut TABLES;
    // SAFETY: the caller guarantees that this runs once, and nothing else names the static.
    let [root, leaves @ ..] = unsafe { &mut *tables };
    for block in memory.clone().step_by(BLOCK as usize) {
        let index = (block / TABLE_SPAN) as usize;
        let leaf = &mut leaves[index % 2];
        let execute = if block == memory.start {
            0
        } else {
            NEVER_EXECUTE
        };
        leaf.0[(block % TABLE_SPAN / BLOCK) as usize] = block | RAM_BLOCK | execute;
        root.0[index] = (&raw const *leaf).expose_provenance() as u64 | TABLE;
    }
    MAIR_EL1.write(
        MAIR_EL1::Attr0_Normal_Outer::WriteBack_NonTransient_ReadWriteAlloc
            + MAIR_EL1::Attr0_Normal_Inner::WriteBack_NonTransient_ReadWriteAlloc,
    );
    TCR_EL1.write(
        TCR_EL1::T0SZ.val(64 - ADDRESS_BITS)
            + TCR_EL1::TG0::KiB_4
            + TCR_EL1::IRGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable
            + TCR_EL1::ORGN0::WriteBack_ReadAlloc_WriteAlloc_Cacheable
            + TCR_EL1::SH0::Inner
            + TCR_EL1::EPD1::DisableTTBR1Walks
            + TCR_EL1::T1SZ.val(64 - ADDRESS_BITS)
            + TCR_EL1::TG1::KiB_4
            + TCR_EL1::IPS::Bits_40,
    );
    TTBR0_EL1.set((&raw const *root).expose_provenance() as u64);
    let first_sctlr = SCTLR_EL1.get();
    let on = SCTLR_EL1::M::Enable + SCTLR_EL1::C::Cacheable + SCTLR_EL1::I::Cacheable;
    // Lines cached by an earlier boot stage would hide what we have written past the cache.
    cache::flush(address_of!(__image_start)..address_of!(__image_end));
    // SAFETY: the tables map this program at its own address, so every pointer stays valid.
    unsafe {
        instructions!(
            "isb", "tlbi vmalle1", "dsb nsh", "isb", "msr sctlr_el1, {}", "isb";
            in on.modify(first_sctlr)
        );
    }
    Enabled { first_sctlr }
}

impl Enabled {
    /// Turns the MMU and the caches off again, and enters a kernel.
    ///
    /// # Safety
    /// A kernel is at `entry`, cleaned to the point of coherency.
    pub unsafe fn leave(self, entry: u64, device_tree: u64) -> ! {
        // SAFETY: this code runs at its physical address, and touches no memory once the MMU is off.
        unsafe {
            core::arch::asm!(
                "msr sctlr_el1, {sctlr}",
                "isb",
                "tlbi vmalle1",
                "ic iallu",
                "dsb nsh",
                "isb",
                "br {entry}",
                sctlr = in(reg) self.first_sctlr,
                entry = in(reg) entry,
                in("x0") device_tree,
                in("x1") 0_u64,
                in("x2") 0_u64,
                in("x3") 0_u64,
                options(noreturn, nostack),
            )
        }
    }
}
