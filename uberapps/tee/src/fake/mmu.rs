//! The TEE's pages, and an MMU that walks the kernel's tables and checks what they map.

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

use super::linux::{Linux, assert_is_ram};
use crate::descriptor::{self, ADDRESS, ENTRIES, PAGE, index};
use crate::machine::AddressSpace;

/// The first physical address that is given out. It is above Linux's RAM, and none is given twice.
const FIRST_FRAME: u64 = 1 << 40;
/// The GiB that the kernel leaves to a TA.
const USER_START: u64 = 1 << 30;
/// The part of it for the buffers of a call.
const PARAMETERS_START: u64 = 0x7000_0000;

/// Pages that the kernel owns, and that the MMU reads and writes behind its back.
pub struct Allocation {
    pub address: u64,
    words: NonNull<[u64]>,
}

// SAFETY: it owns its memory. The only other pointers are in the `Mmu` of the thread that allocated
// it, and a `Device`, which holds the kernel, cannot leave that thread.
unsafe impl Send for Allocation {}

impl Allocation {
    pub fn words(&self) -> &[u64] {
        // SAFETY: the memory lives until `drop`. The MMU accesses it only while a TA runs or the
        // kernel copies to or from one, and the kernel holds no slice of its pages across either.
        unsafe { self.words.as_ref() }
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`, and `self` is borrowed exclusively.
        unsafe { self.words.as_mut() }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and its owner has called `Mmu::release`.
        drop(unsafe { Box::from_raw(self.words.as_ptr()) });
    }
}

/// What a frame was first seen as, with the root of the address space. It must never change.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Table(u64),
    Memory(u64),
}

struct Frame {
    words: NonNull<[u64; ENTRIES]>,
    role: Option<Role>,
}

/// Who passed the buffers of a call.
pub enum Caller<'a> {
    /// Linux did, and named these pages, if that is known.
    Linux(Option<&'a BTreeSet<u64>>),
    Ta(AddressSpace),
}

#[derive(Default)]
pub struct Mmu {
    frames: BTreeMap<u64, Frame>,
    frames_given: u64,
    /// The entry of each ASID and page. Only an invalidation removes one.
    tlb: BTreeMap<(u16, u64), u64>,
}

impl Mmu {
    pub fn pages_in_use(&self) -> usize {
        self.frames.len()
    }

    pub fn allocate(&mut self, count: usize) -> Allocation {
        let words = NonNull::from(Box::leak(vec![0; count * ENTRIES].into_boxed_slice()));
        let address = FIRST_FRAME + self.frames_given * PAGE as u64;
        self.frames_given += count as u64;
        for page in 0..count {
            // SAFETY: the allocation has `count` pages.
            let words = unsafe { words.cast().add(page) };
            let frame = Frame { words, role: None };
            self.frames.insert(address + (page * PAGE) as u64, frame);
        }
        Allocation { address, words }
    }

    /// Forgets pages that are about to be dropped.
    pub fn release(&mut self, allocation: &Allocation) {
        let start = allocation.address;
        let range = start..start + (allocation.words.len() * 8) as u64;
        for frame in range.clone().step_by(PAGE) {
            self.frames.remove(&frame);
        }
        let is_cached = self.tlb.values().any(|it| range.contains(&(it & ADDRESS)));
        assert!(
            !is_cached || std::thread::panicking(),
            "a page is freed while a TLB maps it"
        );
    }

    pub fn invalidate(&mut self, asid: u16) {
        self.tlb.retain(|key, _| key.0 != asid);
    }

    fn frame(&mut self, address: u64) -> &mut [u64; ENTRIES] {
        let frame = self
            .frames
            .get_mut(&address)
            .expect("a freed page is mapped");
        // SAFETY: a frame is listed only while its allocation lives, and see `Allocation::words`.
        unsafe { frame.words.as_mut() }
    }

    fn assume_role(&mut self, address: u64, role: Role) {
        let frame = self.frames.get_mut(&address);
        let frame = frame.expect("a TA's page or table is not the TEE's, or is freed");
        assert_eq!(*frame.role.get_or_insert(role), role, "a page has two uses");
    }

    /// The entry that maps `address`.
    fn translate(&mut self, space: AddressSpace, address: u64) -> Option<u64> {
        let key = (space.asid, address & !(PAGE as u64 - 1));
        if let Some(&entry) = self.tlb.get(&key) {
            return Some(entry);
        }
        let mut entry = (address >> 39 == 0).then_some(space.root)?;
        for level in 1..=3 {
            entry = self.frame(entry & ADDRESS)[index(address, level)];
            (entry & descriptor::TABLE == descriptor::TABLE).then_some(())?;
        }
        self.tlb.insert(key, entry);
        Some(entry)
    }

    /// Shows `copy` each piece of a range, with its offset, as far as EL0 may access it.
    pub fn access(
        &mut self,
        linux: &mut Linux,
        space: AddressSpace,
        (address, length): (u64, usize),
        is_write: bool,
        mut copy: impl FnMut(usize, &mut [u8]),
    ) -> Option<()> {
        let mut done = 0;
        while done < length {
            let address = address.wrapping_add(done as u64);
            let entry = self.translate(space, address)?;
            if entry & descriptor::USER == 0 || is_write && entry & descriptor::READ_ONLY != 0 {
                return None;
            }
            let page = match entry & ADDRESS {
                frame @ FIRST_FRAME.. => zerocopy::IntoBytes::as_mut_bytes(self.frame(frame)),
                page => linux.bytes(page, PAGE)?,
            };
            let rest = &mut page[address as usize % PAGE..];
            let count = rest.len().min(length - done);
            copy(done, &mut rest[..count]);
            done += count;
        }
        Some(())
    }

    /// The entries of a table that are not empty, with their indexes.
    fn entries(&mut self, space: AddressSpace, table: u64) -> Vec<(u64, u64)> {
        self.assume_role(table & ADDRESS, Role::Table(space.root));
        let mut entries = Vec::new();
        // Most of a table is empty, and whole chunks compare quickly even in a debug build.
        for (first, chunk) in (0..)
            .step_by(32)
            .zip(self.frame(table & ADDRESS).chunks(32))
        {
            if chunk != [0; 32] {
                entries.extend((first..).zip(chunk.iter().copied()).filter(|it| it.1 != 0));
            }
        }
        entries
    }

    /// Every page that an address space maps, with its entry.
    fn mappings(&mut self, space: AddressSpace) -> BTreeMap<u64, u64> {
        let [(1, directory)] = self.entries(space, space.root)[..] else {
            panic!("a TA's tables map more than its GiB");
        };
        let mut mappings = BTreeMap::new();
        for (slot, table) in self.entries(space, directory) {
            for (page, entry) in self.entries(space, table) {
                mappings.insert(USER_START + (slot << 21) + (page << 12), entry);
            }
        }
        mappings
    }

    /// Panics unless a TA can reach only its own pages, and those pages of `buffers` that its
    /// caller holds.
    pub fn audit(&mut self, space: AddressSpace, caller: Caller, buffers: &[(u64, u64)]) {
        let mappings = self.mappings(space);
        for (&(_, page), entry) in self.tlb.range((space.asid, 0)..=(space.asid, u64::MAX)) {
            assert_eq!(mappings.get(&page), Some(entry), "a TLB entry is stale");
        }
        let callers_entries = match caller {
            Caller::Ta(caller) => self.mappings(caller),
            Caller::Linux(_) => BTreeMap::new(),
        };
        for (address, entry) in mappings {
            // A processor may cache any valid entry.
            self.tlb.insert((space.asid, address), entry);
            let (page, has) = (entry & ADDRESS, |bits| entry & bits == bits);
            assert!(
                space.asid != 0 && has(descriptor::NOT_GLOBAL | descriptor::KERNEL_EXECUTE_NEVER)
            );
            assert!(
                has(descriptor::READ_ONLY) || has(descriptor::USER_EXECUTE_NEVER),
                "a page is writable code"
            );
            if address < PARAMETERS_START {
                self.assume_role(page, Role::Memory(space.root));
                continue;
            }
            let touches = |&(start, size): &(u64, u64)| {
                start < address + PAGE as u64 && address < start + size
            };
            assert!(buffers.iter().any(touches), "{address:#x} is in no buffer");
            assert_eq!(has(descriptor::GUEST_MEMORY), page < FIRST_FRAME);
            let is_held = match caller {
                Caller::Linux(named) => {
                    assert_is_ram(page, PAGE);
                    named.is_none_or(|pages| pages.contains(&page))
                }
                Caller::Ta(_) => callers_entries.values().any(|entry| {
                    entry & (ADDRESS | descriptor::SHARED | descriptor::READ_ONLY)
                        == page | descriptor::SHARED
                }),
            };
            assert!(is_held, "the caller did not pass the page {page:#x}");
        }
    }
}
