//! The numbers by which a TA names what the kernel holds for it.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;

use ravelin_optee_abi::{Error, Result};

use crate::machine::Machine;
use crate::numbers::Numbers;

/// The most of one kind that a TA can hold.
const MAX_HANDLES: usize = 16_384;

pub struct Handles<T> {
    items: BTreeMap<u32, Box<T>>,
    numbers: Numbers,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            numbers: Numbers::new(),
        }
    }
}

impl<T> Handles<T> {
    /// Checks that there is room for one more.
    pub fn check_room<M: Machine>(&self) -> Result {
        (self.items.len() < MAX_HANDLES)
            .then_some(())
            .ok_or(Error::OUT_OF_MEMORY)?;
        M::check_headroom()
    }

    /// Adds an item that [`Self::check_room`] has allowed.
    pub fn insert(&mut self, item: T) -> u32 {
        let handle = self
            .numbers
            .take(|handle| !self.items.contains_key(&handle));
        self.items.insert(handle, Box::new(item));
        handle
    }

    pub fn get(&mut self, handle: u64) -> Result<&mut T> {
        let item = u32::try_from(handle)
            .ok()
            .and_then(|handle| self.items.get_mut(&handle));
        item.map(|item| &mut **item).ok_or(Error::BAD_PARAMETERS)
    }

    pub fn remove(&mut self, handle: u64) -> Result<T> {
        let item = u32::try_from(handle)
            .ok()
            .and_then(|handle| self.items.remove(&handle));
        item.map(|item| *item).ok_or(Error::BAD_PARAMETERS)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        core::mem::take(&mut self.items)
            .into_values()
            .map(|item| *item)
    }
}
