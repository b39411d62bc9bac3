//! Which persistent objects are open, and GlobalPlatform's rules for opening one again.

use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::{Error, Result, object};
use ravelin_secure_storage::Owner;

use super::lease::{Lease, LeaseId};
use super::spin_lock::SpinLock;
use crate::machine::Machine;

/// An object's TA and its name.
type Id = (Owner, Vec<u8>);

/// The objects that are open, in any instance of any TA.
pub struct OpenObjects<M>(SpinLock<BTreeMap<Id, Arc<OpenObject<M>>>, M>);

/// What an object's handles share.
pub struct OpenObject<M> {
    /// All the flags that it has been opened with.
    flags: AtomicU32,
    pub handles: AtomicU32,
    /// This and `usage` change only while the store is locked, or through the only handle.
    pub size: AtomicU32,
    pub usage: AtomicU32,
    /// The instances that have it open, and how many handles each has.
    holders: SpinLock<BTreeMap<LeaseId, (Lease, u32)>, M>,
}

impl<M: Machine> OpenObject<M> {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            flags: AtomicU32::new(0),
            handles: AtomicU32::new(0),
            size: AtomicU32::new(0),
            usage: AtomicU32::new(0),
            holders: SpinLock::default(),
        })
    }

    /// Whether only superseded instances have it open. They may never run again to close it.
    fn is_abandoned(&self) -> bool {
        self.holders
            .lock()
            .values()
            .all(|(lease, _)| lease.is_revoked())
    }
}

/// One handle's right to a name.
pub struct Claim<M: Machine> {
    pub id: Id,
    pub state: Arc<OpenObject<M>>,
    pub lease: Lease,
    table: Arc<OpenObjects<M>>,
}

impl<M: Machine> OpenObjects<M> {
    pub fn new() -> Self {
        Self(SpinLock::default())
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// Gives `ACCESS_CONFLICT` if `flags` clash with those of a handle that is open.
    pub fn claim(self: &Arc<Self>, id: Id, flags: u32, lease: &Lease) -> Result<Claim<M>> {
        const SHARING: u32 = object::SHARE_READ | object::SHARE_WRITE;
        let mut open = self.0.lock();
        let state = open.entry(id.clone()).or_insert_with(OpenObject::new);
        if state.handles.load(Relaxed) != 0 && state.is_abandoned() {
            *state = OpenObject::new();
        }
        let state = state.clone();
        let held = state.flags.load(Relaxed);
        let is_unshared =
            |access: u32, share: u32| (held | flags) & access != 0 && flags & share == 0;
        let conflicts = (held | flags) & object::ACCESS_WRITE_META != 0
            || (held ^ flags) & SHARING != 0
            || is_unshared(object::ACCESS_READ, object::SHARE_READ)
            || is_unshared(object::ACCESS_WRITE, object::SHARE_WRITE);
        if conflicts && state.handles.load(Relaxed) != 0 {
            return Err(Error::ACCESS_CONFLICT);
        }
        state.flags.store(held | flags, Relaxed);
        state.handles.fetch_add(1, Relaxed);
        let lease = lease.clone();
        state
            .holders
            .lock()
            .entry(lease.id())
            .or_insert_with(|| (lease.clone(), 0))
            .1 += 1;
        Ok(Claim {
            id,
            state,
            lease,
            table: self.clone(),
        })
    }
}

impl<M: Machine> Drop for Claim<M> {
    fn drop(&mut self) {
        let mut open = self.table.0.lock();
        if let Entry::Occupied(mut holder) = self.state.holders.lock().entry(self.lease.id()) {
            holder.get_mut().1 -= 1;
            if holder.get().1 == 0 {
                holder.remove();
            }
        }
        let is_current = |state| Arc::ptr_eq(state, &self.state);
        if self.state.handles.fetch_sub(1, Relaxed) == 1
            && open.get(&self.id).is_some_and(is_current)
        {
            open.remove(&self.id);
        }
    }
}
