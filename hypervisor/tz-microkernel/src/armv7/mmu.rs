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

use aarch32_cpu::asm::{dsb, isb};
use aarch32_cpu::register::dacr::DomainAccess;
use aarch32_cpu::register::ttbr0::Region;
use aarch32_cpu::register::{BpIAll, Contextidr, Dacr, Sctlr, SysRegWrite, TlbIAll, Ttbr0};
use ravelin_hal::{FieldValue, register_bitfields};
use ravelin_tz_platform::config::{Partition, TASK_ADDRESSES};
use ravelin_tz_platform::{Layout, Range};
use ravelin_tz_sdk::abi::{MAX_MAPPINGS, MAX_OBJECT_PAGES, PAGE_SIZE};

use super::cache;
use super::registers::{SCTLR_AT_RESET, Ttbcr, Ttbr1};
use crate::arch::{CACHED_RAM, MemoryType, UNCACHED_RAM, Window};

const SECTION: u32 = 1 << 20;
const PAGE: u32 = PAGE_SIZE as u32;
const FIRST_WINDOW: usize = 16;
const TASK_SECTIONS: usize = FIRST_WINDOW + MAX_MAPPINGS;
const PROGRAM_TABLES: usize = (TASK_ADDRESSES.size / SECTION) as usize;

const KERNEL_DOMAIN: usize = 0;
/// The domain of every mapping that can reach a guest's memory.
const GUEST_DOMAIN: usize = 1;

register_bitfields![u32,
    /// A first-level entry that points to a table of pages.
    Table [
        TYPE OFFSET(0) NUMBITS(2) [Table = 0b01],
        NON_SECURE OFFSET(3) NUMBITS(1) [],
        DOMAIN OFFSET(5) NUMBITS(4) [],
    ],
    /// A first-level entry that maps a mebibyte.
    Section [
        TYPE OFFSET(0) NUMBITS(2) [Section = 0b10],
        CB OFFSET(2) NUMBITS(2) [Device = 0b01, WriteBack = 0b11],
        EXECUTE_NEVER OFFSET(4) NUMBITS(1) [],
        DOMAIN OFFSET(5) NUMBITS(4) [],
        ACCESS OFFSET(10) NUMBITS(2) [Kernel = 0b01],
        TEX OFFSET(12) NUMBITS(3) [Normal = 0b001],
        NON_SECURE OFFSET(19) NUMBITS(1) [],
    ],
    /// A second-level entry that maps 4 KiB.
    Page [
        EXECUTE_NEVER OFFSET(0) NUMBITS(1) [],
        VALID OFFSET(1) NUMBITS(1) [],
        CB OFFSET(2) NUMBITS(2) [Device = 0b01, WriteBack = 0b11],
        ACCESS OFFSET(4) NUMBITS(2) [Kernel = 0b01, Everyone = 0b11],
        TEX OFFSET(6) NUMBITS(3) [Normal = 0b001],
        READ_ONLY OFFSET(9) NUMBITS(1) [],
        NOT_GLOBAL OFFSET(11) NUMBITS(1) [],
    ],
];

type PageFields = FieldValue<u32, Page::Register>;

fn page_of_type(memory_type: MemoryType) -> PageFields {
    Page::VALID::SET
        + match memory_type {
            MemoryType::Cached => Page::TEX::Normal + Page::CB::WriteBack,
            MemoryType::Uncached => Page::TEX::Normal,
            MemoryType::Device => Page::CB::Device,
        }
}

fn task_page(memory_type: MemoryType) -> PageFields {
    page_of_type(memory_type) + Page::ACCESS::Everyone + Page::NOT_GLOBAL::SET
}

/// No page is both writable and executable.
fn code_or_data(is_code: bool) -> PageFields {
    match is_code {
        true => Page::READ_ONLY::SET,
        false => Page::EXECUTE_NEVER::SET,
    }
}

/// The value of a TTBR for this first-level table, which is aligned to its size. Walks are
/// write-back and allocate, in the inner and the outer cache.
#[inline(always)]
fn table_base(sections: &[u32]) -> Ttbr0 {
    const CACHED_WALKS: Ttbr0 = Ttbr0::new_with_raw_value(0)
        .with_irgn(true)
        .with_rgn(Region::WriteBackWriteAllocCacheable);
    Ttbr0::new_with_raw_value(sections.as_ptr() as u32 | CACHED_WALKS.raw_value())
}

#[repr(C, align(1024))]
struct PageTable([u32; MAX_OBJECT_PAGES]);

impl PageTable {
    const EMPTY: Self = Self([0; MAX_OBJECT_PAGES]);

    /// The first-level entry that points here.
    fn entry(&self) -> u32 {
        (&raw const *self) as u32 | Table::TYPE::Table.value
    }
}

// SAFETY: the board's linker script defines these, and they have no bytes to read.
unsafe extern "C" {
    safe static __kernel_start: [u8; 0];
    safe static __code_end: [u8; 0];
    safe static __stack_guard: [u8; 0];
}

#[repr(C, align(16384))]
pub struct KernelTables {
    sections: [u32; 4096],
    first_mebibyte: PageTable,
}

impl KernelTables {
    pub const EMPTY: Self = Self {
        sections: [0; 4096],
        first_mebibyte: PageTable::EMPTY,
    };

    /// Maps data that only the kernel may read and write.
    #[inline(never)]
    fn map(&mut self, range: Range, physical: u32, fields: FieldValue<u32, Section::Register>) {
        let data = Section::TYPE::Section + Section::EXECUTE_NEVER::SET + Section::ACCESS::Kernel;
        let mut entry = physical & !(SECTION - 1) | (data + fields).value;
        let slots = self.sections.iter_mut();
        let slots = slots.skip((range.start / SECTION) as usize);
        for slot in slots.take(range.size.div_ceil(SECTION) as usize) {
            *slot = entry;
            entry = entry.wrapping_add(SECTION);
        }
    }

    /// Fills the tables, and turns the MMU and the caches on.
    ///
    /// # Safety
    /// The MMU is off, the caches hold nothing stale, and `layout.secure` holds the whole kernel.
    pub unsafe fn enable(&'static mut self, layout: &Layout) {
        let (uncached, cached) = (
            Section::TEX::Normal,
            Section::TEX::Normal + Section::CB::WriteBack,
        );
        let guests = Section::NON_SECURE::SET + Section::DOMAIN.val(GUEST_DOMAIN as u32);
        let gibibyte = |start| Range::new(start, 1 << 30);
        self.map(layout.secure, layout.secure.start, cached);
        self.map(gibibyte(CACHED_RAM), layout.ram, guests + cached);
        self.map(gibibyte(UNCACHED_RAM), layout.ram, guests + uncached);
        for &device in layout.devices {
            self.map(Range::new(device, 1), device, Section::CB::Device);
        }

        let start = __kernel_start.as_ptr() as u32;
        let kernel_page = page_of_type(MemoryType::Cached) + Page::ACCESS::Kernel;
        for (address, entry) in (start..).step_by(PAGE_SIZE).zip(&mut self.first_mebibyte.0) {
            let access = code_or_data(address < __code_end.as_ptr() as u32);
            if address != __stack_guard.as_ptr() as u32 {
                *entry = address | (kernel_page + access).value;
            }
        }
        self.sections[(start / SECTION) as usize] = self.first_mebibyte.entry();

        let base = table_base(&self.sections);
        let split = Ttbcr::N.val(32 - (TASK_SECTIONS as u32 * SECTION).ilog2());
        // SAFETY: the MMU is off, so these have no effect yet. The tables last for ever, and map
        // the kernel at the addresses where it already runs.
        unsafe {
            Ttbcr::Register::write_raw(split.value);
            Ttbr0::write(base);
            Ttbr1::write_raw(base.raw_value());
            Contextidr::write(Contextidr(0));
        }
        allow_guest_memory(true);
        invalidate_translations();
        cache::invalidate_instructions();
        let with_caches = SCTLR_AT_RESET.with_c(true).with_i(true).with_z(true);
        Sctlr::write(with_caches.with_m(true));
        isb();
    }
}

/// Opens or closes [`GUEST_DOMAIN`], once all earlier accesses are complete.
pub fn allow_guest_memory(allow: bool) {
    const CLOSED: Dacr = Dacr::new_with_raw_value(0).with_d(KERNEL_DOMAIN, DomainAccess::Client);
    const OPEN: Dacr = CLOSED.with_d(GUEST_DOMAIN, DomainAccess::Client);
    dsb();
    Dacr::write(if allow { OPEN } else { CLOSED });
    isb();
}

/// Makes changes to the secure world's tables take effect.
#[inline(never)]
pub fn invalidate_translations() {
    dsb();
    TlbIAll::write();
    BpIAll::write();
    dsb();
    isb();
}

pub fn window_address(slot: usize) -> u32 {
    (FIRST_WINDOW + slot) as u32 * SECTION
}

/// A task's tables. The size is a power of two, to make indexing one instruction.
#[repr(C, align(32768))]
pub struct AddressSpace {
    sections: [u32; TASK_SECTIONS],
    program: [PageTable; PROGRAM_TABLES],
    windows: [PageTable; MAX_MAPPINGS],
}

impl AddressSpace {
    pub const EMPTY: Self = Self {
        sections: [0; TASK_SECTIONS],
        program: [PageTable::EMPTY; PROGRAM_TABLES],
        windows: [PageTable::EMPTY; MAX_MAPPINGS],
    };

    pub fn map_program(&mut self, task: &Partition) {
        for offset in (0..task.memory.size / PAGE).map(|page| page * PAGE) {
            let address = task.memory.start + offset;
            let table = &mut self.program[((address - TASK_ADDRESSES.start) / SECTION) as usize];
            let fields = task_page(MemoryType::Cached) + code_or_data(offset >= task.writable_size);
            table.0[(address % SECTION / PAGE) as usize] =
                (task.physical_start + offset) | fields.value;
            self.sections[(address / SECTION) as usize] = table.entry();
        }
    }

    pub fn fill_window(&mut self, slot: usize, window: Window) {
        let fields = task_page(window.memory_type)
            + Page::EXECUTE_NEVER::SET
            + Page::READ_ONLY.val((!window.is_writable).into());
        for (index, entry) in self.windows[slot].0.iter_mut().enumerate() {
            let offset = index as u32 * PAGE;
            *entry = match offset < window.pages.size {
                true => window.pages.start.wrapping_add(offset) | fields.value,
                false => 0,
            };
        }
        dsb();
    }

    pub fn open_window(&mut self, slot: usize, non_secure: bool) {
        let fields =
            Table::DOMAIN.val(GUEST_DOMAIN as u32) + Table::NON_SECURE.val(non_secure.into());
        self.sections[FIRST_WINDOW + slot] = self.windows[slot].entry() | fields.value;
    }

    pub fn close_window(&mut self, slot: usize) {
        self.sections[FIRST_WINDOW + slot] = 0;
    }

    /// Switches to these tables. The caller has made a data barrier since the last task's accesses,
    /// as the Cortex-A9's erratum 754322 needs.
    ///
    /// # Safety
    /// 1. The tables last for ever.
    /// 2. `asid` is not 0, and is used with no other tables.
    /// 3. No reference into the last task's addresses is used afterwards.
    #[inline(always)]
    pub unsafe fn activate(&self, asid: u32) {
        // SAFETY: the kernel's own addresses are under TTBR1. No task has ASID 0, so nothing is
        // cached under a task's ASID while the base changes.
        unsafe {
            Contextidr::write(Contextidr(0));
            isb();
            Ttbr0::write(table_base(&self.sections));
            dsb();
            isb();
            Contextidr::write(Contextidr(asid));
        }
        isb();
    }
}
