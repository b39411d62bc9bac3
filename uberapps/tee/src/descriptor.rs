//! Entries of AArch64's stage 1 translation tables, with 4 KiB pages (Arm ARM, section D8.3).

/// The size of a page, and of a table.
pub const PAGE: usize = 4096;
/// The entries in a table.
pub const ENTRIES: usize = PAGE / size_of::<u64>();

/// The entry maps something.
pub const VALID: u64 = 1;
/// It names a table or, at level 3, a page.
const NOT_BLOCK: u64 = 1 << 1;
/// AP\[1\]: EL0 may access the page.
pub const USER: u64 = 1 << 6;
/// AP\[2\]: nothing may write to the page.
pub const READ_ONLY: u64 = 1 << 7;
const INNER_SHAREABLE: u64 = 0b11 << 8;
const ACCESSED: u64 = 1 << 10;
/// nG: the TLB tags the translation with the current ASID.
pub const NOT_GLOBAL: u64 = 1 << 11;
/// The bits that hold the address of the page or the table.
pub const ADDRESS: u64 = 0xffff_ffff_f000;
/// PXN: EL1 may not execute the page.
pub const KERNEL_EXECUTE_NEVER: u64 = 1 << 53;
/// UXN: EL0 may not execute the page.
pub const USER_EXECUTE_NEVER: u64 = 1 << 54;
/// A software bit: the TA may pass the page to another, and so cannot count on its contents.
pub const SHARED: u64 = 1 << 55;
/// A software bit: the page is Linux's.
pub const GUEST_MEMORY: u64 = 1 << 56;

/// Points to a table of the next level.
pub const TABLE: u64 = VALID | NOT_BLOCK;
/// Memory of attribute 0, which is write-back.
const MEMORY: u64 = VALID | INNER_SHAREABLE | ACCESSED;
/// A block of the kernel's data.
pub const KERNEL_BLOCK: u64 = MEMORY | KERNEL_EXECUTE_NEVER | USER_EXECUTE_NEVER;
/// A page of the kernel's image.
pub const KERNEL_PAGE: u64 = MEMORY | NOT_BLOCK | USER_EXECUTE_NEVER;
const USER_PAGE: u64 = MEMORY | NOT_BLOCK | USER | NOT_GLOBAL | KERNEL_EXECUTE_NEVER;
/// A page that a TA can read and write.
pub const DATA: u64 = USER_PAGE | USER_EXECUTE_NEVER;
/// A page that a TA can read and execute.
pub const CODE: u64 = USER_PAGE | READ_ONLY;

/// The index of `address` in its table of `level`, which is 1 for the root.
pub fn index(address: u64, level: u32) -> usize {
    (address >> (12 + 9 * (3 - level))) as usize % ENTRIES
}
