//! The memory and the sessions that each TA has, against its quota.

use alloc::collections::BTreeMap;
use alloc::sync::{Arc, Weak};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::trusted_os::Quota;
use ravelin_optee_abi::{Error, Result, Uuid};

use super::spin_lock::SpinLock;
use crate::machine::Machine;

#[derive(Clone, Copy)]
pub enum Resource {
    Memory,
    Sessions,
}

/// What all instances of one TA share. It lasts as long as any [`Charge`] to it.
pub struct Account {
    uuid: Uuid,
    limits: [u64; 2],
    used: [AtomicU64; 2],
}

impl Account {
    pub fn used(&self, resource: Resource) -> u64 {
        self.used[resource as usize].load(Relaxed)
    }

    pub fn charge<M: Machine>(self: &Arc<Self>, resource: Resource, amount: u64) -> Result<Charge> {
        let mut charge = self.empty_charge(resource);
        charge.grow::<M>(amount).map(|()| charge)
    }

    pub fn empty_charge(self: &Arc<Self>, resource: Resource) -> Charge {
        Charge {
            account: self.clone(),
            resource,
            amount: 0,
        }
    }

    #[cold]
    fn refuse<M: Machine>(&self, resource: Resource) -> Error {
        let (key, error) = match resource {
            Resource::Memory => ("memory", Error::OUT_OF_MEMORY),
            Resource::Sessions => ("sessions", Error::BUSY),
        };
        log!("TA {} has reached trusted-os.quota.{key}", self.uuid);
        error
    }
}

/// A part of what a TA uses. Dropping it gives that back.
pub struct Charge {
    account: Arc<Account>,
    resource: Resource,
    amount: u64,
}

impl Charge {
    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    /// Fails if that would exceed the quota. Growing by zero checks that it is not exceeded yet.
    pub fn grow<M: Machine>(&mut self, amount: u64) -> Result {
        let (account, index) = (&self.account, self.resource as usize);
        let add = |used: u64| {
            used.checked_add(amount)
                .filter(|&it| it <= account.limits[index])
        };
        let added = account.used[index].fetch_update(Relaxed, Relaxed, add);
        added.map_err(|_| account.refuse::<M>(self.resource))?;
        self.amount += amount;
        Ok(())
    }

    /// For something small that it is too late to refuse.
    pub fn overdraw(&mut self, amount: u64) {
        self.account.used[self.resource as usize].fetch_add(amount, Relaxed);
        self.amount += amount;
    }

    pub fn shrink(&mut self, amount: u64) {
        self.account.used[self.resource as usize].fetch_sub(amount, Relaxed);
        self.amount -= amount;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.amount);
    }
}

pub struct Accounts<M> {
    quota: Quota,
    table: SpinLock<BTreeMap<Uuid, Weak<Account>>, M>,
}

impl<M: Machine> Accounts<M> {
    pub fn new(quota: Quota) -> Self {
        Self {
            quota,
            table: SpinLock::default(),
        }
    }

    pub fn of(&self, uuid: Uuid) -> Arc<Account> {
        let mut table = self.table.lock();
        table.get(&uuid).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Linux can name any number of TAs that do not exist.
            table.retain(|_, account| account.strong_count() != 0);
            let account = Arc::new(Account {
                uuid,
                limits: [self.quota.memory, self.quota.sessions],
                used: Default::default(),
            });
            table.insert(uuid, Arc::downgrade(&account));
            account
        })
    }

    pub fn visit(&self, mut visit: impl FnMut(Uuid, &Account)) {
        let table = self.table.lock();
        let accounts = table.values().filter_map(Weak::upgrade);
        accounts.for_each(|account| visit(account.uuid, &account));
    }
}
