//! Capability spaces, and the record of who granted what.
//!
//! Each tree of grants is a list in depth-first order, so a capability's descendants are the run
//! of deeper entries that follows it.

use core::hash::{Hash, Hasher};

use crate::{Error, GRANT_QUOTA, GrantId, Handle, MAX_CAPABILITIES, Object, Rights};

/// Where a capability is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
#[repr(align(64))]
pub(crate) struct Slot {
    /// Kept while the slot is free, so that the next handle differs.
    pub handle: Handle,
    /// Empty while the slot is free.
    pub rights: Rights,
    pub object: Object,
    /// A copy of the rights if the object is a port, and otherwise none.
    port_rights: u8,
    port: u8,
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
        port_rights: 0,
        port: 0,
        grant: GrantId::ALL,
        name: None,
        depth: 0,
        granter: None,
        previous: None,
        next: None,
    };
}

#[derive(Clone)]
#[repr(C)]
pub(crate) struct Spaces<const PARTITIONS: usize> {
    slots: [[Slot; MAX_CAPABILITIES]; PARTITIONS],
    /// By holder, then granter.
    granted: [[u8; PARTITIONS]; PARTITIONS],
    last_grant: u32,
}

/// A free slot counts only by its last handle, so that a model checker sees fewer states.
impl<const PARTITIONS: usize> Hash for Spaces<PARTITIONS> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for space in &self.slots {
            // Slots are taken lowest first, so those that were never used are at the end.
            for slot in space.iter().take_while(|slot| slot.handle != Handle::NONE) {
                (slot.handle, slot.rights).hash(state);
                if slot.rights != Rights::NONE {
                    (slot.object, slot.name.is_some(), slot.depth).hash(state);
                    (slot.granter.map(|by| (by, slot.grant)), slot.next).hash(state);
                }
            }
            Handle::NONE.hash(state);
        }
        (self.granted, self.last_grant).hash(state);
    }
}

impl<const PARTITIONS: usize> Spaces<PARTITIONS> {
    pub const fn new() -> Self {
        Self {
            slots: [[Slot::FREE; MAX_CAPABILITIES]; PARTITIONS],
            granted: [[0; PARTITIONS]; PARTITIONS],
            last_grant: 0,
        }
    }

    #[inline(never)]
    pub fn at(&self, place: Place) -> &Slot {
        &self.slots[place.holder()][usize::from(place.slot) % MAX_CAPABILITIES]
    }

    #[inline(never)]
    fn at_mut(&mut self, place: Place) -> &mut Slot {
        &mut self.slots[place.holder()][usize::from(place.slot) % MAX_CAPABILITIES]
    }

    /// The port behind a handle that has the one right `needs`.
    #[inline(always)]
    pub fn port(&self, holder: usize, handle: Handle, needs: Rights) -> Option<usize> {
        let slot = &self.slots[holder][handle.0 as usize % MAX_CAPABILITIES];
        (slot.handle == handle && slot.port_rights & needs.0 as u8 != 0).then_some(slot.port.into())
    }

    #[inline(never)]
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

    pub fn held(&self, holder: usize) -> impl Iterator<Item = &Slot> {
        let slots = self.slots[holder].iter();
        slots.filter(|slot| slot.rights != Rights::NONE)
    }

    pub fn is_used(&self, place: Place) -> bool {
        self.at(place).rights != Rights::NONE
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
        let mut slots = (0..).zip(&mut self.slots[holder]);
        let free = slots.find(|(_, slot)| slot.rights == Rights::NONE);
        let (index, slot) = free.ok_or(Error::Full)?;
        slot.handle = slot.handle.successor(index);
        (slot.name, slot.object, slot.rights) = (name, object, rights);
        if let Object::Port(port) = object {
            (slot.port, slot.port_rights) = (port, rights.0 as u8);
        }
        Ok(slot.handle)
    }

    pub fn derive(&mut self, from: Place, holder: usize, rights: Rights) -> Result<&Slot, Error> {
        if usize::from(self.granted[holder][from.holder()]) >= GRANT_QUOTA {
            return Err(Error::Full);
        }
        let Slot {
            object,
            depth,
            next,
            ..
        } = *self.at(from);
        let place = Place::of(holder, self.insert(holder, None, object, rights)?);
        self.granted[holder][from.holder()] += 1;
        self.last_grant = self.last_grant.wrapping_add(1).max(1);
        let grant = GrantId(self.last_grant);
        let child = self.at_mut(place);
        (child.grant, child.granter) = (grant, Some(from.holder));
        child.depth = depth + 1;
        self.link(Some(from), Some(place));
        self.link(Some(place), next);
        Ok(self.at(place))
    }

    /// The descendant of `root` that follows `after`, which is `root` or one of its descendants.
    pub fn next_descendant(&self, root: Place, after: Place) -> Option<Place> {
        let next = self.at(after).next;
        next.filter(|&next| self.at(next).depth > self.at(root).depth)
    }

    /// Frees one slot, and returns what it held.
    pub fn free(&mut self, place: Place) -> (Handle, Object) {
        let slot = self.at_mut(place);
        (slot.rights, slot.port_rights, slot.name, slot.depth) = (Rights::NONE, 0, None, 0);
        let (previous, next, granter) =
            (slot.previous.take(), slot.next.take(), slot.granter.take());
        let held = (slot.handle, slot.object);
        self.link(previous, next);
        if let Some(granter) = granter {
            self.granted[place.holder()][usize::from(granter)] -= 1;
        }
        held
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
