//! Shared memory and devices: creating objects, mapping them, and opening them to a guest.
//!
//! In a [`Resource`] of pages or slices, `owner` is the partition that made it. In a device's, it
//! is the device's gate.

use ravelin_cap_ipc::{Error, Handle, Resource, Rights};
use ravelin_tz_platform::config::{NO_GATE, NO_PRIVATE_TIMER, kind};
use ravelin_tz_platform::{Exposure, Platform, Range};
use ravelin_tz_sdk::abi::{MAX_MAPPINGS, MAX_OBJECT_PAGES, PAGE_SIZE};

use crate::arch::{Arch, MemoryType, Window};
use crate::partition::Mapping;
use crate::system::System;

const PAGE: u32 = PAGE_SIZE as u32;

fn is_pages(resource: Resource) -> bool {
    matches!(resource.kind, kind::PAGES | kind::UNCACHED_PAGES)
}

impl<A: Arch, const PARTITIONS: usize> System<A, PARTITIONS> {
    /// An object for `count` of the owner's writable pages from `start`.
    pub fn pages(&self, owner: usize, start: u32, count: u32) -> Result<Resource, Error> {
        if !(1..=MAX_OBJECT_PAGES as u32).contains(&count) {
            return Err(Error::BadArgument);
        }
        let (partition, config) = (&self.partitions[owner], self.config(owner));
        if !start.is_multiple_of(PAGE) || !partition.writable.holds(start, count * PAGE) {
            return Err(Error::BadAddress);
        }
        let kind = match !partition.is_guest || partition.frame.guest_is_cached() {
            true => kind::PAGES,
            false => kind::UNCACHED_PAGES,
        };
        Ok(Resource {
            kind,
            owner: owner as u8,
            count: count as u16,
            start: config.physical_start + (start - config.memory.start),
        })
    }

    /// An object for `count` of the owner's slices from its `first`.
    pub fn slices(&self, owner: usize, first: u32, count: u32) -> Result<Resource, Error> {
        let config = self.config(owner);
        if count == 0 || !Range::new(0, config.slice_count.into()).holds(first, count) {
            return Err(Error::BadArgument);
        }
        Ok(Resource {
            kind: kind::SLICES,
            owner: owner as u8,
            count: count as u16,
            start: u32::from(config.first_slice) + first,
        })
    }

    /// Maps a readable object, or finds where it already is.
    pub fn map(
        &mut self,
        holder: usize,
        handle: Handle,
        resource: Resource,
        rights: Rights,
    ) -> Result<Range, Error> {
        let (start, memory_type) = match resource.kind {
            kind::PAGES => (resource.start, MemoryType::Cached),
            kind::UNCACHED_PAGES => (resource.start, MemoryType::Uncached),
            kind::SLICES => (
                self.layout.slices + resource.start * PAGE,
                MemoryType::Uncached,
            ),
            kind::DEVICE => (resource.start, MemoryType::Device),
            _ => return Err(Error::WrongObject),
        };
        let window = Window {
            pages: Range::new(start, u32::from(resource.count) * PAGE),
            memory_type,
            is_writable: rights.contains(Rights::WRITE),
        };
        let is_guest = self.partitions[holder].is_guest;
        // TrustZone opens whole slices and devices to a guest, and never for reading alone.
        let has_gate = resource.kind == kind::SLICES
            || (resource.kind == kind::DEVICE && resource.owner != NO_GATE);
        if is_guest && !(has_gate && window.is_writable) {
            return Err(Error::Denied);
        }

        let slot = match self.slot_of(holder, handle) {
            Some(slot) => slot,
            None => self.add_mapping(holder, Mapping { handle, resource }, window)?,
        };
        Ok(match is_guest {
            true => window.pages,
            false => Range::new(A::window_address(slot), window.pages.size),
        })
    }

    fn add_mapping(
        &mut self,
        holder: usize,
        mapping: Mapping,
        window: Window,
    ) -> Result<usize, Error> {
        let mappings = &mut self.contexts[holder].mappings;
        let slot = mappings.iter().position(Option::is_none);
        let slot = slot.ok_or(Error::Full)?;
        mappings[slot] = Some(mapping);
        if !self.partitions[holder].is_guest {
            self.arch.fill_window(holder, slot, window);
            self.page_mappers |= u32::from(is_pages(mapping.resource)) << holder;
            self.open_window(holder, slot, mapping.resource);
        }
        self.mark_stale(holder);
        defmt::debug!(
            "{} maps {=u32:#x} bytes at {=u32:#010x} in slot {=usize}: {}, writable: {=bool}",
            self.name(holder),
            window.pages.size,
            window.pages.start,
            slot,
            window.memory_type,
            window.is_writable,
        );
        Ok(slot)
    }

    /// Says whether anything was mapped through `handle`.
    pub fn unmap(&mut self, holder: usize, handle: Handle) -> bool {
        let Some(slot) = self.slot_of(holder, handle) else {
            return false;
        };
        self.contexts[holder].mappings[slot] = None;
        self.arch.close_window(holder, slot);
        self.mark_stale(holder);
        defmt::debug!(
            "{} loses its mapping in slot {=usize}",
            self.name(holder),
            slot
        );
        true
    }

    /// Tells the hardware of changed mappings. Revoking many at once pays for this once.
    pub fn apply_mappings(&mut self) {
        if self.exposure_is_stale {
            self.expose(self.exposed);
        }
        if core::mem::take(&mut self.translations_are_stale) {
            self.arch.invalidate_translations();
        }
    }

    /// Opens to the non-secure world what `guest` may reach, and closes the rest.
    pub fn expose(&mut self, guest: usize) {
        // A cached line is tagged only as secure or not. The next guest could read the last one's,
        // and a dirty one could not be written back once its memory is closed.
        self.arch.allow_guest_memory(false);
        self.arch.board().flush_caches();
        self.arch.take_asynchronous_abort();

        let exposure = self.exposure_of(guest);
        self.arch.board().expose(&self.exposure, &exposure);
        (self.exposure, self.exposed) = (exposure, guest);
        self.exposure_is_stale = false;
        if self.page_mappers != 0 {
            self.retag_windows();
        }
        self.arch.allow_guest_memory(true);
    }

    fn exposure_of(&self, guest: usize) -> Exposure {
        let config = self.config(guest);
        let mut exposure = Exposure {
            memory: config.memory,
            private_timer: config.is_guest & NO_PRIVATE_TIMER == 0,
            ..Exposure::default()
        };
        for Mapping { resource, .. } in self.contexts[guest].mappings.iter().flatten() {
            if resource.kind == kind::SLICES {
                // `slices` made sure that there are 1 to 64 of them.
                let run = u64::MAX.wrapping_shr(u32::from(resource.count).wrapping_neg());
                exposure.slices |= run.wrapping_shl(resource.start);
            } else {
                exposure.gates |= 1 << (resource.owner % 32);
            }
        }
        exposure
    }

    /// Keeps each task's window on a guest's pages in the same world as those pages.
    fn retag_windows(&mut self) {
        for task in 0..PARTITIONS {
            if self.page_mappers & 1 << task == 0 {
                continue;
            }
            for slot in 0..MAX_MAPPINGS {
                if let Some(mapping) = self.contexts[task].mappings[slot] {
                    self.open_window(task, slot, mapping.resource);
                }
            }
        }
        self.arch.invalidate_translations();
    }

    #[inline(never)]
    fn open_window(&mut self, task: usize, slot: usize, resource: Resource) {
        let non_secure = is_pages(resource) && usize::from(resource.owner) == self.exposed;
        self.arch.open_window(task, slot, non_secure);
    }

    fn slot_of(&self, holder: usize, handle: Handle) -> Option<usize> {
        let mut mappings = self.contexts[holder].mappings.iter();
        mappings.position(|mapping| mapping.is_some_and(|mapping| mapping.handle == handle))
    }

    #[inline(never)]
    fn mark_stale(&mut self, holder: usize) {
        self.translations_are_stale = true;
        self.exposure_is_stale |= holder == self.exposed;
    }
}
