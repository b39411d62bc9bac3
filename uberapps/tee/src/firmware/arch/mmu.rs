//! The kernel's own translation tables, and maintenance of the TLB and the caches.

use core::arch::asm;

use aarch64_cpu::asm::barrier::{self, ISH, ISHST, SY};
use aarch64_cpu::registers::TTBR0_EL1;
use ravelin_abi::tee::payload::BASE;
use ravelin_tee::descriptor::{self, ENTRIES, PAGE};
use tock_registers::register_bitfields;

/// Where the kernel sees Linux's address 0.
pub const GUEST_WINDOW: u64 = 32 << 30;
pub const GUEST_WINDOW_SIZE: u64 = 8 << 30;

register_bitfields![u64,
    /// The cache type register, which `aarch64-cpu` lacks.
    CTR_EL0 [
        /// Log2 of the number of 4-byte words in the smallest data cache line.
        DminLine OFFSET(16) NUMBITS(4) [],
    ],
];

// The tables are in `entry.S`, and the bounds are in `tee.ld`.
unsafe extern "C" {
    static kernel_root: [u64; ENTRIES];
    static mut kernel_pages: [u64; ENTRIES];
    static __text_end: u8;
    static __rodata_end: u8;
}

/// The kernel's pointer to an address of Linux's.
pub fn guest_pointer(address: u64) -> *mut u8 {
    (GUEST_WINDOW + address) as *mut u8
}

/// Makes the kernel's code read-only, and all else not executable. The image starts with neither.
pub fn protect_kernel() {
    let (text_end, rodata_end) = (&raw const __text_end as u64, &raw const __rodata_end as u64);
    for (index, address) in (BASE..).step_by(PAGE).take(ENTRIES).enumerate() {
        let mut entry = address | descriptor::KERNEL_PAGE;
        if address < rodata_end {
            entry |= descriptor::READ_ONLY;
        }
        if address >= text_end {
            entry |= descriptor::KERNEL_EXECUTE_NEVER;
        }
        // SAFETY: no reference to the table exists. The entry keeps its address, and loses only
        // rights that the kernel never uses.
        unsafe { (&raw mut kernel_pages[index]).write_volatile(entry) };
    }
    // SAFETY: dropping cached translations changes no memory.
    unsafe {
        asm!(
            "dsb ishst",
            "tlbi vmalle1is",
            "dsb ish",
            "isb",
            options(nostack)
        )
    };
}

pub fn map_kernel(root: &mut [u64; ENTRIES]) {
    // SAFETY: the table is complete in the image, and nothing writes to it.
    *root = unsafe { kernel_root };
}

/// The store is volatile so that a table walker never sees half of it.
pub fn set_entry(entry: &mut u64, value: u64) {
    // SAFETY: the pointer comes from an exclusive reference.
    unsafe { core::ptr::from_mut(entry).write_volatile(value) };
}

/// Makes new table entries visible to every core's walker.
pub fn publish_entries() {
    barrier::dsb(ISHST);
    barrier::isb(SY);
}

/// Makes every core drop an address space's translations.
pub fn invalidate_tlb(asid: u16) {
    // TLBI takes the ASID in the same bits as TTBR0 does.
    let operand = TTBR0_EL1::ASID.val(asid.into()).value;
    // SAFETY: dropping cached translations changes no memory.
    unsafe {
        asm!("dsb ishst", "tlbi aside1is, {}", "dsb ish", "isb", in(reg) operand, options(nostack))
    };
}

/// Makes instructions that were just written visible to every core.
pub fn publish_code(code: &[u8]) {
    let cache_type: u64;
    // SAFETY: reading CTR_EL0 has no side effect.
    unsafe { asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack)) };
    let line = 4 << CTR_EL0::DminLine.read(cache_type);
    let range = code.as_ptr_range();
    for address in (range.start.addr() & !(line - 1)..range.end.addr()).step_by(line) {
        // SAFETY: the line overlaps `code`, so it is mapped, and cleaning it changes no data.
        unsafe { asm!("dc cvau, {}", in(reg) address, options(nostack)) };
    }
    barrier::dsb(ISH);
    // SAFETY: dropping cached instructions changes no memory.
    unsafe { asm!("ic ialluis", "dsb ish", "isb", options(nostack)) };
}
