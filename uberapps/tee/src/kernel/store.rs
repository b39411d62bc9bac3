//! The one store: a file of the supplicant's, tied to the hypervisor's rollback record.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use ravelin_abi::call::CallError;
use ravelin_abi::trusted_os::SLOT_STATE;
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_secure_storage::{self as storage, Anchor, Entropy, FileMedium, Mark, Medium, Owner};

use super::config::StoragePolicy;
use super::device_key;
use super::guest::Ram;
use super::lease::Versioned;
use super::ledger::Ledger;
use super::random::Random;
use super::record::{self, MarkLocation};
use super::rpc::Channel;
use super::sleep_lock::SleepLock;
use super::spin_lock::SpinLock;
use super::supplicant::{Directory, Files, SharedDirectory};
use super::thread::Thread;
use crate::machine::Machine;

pub const BLOCK: usize = 1024;
/// The owner of the kernel's own records, such as each TA's highest version.
pub const KERNEL: Owner = Owner(Uuid::NIL.0);

pub type Store<M> = storage::Store<FileMedium<Files<M>>, HypervisorAnchor<M>, BLOCK>;
pub type StoreResult<T> = core::result::Result<T, storage::Error>;

/// The storage that a device has. Nothing that Linux does changes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StorageKind {
    /// It has none, for this reason.
    None(&'static str),
    /// The hypervisor keeps the store's mark in memory, until the board resets.
    PerBoot,
    /// The card has a rollback record.
    Anchored,
}

/// How far a TA's version is known not to be a downgrade.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VersionCheck {
    /// The store cannot say whether a later one has run. It gets no secrets.
    Unchecked,
    /// None has, but the store has no room to shut earlier ones out. It may read and delete, since
    /// that may be the only way to make room.
    Unrecorded,
    /// No earlier one will run again.
    Recorded,
}

pub struct HypervisorAnchor<M> {
    location: MarkLocation,
    /// For its channel, on which to sleep while the card is busy.
    directory: SharedDirectory<M>,
}

impl<M: Machine> Anchor for HypervisorAnchor<M> {
    fn load(&mut self) -> StoreResult<Option<Mark>> {
        self.location.load(&self.directory.lock().channel)
    }

    fn store(&mut self, mark: Mark) -> StoreResult<()> {
        self.location.store(&self.directory.lock().channel, mark)
    }
}

impl<M: Machine> Entropy for &Random<M> {
    fn fill(&mut self, bytes: &mut [u8]) -> StoreResult<()> {
        Random::fill(self, bytes).or(Err(storage::Error::Io))
    }
}

pub struct Storage<M: Machine> {
    policy: StoragePolicy,
    /// The name of this `store-epoch`'s own file, if it is not epoch 0.
    epoch_file: Option<&'static str>,
    random: Arc<Random<M>>,
    /// `None` until it is first asked for.
    kind: SpinLock<Option<StorageKind>, M>,
    directory: SharedDirectory<M>,
    state: SleepLock<State<M>>,
}

struct State<M: Machine> {
    /// `None` until it is first used.
    store: Option<Box<Store<M>>>,
    /// What the store holds under [`KERNEL`], as far as it has been read.
    versions: BTreeMap<Versioned, u32>,
    ledger: Ledger<M>,
}

impl<M: Machine> Storage<M> {
    pub fn new(policy: StoragePolicy, quota: u64, ram: Ram<M>, random: Arc<Random<M>>) -> Self {
        let epoch = policy.epoch;
        Self {
            policy,
            epoch_file: (epoch != 0).then(|| &*alloc::format!("ravelin-{epoch}.db").leak()),
            random,
            kind: SpinLock::new(None),
            directory: Arc::new(SpinLock::new(Directory::new(ram))),
            state: SleepLock::new(State {
                store: None,
                versions: BTreeMap::new(),
                ledger: Ledger::new(quota),
            }),
        }
    }

    /// This device's storage. It never waits for Linux.
    pub fn kind(&self) -> StorageKind {
        *self.kind.lock().get_or_insert_with(|| {
            let slot = M::hypercall(SLOT_STATE, &mut []);
            if device_key::for_store::<M>(None).is_err() {
                StorageKind::None("it has no secret")
            } else if self.random.fill(&mut [0]).is_err() {
                StorageKind::None("it has no random numbers")
            } else if !matches!(slot, Ok(0) | Err(CallError::NOT_SUPPORTED)) {
                StorageKind::Anchored
            } else if self.policy.allows_rollback || self.policy.is_emulated {
                StorageKind::PerBoot
            } else {
                StorageKind::None(
                    "it cannot detect an older store after a reboot, and board.toml does not set \
                     trusted-os.allow-storage-rollback",
                )
            }
        })
    }

    /// Runs `work` on the store, which it has to itself.
    pub fn with<R>(
        &self,
        thread: &Thread<M>,
        work: impl FnOnce(&mut Store<M>) -> StoreResult<R>,
    ) -> Result<R> {
        self.locked(thread, |state| work(self.store(state)?))
    }

    /// The same, for work that changes the size of a TA's object.
    pub fn with_ledger<R>(
        &self,
        thread: &Thread<M>,
        work: impl FnOnce(&mut Store<M>, &mut Ledger<M>) -> StoreResult<R>,
    ) -> Result<R> {
        self.locked(thread, |state| {
            self.store(state)?;
            work(state.store.as_mut().expect("it is open"), &mut state.ledger)
        })
    }

    /// Like [`Self::with`], but it gives `None` rather than start a store.
    pub fn with_existing<R>(
        &self,
        thread: &Thread<M>,
        work: impl FnOnce(&mut Store<M>) -> StoreResult<R>,
    ) -> Result<Option<R>> {
        self.locked(thread, |state| match self.is_unused(state)? {
            true => Ok(None),
            false => work(self.store(state)?).map(Some),
        })
    }

    /// Whether the hypervisor holds a store's mark. It needs no supplicant, and starts no store.
    pub fn is_recorded(&self, thread: &Thread<M>) -> Result<bool> {
        self.has_mark(&thread.rpc).map_err(code::<M>)
    }

    /// Records that this version is in use. `None` if a later one has.
    pub fn admit_version(
        &self,
        thread: &Thread<M>,
        name: Versioned,
        version: u32,
    ) -> Result<Option<VersionCheck>> {
        M::check_headroom()?;
        self.locked(thread, |state| {
            // The store that opens for the write may hold a version that Linux had kept out of sight.
            if version > self.highest_version(state, name)? {
                self.store(state)?;
            }
            let highest = self.highest_version(state, name)?;
            if version < highest {
                log!("refused {name}: version {version} is older than {highest}, which has run");
                return Ok(None);
            }
            if version > highest {
                let put = |store: &mut Store<M>| {
                    store.put(KERNEL, &version_record(name), &version.to_le_bytes())
                };
                match self.store(state).and_then(put) {
                    Err(storage::Error::NoSpace) => return Ok(Some(VersionCheck::Unrecorded)),
                    result => result?,
                }
                state.versions.insert(name, version);
            }
            Ok(Some(VersionCheck::Recorded))
        })
    }

    /// Runs `work` under the store's lock. Meanwhile the thread's channel is the directory's, and
    /// `work` must make no request through the thread itself.
    fn locked<R>(
        &self,
        thread: &Thread<M>,
        work: impl FnOnce(&mut State<M>) -> StoreResult<R>,
    ) -> Result<R> {
        thread.rpc.reusing_transfer(|| {
            let mut state = self.state.lock(thread)?;
            if state.store.is_none()
                && let StorageKind::None(reason) = self.kind()
            {
                log!("storage: this device has none, because {reason}");
                return Err(Error::STORAGE_NOT_AVAILABLE);
            }
            self.swap_channel(thread);
            let result = work(&mut state);
            self.swap_channel(thread);
            result.map_err(code::<M>)
        })
    }

    fn swap_channel(&self, thread: &Thread<M>) {
        self.directory.lock().channel.swap(&thread.rpc);
    }

    /// The store, which is opened on its first use.
    fn store<'a>(&self, state: &'a mut State<M>) -> StoreResult<&'a mut Store<M>> {
        match &mut state.store {
            Some(store) => Ok(store),
            closed => {
                let store = self.open()?;
                // They were noted while there seemed to be no store.
                state.versions.clear();
                Ok(closed.insert(store))
            }
        }
    }

    #[inline(never)]
    fn open(&self) -> StoreResult<Box<Store<M>>> {
        let epoch = self.policy.epoch;
        let key = device_key::for_store::<M>(self.separate_file().map(|_| epoch));
        let key = key.or(Err(storage::Error::Io))?;
        let (location, is_reset_due) = self.mark_location(&self.directory.lock().channel)?;
        defmt::debug!(
            "opening the store: epoch {=u32}, rollback record on the card: {=bool}",
            epoch,
            self.kind() == StorageKind::Anchored,
        );
        let anchor = HypervisorAnchor {
            location,
            directory: self.directory.clone(),
        };
        if !is_reset_due {
            return Store::open(self.medium(), anchor, &key, &*self.random).map(Box::new);
        }
        let store = Store::reset(self.medium(), anchor, &key, &*self.random).map(Box::new)?;
        log!("storage: the store is reset, for store-epoch {epoch}");
        Ok(store)
    }

    /// With no record to say whether a store has been reset, each `store-epoch` has a file and a key
    /// of its own. `None` stands for the usual ones.
    fn separate_file(&self) -> Option<&'static str> {
        self.epoch_file
            .filter(|_| self.kind() == StorageKind::PerBoot)
    }

    fn medium(&self) -> FileMedium<Files<M>> {
        let files = Files {
            directory: self.directory.clone(),
            must_persist: self.kind() == StorageKind::Anchored || !self.policy.is_emulated,
        };
        match self.separate_file() {
            Some(name) => FileMedium::with_name(files, name),
            None => FileMedium::new(files),
        }
    }

    /// Where the store's mark is, and whether the image asks for a reset that is yet to be made.
    fn mark_location(&self, channel: &Channel<M>) -> StoreResult<(MarkLocation, bool)> {
        if self.kind() != StorageKind::Anchored {
            return Ok((MarkLocation::Memory, false));
        }
        let (recorded, signed) = (record::card_epoch(channel)?, self.policy.epoch);
        let epoch = recorded.max(signed);
        Ok((MarkLocation::Card { epoch }, recorded < signed))
    }

    fn has_mark(&self, channel: &Channel<M>) -> StoreResult<bool> {
        let mark = self.mark_location(channel)?.0.load(channel)?;
        Ok(mark.is_some_and(|mark| mark != Mark::BLANK))
    }

    /// Whether there has never been a store. Loading a TA should not start one.
    fn is_unused(&self, state: &State<M>) -> StoreResult<bool> {
        if state.store.is_some() || self.has_mark(&self.directory.lock().channel)? {
            return Ok(false);
        }
        let (mut medium, mut block) = (self.medium(), [0; BLOCK]);
        medium.attach()?;
        medium.read(1, &mut block)?;
        Ok(block == [0; BLOCK])
    }

    fn highest_version(&self, state: &mut State<M>, name: Versioned) -> StoreResult<u32> {
        if let Some(&version) = state.versions.get(&name) {
            return Ok(version);
        }
        // The first format is four bytes long, and any later one is longer.
        let mut bytes = [0; 5];
        if !self.is_unused(state)? {
            let read =
                |store: &mut Store<M>| store.read(KERNEL, &version_record(name), 0, &mut bytes);
            match self.store(state).and_then(read) {
                Ok(4) | Err(storage::Error::NotFound) => {}
                Ok(_) => return Err(storage::Error::Unsupported),
                Err(error) => return Err(error),
            }
        }
        let [bytes @ .., _] = bytes;
        Ok(*state
            .versions
            .entry(name)
            .or_insert(u32::from_le_bytes(bytes)))
    }
}

/// The name of the kernel's object that holds a highest version.
fn version_record(name: Versioned) -> Vec<u8> {
    match name {
        Versioned::File(uuid) => uuid.0.to_vec(),
        Versioned::Subkey(uuid) => [&uuid.0[..], b"subkey"].concat(),
    }
}

/// The code for a TA, which panics at any that GlobalPlatform does not list. The log says more.
fn code<M: Machine>(error: storage::Error) -> Error {
    use storage::Error::*;
    let code = match error {
        NotFound => return Error::ITEM_NOT_FOUND,
        Exists => return Error::ACCESS_CONFLICT,
        NameTooLong => return Error::BAD_PARAMETERS,
        NoSpace | TooLarge => Error::STORAGE_NO_SPACE,
        Corrupt | RolledBack | WrongKey => Error::CORRUPT_OBJECT,
        _ => Error::STORAGE_NOT_AVAILABLE,
    };
    match error {
        Io => log!("storage: {error}; check that the supplicant's disk is mounted and writable"),
        _ => log!("storage: {error}"),
    }
    code
}
