//! The storage that each TA has, against its quota. Nothing of this is stored: an owner's objects
//! are counted when it first asks for more.

use alloc::collections::BTreeMap;
use core::marker::PhantomData;

use ravelin_secure_storage::{Anchor, Cursor, Error, Medium, Owner, Store};

use crate::machine::Machine;

pub struct Ledger<M> {
    quota: u64,
    used: BTreeMap<[u8; 16], u64>,
    machine: PhantomData<fn() -> M>,
}

impl<M: Machine> Ledger<M> {
    pub fn new(quota: u64) -> Self {
        Self {
            quota,
            used: BTreeMap::new(),
            machine: PhantomData,
        }
    }

    /// Runs `work`, which takes one object from the size `old` to `new`. An owner that is over its
    /// quota can still make any change that does not grow an object.
    pub fn resize<D: Medium, A: Anchor, const BLOCK: usize>(
        &mut self,
        store: &mut Store<D, A, BLOCK>,
        owner: Owner,
        [old, new]: [u64; 2],
        work: impl FnOnce(&mut Store<D, A, BLOCK>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if new > old && self.count(store, owner)?.saturating_add(new - old) > self.quota {
            log!("storage: a TA has reached trusted-os.quota.storage: see `ravelin tee usage`");
            return Err(Error::NoSpace);
        }
        let result = work(store);
        match (&result, self.used.get_mut(&owner.0)) {
            (Ok(()), Some(used)) => *used = used.saturating_add(new).saturating_sub(old),
            // A commit that failed may still have taken effect.
            _ => self.forget(owner),
        }
        result
    }

    /// For after a change that was made another way.
    pub fn forget(&mut self, owner: Owner) {
        self.used.remove(&owner.0);
    }

    fn count<D: Medium, A: Anchor, const BLOCK: usize>(
        &mut self,
        store: &mut Store<D, A, BLOCK>,
        owner: Owner,
    ) -> Result<u64, Error> {
        if let Some(&used) = self.used.get(&owner.0) {
            return Ok(used);
        }
        let (mut cursor, mut used) = (Cursor::default(), 0);
        loop {
            match store.list(owner, &mut cursor) {
                Ok(Some(object)) => used += object.size(),
                Ok(None) => return Ok(*self.used.entry(owner.0).or_insert(used)),
                // Damage to another part of the directory must not stop this write.
                Err(Error::Corrupt) => return Ok(used),
                Err(error) => return Err(error),
            }
        }
    }
}
