//! Shared memory and devices: creating objects, and mapping them.

use ravelin_cap_ipc::{Error, Handle, Resource, Rights};
use ravelin_tz_platform::config::{MAX_PARTITIONS, NO_GATE, NO_PRIVATE_TIMER, kind};
use ravelin_tz_platform::{Exposure, Range};
use ravelin_tz_sdk::abi::{MAX_OBJECT_PAGES, PAGE_SIZE};

use crate::System;
use crate::arch::mmu::{self, AddressSpace, page};
use crate::partition::Mapping;

const PAGE: u32 = PAGE_SIZE as u32;

fn is_pages(resource: Resource) -> bool {
    matches!(resource.kind, kind::PAGES | kind::UNCACHED_PAGES)
}

impl System {
    /// An object for `count` of the owner's writable pages from `start`.
    pub fn pages(&self, owner: usize, start: u32, count: u32) -> Result<Resource, Error> {
        if !(1..=MAX_OBJECT_PAGES as u32).contains(&count) {
            return Err(Error::BadArgument);
        }
        let (partition, config) = (&self.partitions[owner], &self.boot.config.partitions[owner]);
        if !start.is_multiple_of(PAGE) || !partition.writable.holds(start, count * PAGE) {
            return Err(Error::BadAddress);
        }
        let cached = !partition.is_guest || partition.frame.guest_is_cached();
        Ok(Resource {
            kind: if cached {
                kind::PAGES
            } else {
                kind::UNCACHED_PAGES
            },
            owner: owner as u8,
            count: count as u16,
            start: config.physical_start + (start - config.memory.start),
        })
    }

    /// An object for `count` of the owner's slices from its `first`.
    pub fn slices(&self, owner: usize, first: u32, count: u32) -> Result<Resource, Error> {
        let config = &self.boot.config.partitions[owner];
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
        let (start, attributes) = match resource.kind {
            kind::PAGES => (resource.start, page::CACHED),
            kind::UNCACHED_PAGES => (resource.start, page::UNCACHED),
            kind::SLICES => (
                self.platform.layout().slices + resource.start * PAGE,
                page::UNCACHED,
            ),
            kind::DEVICE => (resource.start, page::DEVICE),
            _ => return Err(Error::WrongObject),
        };
        let is_guest = self.partitions[holder].is_guest;
        let writable = rights.contains(Rights::WRITE);
        // TrustZone opens whole slices and devices to a guest, and never for reading alone.
        let has_gate = resource.kind == kind::SLICES
            || (resource.kind == kind::DEVICE && resource.owner != NO_GATE);
        if is_guest && !(has_gate && writable) {
            return Err(Error::Denied);
        }

        let window = match self.window_of(holder, handle) {
            Some(window) => window,
            None => {
                let mappings = &mut self.details[holder].mappings;
                let window = mappings
                    .iter()
                    .position(Option::is_none)
                    .ok_or(Error::Full)?;
                mappings[window] = Some(Mapping { handle, resource });
                if !is_guest {
                    let access = if writable { 0 } else { page::READ_ONLY };
                    let (space, count) = (&mut self.spaces[holder], resource.count.into());
                    space.fill_window(window, start, count, attributes | access);
                    self.borrowers |= u32::from(is_pages(resource)) << holder;
                    self.open_window(holder, window, resource);
                }
                self.note_change(holder);
                window
            }
        };
        let address = if is_guest {
            start
        } else {
            AddressSpace::window_address(window)
        };
        Ok(Range::new(address, u32::from(resource.count) * PAGE))
    }

    /// Says whether anything was mapped through `handle`.
    pub fn unmap(&mut self, holder: usize, handle: Handle) -> bool {
        let Some(window) = self.window_of(holder, handle) else {
            return false;
        };
        self.details[holder].mappings[window] = None;
        self.spaces[holder].close_window(window);
        self.note_change(holder);
        true
    }

    /// Tells the hardware of changed mappings. Revoking many at once pays for this once.
    pub fn apply_mappings(&mut self) {
        if self.exposure_is_stale {
            self.expose(self.exposed);
        }
        if core::mem::take(&mut self.translations_are_stale) {
            mmu::discard_translations();
        }
    }

    pub fn exposure_of(&self, guest: usize) -> Exposure {
        let config = &self.boot.config.partitions[guest];
        let mut exposure = Exposure {
            memory: config.memory,
            private_timer: config.is_guest & NO_PRIVATE_TIMER == 0,
            ..Exposure::default()
        };
        for Mapping { resource, .. } in self.details[guest].mappings.iter().flatten() {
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

    /// Keeps tasks' windows on guests' pages in the same world as those pages now are.
    pub fn retag_windows(&mut self) {
        for task in 0..MAX_PARTITIONS {
            if self.borrowers & 1 << task == 0 {
                continue;
            }
            for window in 0..self.details[task].mappings.len() {
                if let Some(mapping) = self.details[task].mappings[window] {
                    self.open_window(task, window, mapping.resource);
                }
            }
        }
        if self.borrowers != 0 {
            mmu::discard_translations();
        }
    }

    #[inline(never)]
    fn open_window(&mut self, task: usize, window: usize, resource: Resource) {
        let non_secure = is_pages(resource) && usize::from(resource.owner) == self.exposed;
        self.spaces[task].open_window(window, non_secure);
    }

    fn window_of(&self, holder: usize, handle: Handle) -> Option<usize> {
        let mut mappings = self.details[holder].mappings.iter();
        mappings.position(|mapping| mapping.is_some_and(|mapping| mapping.handle == handle))
    }

    #[inline(never)]
    fn note_change(&mut self, holder: usize) {
        self.translations_are_stale = true;
        self.exposure_is_stale |= holder == self.exposed;
    }
}
