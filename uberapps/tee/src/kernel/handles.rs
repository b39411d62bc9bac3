//! The numbers by which a TA names what the kernel holds for it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;

use ravelin_optee_abi::{Error, Result};

use super::account::{Account, Charge, Resource};
use crate::machine::Machine;
use crate::numbers::Numbers;

/// The most of one kind that a TA can hold.
const MAX_HANDLES: usize = 16_384;

/// Something that a TA holds by a handle.
pub trait Held {
    /// About the most memory that it can come to take.
    fn cost(&self) -> u64 {
        256
    }
}

struct Entry<T> {
    item: T,
    charged: u64,
}

pub struct Handles<T> {
    items: BTreeMap<u32, Box<Entry<T>>>,
    numbers: Numbers,
    charge: Charge,
}

impl<T: Held> Handles<T> {
    pub fn new(account: &Arc<Account>) -> Self {
        Self {
            items: BTreeMap::new(),
            numbers: Numbers::new(),
            charge: account.empty_charge(Resource::Memory),
        }
    }

    /// Checks that there is room for one more.
    pub fn check_room<M: Machine>(&mut self) -> Result {
        (self.items.len() < MAX_HANDLES)
            .then_some(())
            .ok_or(Error::OUT_OF_MEMORY)?;
        self.charge.grow::<M>(0)?;
        M::check_headroom()
    }

    /// Adds an item that [`Self::check_room`] has allowed.
    pub fn insert(&mut self, item: T) -> u32 {
        let handle = self
            .numbers
            .take(|handle| !self.items.contains_key(&handle));
        let charged = item.cost();
        self.charge.overdraw(charged);
        self.items.insert(handle, Box::new(Entry { item, charged }));
        handle
    }

    pub fn get(&mut self, handle: u64) -> Result<&mut T> {
        let entry = u32::try_from(handle)
            .ok()
            .and_then(|handle| self.items.get_mut(&handle));
        entry
            .map(|entry| &mut entry.item)
            .ok_or(Error::BAD_PARAMETERS)
    }

    pub fn remove(&mut self, handle: u64) -> Result<T> {
        let entry = u32::try_from(handle)
            .ok()
            .and_then(|handle| self.items.remove(&handle));
        let entry = entry.ok_or(Error::BAD_PARAMETERS)?;
        self.charge.shrink(entry.charged);
        Ok(entry.item)
    }

    /// For when the TA ends: they stay charged to it until this is dropped.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        core::mem::take(&mut self.items)
            .into_values()
            .map(|entry| entry.item)
    }
}
