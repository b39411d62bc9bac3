//! Capability spaces, and the record of who granted what.
//!
//! Each tree of grants is a list in depth-first order, so a capability's descendants are the run
//! of deeper entries that follows it.

use crate::{Error, GRANT_QUOTA, GrantId, Handle, MAX_CAPABILITIES, Object, Rights};

/// Where a capability is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    holder: u8,
    slot: u8,
}

impl Place {
    #[inline]
    pub fn of(holder: usize, handle: Handle) -> Self {
        Self {
            holder: holder as u8,
            slot: (handle.0 as usize % MAX_CAPABILITIES) as u8,
        }
    }

    pub fn holder(self) -> usize {
        self.holder.into()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    /// Kept while the slot is free, so that the next handle differs.
    pub handle: Handle,
    /// Empty while the slot is free.
    pub rights: Rights,
    pub object: Object,
    pub grant: GrantId,
    name: Option<&'static [u8]>,
    depth: u16,
    granter: Option<u8>,
    previous: Option<Place>,
    next: Option<Place>,
}

impl Slot {
    const FREE: Self = Self {
        handle: Handle::NONE,
        rights: Rights::NONE,
        object: Object::Port(0),
        grant: GrantId::ALL,
        name: None,
        depth: 0,
        granter: None,
        previous: None,
        next: None,
    };
}

pub(crate) struct Spaces<const PARTITIONS: usize> {
    slots: [[Slot; MAX_CAPABILITIES]; PARTITIONS],
    used: [u64; PARTITIONS],
    /// By holder, then granter.
    granted: [[u8; PARTITIONS]; PARTITIONS],
    last_grant: u32,
}

impl<const PARTITIONS: usize> Spaces<PARTITIONS> {
    pub const fn new() -> Self {
        Self {
            slots: [[Slot::FREE; MAX_CAPABILITIES]; PARTITIONS],
            used: [0; PARTITIONS],
            granted: [[0; PARTITIONS]; PARTITIONS],
            last_grant: 0,
        }
    }

    #[inline]
    pub fn at(&self, place: Place) -> &Slot {
        &self.slots[place.holder()][usize::from(place.slot) % MAX_CAPABILITIES]
    }

    fn at_mut(&mut self, place: Place) -> &mut Slot {
        &mut self.slots[place.holder()][usize::from(place.slot) % MAX_CAPABILITIES]
    }

    #[inline]
    pub fn get(&self, holder: usize, handle: Handle, needs: Rights) -> Result<&Slot, Error> {
        let slot = &self.slots[holder][handle.0 as usize % MAX_CAPABILITIES];
        if slot.handle != handle || slot.rights == Rights::NONE {
            Err(Error::BadHandle)
        } else if !slot.rights.contains(needs) {
            Err(Error::Denied)
        } else {
            Ok(slot)
        }
    }

    pub fn find(&self, holder: usize, name: &[u8]) -> Option<Handle> {
        let named = |slot: &&Slot| slot.name == Some(name);
        self.slots[holder]
            .iter()
            .find(named)
            .map(|slot| slot.handle)
    }

    pub fn any(&self, holder: usize) -> Option<Place> {
        let used = self.used[holder];
        (used != 0).then(|| Place::of(holder, Handle(used.trailing_zeros())))
    }

    pub fn insert(
        &mut self,
        holder: usize,
        name: Option<&'static [u8]>,
        object: Object,
        rights: Rights,
    ) -> Result<Handle, Error> {
        if rights == Rights::NONE {
            return Err(Error::BadArgument);
        }
        let index = self.used[holder].trailing_ones();
        let slot = self.slots[holder].get_mut(index as usize);
        let slot = slot.ok_or(Error::Full)?;
        self.used[holder] |= 1 << index;
        slot.handle = slot.handle.successor(index);
        (slot.name, slot.object, slot.rights) = (name, object, rights);
        Ok(slot.handle)
    }

    pub fn derive(&mut self, from: Place, holder: usize, rights: Rights) -> Result<&Slot, Error> {
        if usize::from(self.granted[holder][from.holder()]) >= GRANT_QUOTA {
            return Err(Error::Full);
        }
        let parent = *self.at(from);
        let place = Place::of(holder, self.insert(holder, None, parent.object, rights)?);
        self.granted[holder][from.holder()] += 1;
        self.last_grant = self.last_grant.wrapping_add(1).max(1);
        let grant = GrantId(self.last_grant);
        let child = self.at_mut(place);
        (child.grant, child.granter) = (grant, Some(from.holder));
        child.depth = parent.depth + 1;
        self.link(Some(from), Some(place));
        self.link(Some(place), parent.next);
        Ok(self.at(place))
    }

    /// The descendant of `root` that follows `after`, which is `root` or one of its descendants.
    pub fn next_descendant(&self, root: Place, after: Place) -> Option<Place> {
        let next = self.at(after).next;
        next.filter(|&next| self.at(next).depth > self.at(root).depth)
    }

    /// Frees one slot, and returns what it held.
    pub fn free(&mut self, place: Place) -> Slot {
        let old = *self.at(place);
        *self.at_mut(place) = Slot {
            handle: old.handle,
            ..Slot::FREE
        };
        self.link(old.previous, old.next);
        self.used[place.holder()] &= !(1 << place.slot);
        if let Some(granter) = old.granter {
            self.granted[place.holder()][usize::from(granter)] -= 1;
        }
        old
    }

    fn link(&mut self, first: Option<Place>, second: Option<Place>) {
        if let Some(first) = first {
            self.at_mut(first).next = second;
        }
        if let Some(second) = second {
            self.at_mut(second).previous = first;
        }
    }
}
