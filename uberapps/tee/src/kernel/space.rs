//! A TA's address space. Its own memory and its callers' buffers share the second GiB, and the
//! kernel's tables are linked in around them.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use ravelin_optee_abi::ta::{
    MEMORY_ACCESS_ANY_OWNER, MEMORY_ACCESS_NONSECURE, MEMORY_ACCESS_SECURE, MEMORY_ACCESS_WRITE,
};
use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;

use super::account::{Account, Charge, Resource};
use super::guest::PageList;
use super::random::Random;
use super::spin_lock::SpinLock;
use crate::descriptor::{self, ENTRIES, PAGE, index};
use crate::machine::{AddressSpace, Machine, Pages};

const STEP: u64 = PAGE as u64;
/// Below 2 GiB, because some TAs keep addresses in 32 bits.
const OWN: Range<u64> = 0x4000_0000..0x7000_0000;
/// Where the buffers of a call are mapped.
const PARAMETERS: Range<u64> = OWN.end..0x8000_0000;
/// The most instances of TAs at once, less one for the kernel.
const ASIDS: usize = 4096;

/// One bit for each ASID that is in use.
pub struct Asids<M>(SpinLock<[u64; ASIDS / 64], M>);

impl<M: Machine> Asids<M> {
    pub fn new() -> Self {
        let mut words = [0; _];
        // ASID 0 is the kernel's.
        words[0] = 1;
        Self(SpinLock::new(words))
    }

    /// How many address spaces TAs have.
    pub fn count(&self) -> usize {
        let used: u32 = self.0.lock().iter().map(|word| word.count_ones()).sum();
        used as usize - 1
    }

    fn take(&self) -> Result<u16> {
        let mut in_use = self.0.lock();
        let word = in_use
            .iter()
            .position(|&word| word != u64::MAX)
            .ok_or(Error::OUT_OF_MEMORY)?;
        let bit = in_use[word].trailing_ones();
        in_use[word] |= 1 << bit;
        Ok(word as u16 * 64 + bit as u16)
    }

    fn release(&self, asid: u16) {
        self.0.lock()[usize::from(asid / 64)] &= !(1 << (asid % 64));
    }
}

struct Region<M: Machine> {
    memory: M::Pages,
    /// Whether the TA asked for it, and so may give it back.
    is_anonymous: bool,
    _charge: Charge,
}

impl<M: Machine> Region<M> {
    fn size(&self) -> u64 {
        size_of_val(self.memory.words()) as u64
    }
}

pub struct Space<M: Machine> {
    asid: u16,
    asids: Arc<Asids<M>>,
    /// The level 1 table.
    root: M::Pages,
    /// The level 2 table of the second GiB.
    directory: M::Pages,
    /// The level 3 table behind each entry of that.
    tables: Vec<Option<M::Pages>>,
    regions: BTreeMap<u64, Region<M>>,
    /// For all those tables.
    charge: Charge,
    /// Random, so that a TA's addresses differ from one instance to the next.
    lowest: u64,
    parameters_end: u64,
}

fn table(page: &mut impl Pages) -> &mut [u64; ENTRIES] {
    let words = page.words_mut();
    words.first_chunk_mut().expect("a table has a page")
}

impl<M: Machine> Space<M> {
    pub fn new(asids: &Arc<Asids<M>>, random: &Random<M>, account: &Arc<Account>) -> Result<Self> {
        let fixed = 2 * PAGE + ENTRIES * size_of::<Option<M::Pages>>();
        let charge = account.charge::<M>(Resource::Memory, fixed as u64)?;
        let (mut root, directory) = (M::allocate_pages(1)?, M::allocate_pages(1)?);
        let mut tables = M::try_vec(ENTRIES)?;
        tables.resize_with(ENTRIES, || None);
        M::map_kernel(table(&mut root));
        table(&mut root)[index(OWN.start, 1)] = directory.address() | descriptor::TABLE;
        let mut slide = [0; 2];
        // A TA that needs no secret runs on a board with no entropy, at a fixed address.
        let _ = random.fill(&mut slide);
        Ok(Self {
            asid: asids.take()?,
            asids: asids.clone(),
            root,
            directory,
            tables,
            regions: BTreeMap::new(),
            charge,
            lowest: OWN.start + u64::from(u16::from_le_bytes(slide) / 4) * STEP,
            parameters_end: PARAMETERS.start,
        })
    }

    pub fn account(&self) -> &Arc<Account> {
        self.charge.account()
    }

    pub fn id(&self) -> AddressSpace {
        AddressSpace {
            root: self.root.address(),
            asid: self.asid,
        }
    }

    /// Adds zeroed memory between unmapped pages. The TA reaches none of it before [`Self::map`].
    pub fn allocate(&mut self, size: u64, is_anonymous: bool) -> Result<u64> {
        M::check_headroom()?;
        if size == 0 || size > OWN.end - OWN.start {
            return Err(Error::OUT_OF_MEMORY);
        }
        let needed = size.next_multiple_of(STEP) + STEP;
        let mut start = self.lowest;
        for (&address, region) in &self.regions {
            if start + needed <= address {
                break;
            }
            start = address + region.size() + STEP;
        }
        if start + needed > OWN.end {
            return Err(Error::OUT_OF_MEMORY);
        }
        let charge = self
            .account()
            .charge::<M>(Resource::Memory, needed - STEP)?;
        let memory = M::allocate_pages((size as usize).div_ceil(PAGE))?;
        self.add_tables(start..start + size)?;
        self.regions.insert(
            start,
            Region {
                memory,
                is_anonymous,
                _charge: charge,
            },
        );
        Ok(start)
    }

    /// Maps `range` of the region at `start`, with these [`descriptor`] bits.
    pub fn map(&mut self, start: u64, range: Range<u64>, rights: u64) {
        let memory = self.regions[&start].memory.address();
        let first = range.start & descriptor::ADDRESS;
        let offsets = (first..range.end).step_by(PAGE);
        self.set_pages(
            start + first,
            offsets.map(|offset| (memory + offset) | rights),
        );
        M::publish_entries();
    }

    /// Zeroed memory that the TA can write.
    pub fn allocate_data(&mut self, size: u64, is_anonymous: bool, flags: u64) -> Result<u64> {
        let start = self.allocate(size, is_anonymous)?;
        self.map(start, 0..size, descriptor::DATA | flags);
        Ok(start)
    }

    /// The TA's own memory from `address` to the end of its region. The TA is not running, and so
    /// neither is any TA that it has passed pages to.
    pub fn memory(&mut self, address: u64) -> &mut [u8] {
        let found = self.regions.range_mut(..=address).next_back();
        found
            .and_then(|(start, region)| {
                region
                    .memory
                    .words_mut()
                    .as_mut_bytes()
                    .get_mut((address - start) as usize..)
            })
            .unwrap_or_default()
    }

    /// Frees all of a region that the TA asked for.
    pub fn free_anonymous(&mut self, start: u64, size: u64) -> Result {
        let region = self
            .regions
            .get(&start)
            .filter(|region| region.is_anonymous);
        if region.is_none_or(|region| region.size() != size.next_multiple_of(STEP)) {
            return Err(Error::BAD_PARAMETERS);
        }
        self.free(start);
        Ok(())
    }

    pub fn free(&mut self, start: u64) {
        if let Some(region) = self.regions.remove(&start) {
            self.unmap(start..start + region.size());
        }
    }

    /// Maps a caller's pages, until [`Self::unmap_parameters`].
    pub fn map_parameter(&mut self, pages: &[u64], is_guest_memory: bool) -> Result<u64> {
        let start = self.parameters_end;
        let end = start + (pages.len() as u64 + 1) * STEP;
        if end > PARAMETERS.end {
            return Err(Error::EXCESS_DATA);
        }
        self.add_tables(start..end)?;
        self.parameters_end = end;
        let rights = descriptor::DATA
            | descriptor::SHARED
            | if is_guest_memory {
                descriptor::GUEST_MEMORY
            } else {
                0
            };
        self.set_pages(start, pages.iter().map(|page| page | rights));
        M::publish_entries();
        Ok(start)
    }

    pub fn unmap_parameters(&mut self) {
        if self.parameters_end != PARAMETERS.start {
            self.unmap(PARAMETERS.start..self.parameters_end);
            self.parameters_end = PARAMETERS.start;
        }
    }

    /// Checks a range against `TEE_MEMORY_ACCESS_*` flags.
    pub fn check(&self, flags: u32, address: u64, size: u64) -> Result {
        let when = |flag: u32, bits: u64| if flags & flag != 0 { bits } else { 0 };
        let required = descriptor::VALID | when(MEMORY_ACCESS_NONSECURE, descriptor::GUEST_MEMORY);
        let forbidden = when(MEMORY_ACCESS_WRITE, descriptor::READ_ONLY)
            | when(MEMORY_ACCESS_SECURE, descriptor::GUEST_MEMORY)
            | (descriptor::SHARED ^ when(MEMORY_ACCESS_ANY_OWNER, descriptor::SHARED));
        let allows = |page: u64| page & required == required && page & forbidden == 0;
        self.pages(address, size)
            .all(allows)
            .then_some(())
            .ok_or(Error::ACCESS_DENIED)
    }

    /// A range that the TA may pass to another: one that is not private.
    pub fn share(&self, address: u64, size: u64) -> Result<PageList> {
        if !self
            .pages(address, size)
            .all(|page| page & descriptor::SHARED != 0)
        {
            return Err(Error::BAD_PARAMETERS);
        }
        let (start, size) = (address as usize % PAGE, size as usize);
        let mut pages = M::try_vec((start + size).div_ceil(PAGE))?;
        pages.extend(
            self.pages(address, size as u64)
                .map(|page| page & descriptor::ADDRESS),
        );
        Ok(PageList {
            pages,
            start,
            size,
            is_guest_memory: self.page(address) & descriptor::GUEST_MEMORY != 0,
        })
    }

    fn pages(&self, address: u64, size: u64) -> impl Iterator<Item = u64> {
        let first = if size == 0 {
            address
        } else {
            address - address % STEP
        };
        // A range that wraps starts or goes on outside the TA's memory.
        let end = if size == 0 {
            first
        } else {
            address.saturating_add(size)
        };
        (first..end).step_by(PAGE).map(|address| self.page(address))
    }

    fn page(&self, address: u64) -> u64 {
        let table = self.tables[index(address, 2)]
            .as_ref()
            .filter(|_| (OWN.start..PARAMETERS.end).contains(&address));
        table.map_or(0, |table| table.words()[index(address, 3)])
    }

    fn add_tables(&mut self, range: Range<u64>) -> Result {
        for slot in index(range.start, 2)..=index(range.end - 1, 2) {
            if self.tables[slot].is_none() {
                let added = self.tables[slot].insert(M::allocate_pages(1)?);
                // There are at most 512, and a TA at its quota must still get its calls.
                self.charge.overdraw(STEP);
                M::publish_entries();
                M::set_entry(
                    &mut table(&mut self.directory)[slot],
                    added.address() | descriptor::TABLE,
                );
            }
        }
        Ok(())
    }

    /// Sets the entries of the pages from `address` on, a table at a time.
    #[inline]
    fn set_pages(&mut self, address: u64, mut values: impl Iterator<Item = u64>) {
        let (mut slot, mut first) = (index(address, 2), index(address, 3));
        while let Some(value) = values.next() {
            let table = table(self.tables[slot].as_mut().expect("tables are added first"));
            M::set_entry(&mut table[first], value);
            for (entry, value) in table[first + 1..].iter_mut().zip(&mut values) {
                M::set_entry(entry, value);
            }
            (slot, first) = (slot + 1, 0);
        }
    }

    fn unmap(&mut self, range: Range<u64>) {
        let count = (range.end - range.start).div_ceil(STEP);
        self.set_pages(range.start, core::iter::repeat_n(0, count as usize));
        M::invalidate_tlb(self.asid);
    }
}

impl<M: Machine> Drop for Space<M> {
    fn drop(&mut self) {
        M::invalidate_tlb(self.asid);
        self.asids.release(self.asid);
    }
}
