//! The secure world's translation tables, in the short-descriptor format.
//!
//! | Addresses | Hold |
//! |---|---|
//! | first 32 MiB | the current task, and from 16 MiB a window of 1 MiB for each of its mappings |
//! | from 1 GiB | guests' RAM, non-secure and cached |
//! | from 2 GiB | the same, uncached |
//! | the rest | secure memory and devices, at their physical addresses |
//!
//! Table walks go through the data cache, so a change needs only a barrier.

use ravelin_tz_platform::config::{Partition, TASK_ADDRESSES};
use ravelin_tz_platform::{Layout, Range};
use ravelin_tz_sdk::abi::{MAX_MAPPINGS, MAX_OBJECT_PAGES, PAGE_SIZE};

use super::{SCTLR_AT_RESET, cache, data_barrier, instruction_barrier, write_cp15};

pub const CACHED_RAM: u32 = 1 << 30;
pub const UNCACHED_RAM: u32 = 2 << 30;

const SECTION: u32 = 1 << 20;
const PAGE: u32 = PAGE_SIZE as u32;
const FIRST_WINDOW: usize = 16;
const PROGRAM_TABLES: usize = (TASK_ADDRESSES.size / SECTION) as usize;

/// In a first-level entry.
mod first {
    pub const TABLE: u32 = 0b01;
    pub const TABLE_NON_SECURE: u32 = 1 << 3;
    /// A section that only the kernel may read and write, and nobody execute.
    pub const DATA: u32 = 0b10 | 1 << 4 | 1 << 10;
    pub const NON_SECURE: u32 = 1 << 19;
    pub const CACHED: u32 = 1 << 12 | 0b11 << 2;
    pub const UNCACHED: u32 = 1 << 12;
    pub const DEVICE: u32 = 1 << 2;
    /// The domain of everything that can reach a guest's memory.
    pub const GUEST_DOMAIN: u32 = 1 << 5;
}

/// In a page's entry.
pub mod page {
    pub(super) const VALID: u32 = 0b10;
    pub(super) const NEVER_EXECUTE: u32 = 1;
    pub(super) const KERNEL: u32 = 0b01 << 4;
    pub(super) const TASK: u32 = 0b11 << 4 | 1 << 11;
    pub const READ_ONLY: u32 = 1 << 9;
    pub const CACHED: u32 = 1 << 6 | 0b11 << 2;
    pub const UNCACHED: u32 = 1 << 6;
    pub const DEVICE: u32 = 1 << 2;
}

const TTBR_CACHED_WALK: u32 = 1 << 6 | 1 << 3;
const TTBCR_SPLIT_AT_32_MIB: u32 = 7;
const SCTLR_MMU_CACHES_PREDICTION: u32 = 1 << 0 | 1 << 2 | 1 << 11 | 1 << 12;

#[repr(C, align(1024))]
struct Pages([u32; MAX_OBJECT_PAGES]);

impl Pages {
    const EMPTY: Self = Self([0; MAX_OBJECT_PAGES]);

    fn entry(&self) -> u32 {
        (&raw const *self) as u32 | first::TABLE
    }
}

unsafe extern "C" {
    safe static __kernel_start: [u8; 0];
    safe static __code_end: [u8; 0];
    safe static __stack_guard: [u8; 0];
}

#[repr(C, align(16384))]
pub struct KernelTables {
    sections: [u32; 4096],
    first_mebibyte: Pages,
}

impl KernelTables {
    pub const EMPTY: Self = Self {
        sections: [0; 4096],
        first_mebibyte: Pages::EMPTY,
    };

    #[inline(never)]
    fn map(&mut self, range: Range, physical: u32, attributes: u32) {
        let entries = self
            .sections
            .iter_mut()
            .skip((range.start / SECTION) as usize);
        let mut entry = physical & !(SECTION - 1) | first::DATA | attributes;
        for slot in entries.take(range.size.div_ceil(SECTION) as usize) {
            *slot = entry;
            entry = entry.wrapping_add(SECTION);
        }
    }

    /// Fills the tables, and turns the MMU and the caches on.
    pub fn enable(&'static mut self, layout: &Layout) {
        let guests = first::NON_SECURE | first::GUEST_DOMAIN;
        self.map(layout.secure, layout.secure.start, first::CACHED);
        self.map(
            Range::new(CACHED_RAM, 1 << 30),
            layout.ram,
            guests | first::CACHED,
        );
        self.map(
            Range::new(UNCACHED_RAM, 1 << 30),
            layout.ram,
            guests | first::UNCACHED,
        );
        for &device in layout.devices {
            self.map(Range::new(device, 1), device, first::DEVICE);
        }

        let start = __kernel_start.as_ptr() as u32;
        for (address, entry) in (start..).step_by(PAGE_SIZE).zip(&mut self.first_mebibyte.0) {
            let is_code = address < __code_end.as_ptr() as u32;
            let access = if is_code {
                page::READ_ONLY
            } else {
                page::NEVER_EXECUTE
            };
            if address != __stack_guard.as_ptr() as u32 {
                *entry = address | page::VALID | page::KERNEL | page::CACHED | access;
            }
        }
        self.sections[(start / SECTION) as usize] = self.first_mebibyte.entry();

        let base = self.sections.as_ptr() as u32 | TTBR_CACHED_WALK;
        // SAFETY: the tables last for ever, and map the kernel where it already runs.
        unsafe {
            write_cp15!("c2, c0, 2", TTBCR_SPLIT_AT_32_MIB);
            write_cp15!("c2, c0, 0", base);
            write_cp15!("c2, c0, 1", base);
            write_cp15!("c13, c0, 1", 0);
            allow_guest_memory(true);
            discard_translations();
            cache::discard_instructions();
            write_cp15!("c1, c0, 0", SCTLR_AT_RESET | SCTLR_MMU_CACHES_PREDICTION);
        }
        instruction_barrier();
    }
}

/// While this is off, not even speculation brings guests' memory into the caches.
pub fn allow_guest_memory(allow: bool) {
    let domains: u32 = if allow { 0b0101 } else { 0b0001 };
    // SAFETY: DACR keeps the kernel's own domain checked and open.
    unsafe { write_cp15!("c3, c0, 0", domains) };
    instruction_barrier();
}

/// Makes changes to the secure world's tables take effect.
#[inline(never)]
pub fn discard_translations() {
    data_barrier();
    // SAFETY: TLBIALL and BPIALL drop only copies.
    unsafe {
        write_cp15!("c8, c7, 0", 0);
        write_cp15!("c7, c5, 6", 0);
    }
    data_barrier();
    instruction_barrier();
}

/// A task's tables.
#[repr(C)]
pub struct AddressSpace {
    sections: [u32; FIRST_WINDOW + MAX_MAPPINGS],
    program: [Pages; PROGRAM_TABLES],
    windows: [Pages; MAX_MAPPINGS],
}

impl AddressSpace {
    pub const EMPTY: Self = Self {
        sections: [0; FIRST_WINDOW + MAX_MAPPINGS],
        program: [Pages::EMPTY; PROGRAM_TABLES],
        windows: [Pages::EMPTY; MAX_MAPPINGS],
    };

    /// No page is both writable and executable.
    pub fn map_program(&mut self, task: &Partition) {
        for offset in (0..task.memory.size / PAGE).map(|page| page * PAGE) {
            let address = task.memory.start + offset;
            let table = &mut self.program[((address - TASK_ADDRESSES.start) / SECTION) as usize];
            let is_data = offset < task.writable_size;
            let access = if is_data {
                page::NEVER_EXECUTE
            } else {
                page::READ_ONLY
            };
            table.0[(address % SECTION / PAGE) as usize] =
                (task.physical_start + offset) | page::VALID | page::TASK | page::CACHED | access;
            self.sections[(address / SECTION) as usize] = table.entry();
        }
    }

    pub fn window_address(window: usize) -> u32 {
        (FIRST_WINDOW + window) as u32 * SECTION
    }

    /// Fills a closed window with `count` pages from `start`.
    pub fn fill_window(&mut self, window: usize, start: u32, count: usize, attributes: u32) {
        let entry = start | page::VALID | page::TASK | page::NEVER_EXECUTE | attributes;
        for (index, slot) in self.windows[window].0.iter_mut().enumerate() {
            *slot = if index < count {
                entry.wrapping_add(index as u32 * PAGE)
            } else {
                0
            };
        }
        data_barrier();
    }

    /// Opens a window, or changes the world whose cache lines it sees.
    pub fn open_window(&mut self, window: usize, non_secure: bool) {
        let world = if non_secure {
            first::TABLE_NON_SECURE
        } else {
            0
        };
        self.sections[FIRST_WINDOW + window] =
            self.windows[window].entry() | first::GUEST_DOMAIN | world;
    }

    pub fn close_window(&mut self, window: usize) {
        self.sections[FIRST_WINDOW + window] = 0;
    }

    /// The value of TTBR0 for these tables.
    pub fn root(&self) -> u32 {
        self.sections.as_ptr() as u32 | TTBR_CACHED_WALK
    }
}

/// Switches to a task's tables. The caller has just made a data barrier, as the Cortex-A9's
/// erratum 754322 needs.
///
/// # Safety
/// `root` must come from an [`AddressSpace`] that lasts, and always with the same non-zero `tag`.
#[inline(always)]
pub unsafe fn activate(root: u32, tag: u32) {
    // SAFETY: the kernel's own addresses are in the other table. No task has tag 0, so nothing
    // is cached under a task's tag while the root changes.
    unsafe {
        write_cp15!("c13, c0, 1", 0);
        instruction_barrier();
        write_cp15!("c2, c0, 0", root);
        data_barrier();
        instruction_barrier();
        write_cp15!("c13, c0, 1", tag);
    }
    instruction_barrier();
}
