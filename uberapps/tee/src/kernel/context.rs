//! The state that all TAs share, and a thread's view of it.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;

use ravelin_optee_abi::Uuid;

use super::account::Accounts;
use super::claim::OpenObjects;
use super::config::Config;
use super::guest::Ram;
use super::lease::Versions;
use super::random::Random;
use super::socket_table::AllSockets;
use super::space::Asids;
use super::spin_lock::SpinLock;
use super::store::Storage;
use super::thread::Thread;
use crate::machine::Machine;

/// A part is in an `Arc` if something that outlives a call holds on to it.
pub struct Services<M: Machine> {
    pub config: Config,
    pub random: Arc<Random<M>>,
    pub storage: Storage<M>,
    pub accounts: Accounts<M>,
    pub asids: Arc<Asids<M>>,
    pub versions: Arc<Versions<M>>,
    pub open_objects: Arc<OpenObjects<M>>,
    /// How far each TA's own clock is ahead of the system's. As in OP-TEE, a reboot unsets it.
    pub clock_offsets: SpinLock<BTreeMap<Uuid, u64>, M>,
    /// The TAs that have been told that they are their first instance.
    pub first_instances: SpinLock<BTreeSet<Uuid>, M>,
    /// The TAs whose objects root is replacing, and whether the old ones are gone. They cannot start.
    pub importing: SpinLock<BTreeMap<Uuid, bool>, M>,
    pub sockets: SpinLock<AllSockets, M>,
}

impl<M: Machine> Services<M> {
    pub fn new(config: Config) -> Self {
        let random = Arc::new(Random::new());
        let ram = Ram::new(config.guest_ram.clone());
        Self {
            storage: Storage::new(config.storage, config.quota.storage, ram, random.clone()),
            accounts: Accounts::new(config.quota),
            config,
            random,
            asids: Arc::new(Asids::new()),
            versions: Arc::new(Versions::new()),
            open_objects: Arc::new(OpenObjects::new()),
            clock_offsets: SpinLock::default(),
            first_instances: SpinLock::default(),
            importing: SpinLock::default(),
            sockets: SpinLock::default(),
        }
    }
}

/// What the code that serves a call works with.
pub struct Context<'a, M: Machine> {
    pub services: &'a Services<M>,
    pub thread: &'a Thread<M>,
}

impl<M: Machine> Clone for Context<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Machine> Copy for Context<'_, M> {}
