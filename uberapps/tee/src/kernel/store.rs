//! The one store: a file of the supplicant's, tied to the hypervisor's rollback record.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;

use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_secure_storage::{self as storage, Anchor, Entropy, FileMedium, Mark, Medium, Owner};

use crate::record::{self, Kind, MarkKeeper};
use crate::supplicant::Files;
use crate::sync::SleepLock;
use crate::thread::Thread;
use crate::{heap, random, system};

pub const BLOCK: usize = 1024;
/// The owner of each TA's highest version.
const KERNEL: Owner = Owner(Uuid::NIL.0);

pub type Store = storage::Store<FileMedium<Files>, MarkKeeper, BLOCK>;
pub type StoreResult<T> = core::result::Result<T, storage::Error>;

struct State {
    store: Option<Box<Store>>,
    /// What the store holds under [`KERNEL`], as far as it has been read.
    versions: BTreeMap<Uuid, u32>,
}

static STATE: SleepLock<State> = SleepLock::new(State {
    store: None,
    versions: BTreeMap::new(),
});

struct Random;

impl Entropy for Random {
    fn fill(&mut self, bytes: &mut [u8]) -> StoreResult<()> {
        random::fill(bytes).or(Err(storage::Error::Io))
    }
}

/// How far a TA's version is known not to be a downgrade.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The store cannot say whether a later one has run. It gets no secrets.
    Unchecked,
    /// None has, but the store has no room to shut earlier ones out. It may read and delete, since
    /// that may be the only way to make room.
    Unrecorded,
    /// No earlier one will run again.
    Recorded,
}

/// With no record to say whether a store has been reset, each `store-epoch` has a file and a key of
/// its own. `None` stands for the usual ones.
fn separate_epoch() -> Option<u32> {
    let epoch = system::get().store_epoch;
    (epoch != 0 && record::kind() == Kind::PerBoot).then_some(epoch)
}

fn medium() -> FileMedium<Files> {
    static NAME: spin::Once<String> = spin::Once::new();
    let files = Files {
        must_last: record::kind() == Kind::Anchored || !system::get().is_emulated,
    };
    match separate_epoch() {
        Some(epoch) => {
            let name = NAME.call_once(|| alloc::format!("ravelin-{epoch}.db"));
            FileMedium::with_name(files, name)
        }
        None => FileMedium::new(files),
    }
}

/// The keeper of the store's mark, and whether the image asks for a reset that is yet to be made.
fn mark_keeper() -> StoreResult<(MarkKeeper, bool)> {
    if record::kind() != Kind::Anchored {
        return Ok((MarkKeeper::Memory, false));
    }
    let (recorded, signed) = (record::card_epoch()?, system::get().store_epoch);
    let epoch = recorded.max(signed);
    Ok((MarkKeeper::Card { epoch }, recorded < signed))
}

impl State {
    #[inline(never)]
    fn open() -> StoreResult<Box<Store>> {
        let key = system::store_key(separate_epoch());
        let (key, (keeper, is_reset_due)) = (key.or(Err(storage::Error::Io))?, mark_keeper()?);
        if !is_reset_due {
            return Store::open(medium(), keeper, &key, Random).map(Box::new);
        }
        let store = Store::reset(medium(), keeper, &key, Random).map(Box::new)?;
        let epoch = system::get().store_epoch;
        log!("storage: the store is reset, for store-epoch {epoch}");
        Ok(store)
    }

    fn run<R>(&mut self, work: impl FnOnce(&mut Store) -> StoreResult<R>) -> StoreResult<R> {
        let store = match &mut self.store {
            Some(store) => store,
            None => {
                let store = Self::open()?;
                // They were noted while there seemed to be no store.
                self.versions.clear();
                self.store.insert(store)
            }
        };
        work(store)
    }

    /// Whether there has never been a store. Loading a TA should not start one.
    fn is_unused(&self) -> StoreResult<bool> {
        let is_marked = |mark| mark != Mark::BLANK;
        if self.store.is_some() || mark_keeper()?.0.load()?.is_some_and(is_marked) {
            return Ok(false);
        }
        let (mut medium, mut block) = (medium(), [0; BLOCK]);
        medium.attach()?;
        medium.read(1, &mut block)?;
        Ok(block == [0; BLOCK])
    }

    fn highest_version(&mut self, uuid: Uuid) -> StoreResult<u32> {
        if let Some(&version) = self.versions.get(&uuid) {
            return Ok(version);
        }
        // The first format is four bytes long, and any later one is longer.
        let mut bytes = [0; 5];
        if !self.is_unused()? {
            match self.run(|store| store.read(KERNEL, &uuid.0, 0, &mut bytes)) {
                Ok(4) | Err(storage::Error::NotFound) => {}
                Ok(_) => return Err(storage::Error::Unsupported),
                Err(error) => return Err(error),
            }
        }
        let [bytes @ .., _] = bytes;
        Ok(*self
            .versions
            .entry(uuid)
            .or_insert(u32::from_le_bytes(bytes)))
    }
}

fn locked<R>(work: impl FnOnce(&mut State) -> StoreResult<R>) -> Result<R> {
    Thread::current().sharing_transfer(|| {
        let mut state = STATE.lock()?;
        if state.store.is_none()
            && let Kind::None(reason) = record::kind()
        {
            log!("storage: this device has none, because {reason}");
            return Err(Error::STORAGE_NOT_AVAILABLE);
        }
        work(&mut state).map_err(code)
    })
}

/// Runs `work` on the store, which it has to itself.
pub fn with<R>(work: impl FnOnce(&mut Store) -> StoreResult<R>) -> Result<R> {
    locked(|state| state.run(work))
}

/// Whether the hypervisor holds a store's mark. It needs no supplicant, and starts no store.
pub fn is_recorded() -> Result<bool> {
    let mark = mark_keeper()
        .and_then(|(mut keeper, _)| keeper.load())
        .map_err(code)?;
    Ok(mark.is_some_and(|mark| mark != Mark::BLANK))
}

/// Records that this version of a TA runs. `None` if a later one has.
pub fn admit_version(uuid: Uuid, version: u32) -> Result<Option<Standing>> {
    heap::admit()?;
    locked(|state| {
        // The store that opens for the write may hold a version that Linux had kept out of sight.
        if version > state.highest_version(uuid)? {
            state.run(|_| Ok(()))?;
        }
        let highest = state.highest_version(uuid)?;
        if version < highest {
            log!("refused TA {uuid}: version {version} is older than {highest}, which has run");
            return Ok(None);
        }
        if version > highest {
            match state.run(|store| store.put(KERNEL, &uuid.0, &version.to_le_bytes())) {
                Err(storage::Error::NoSpace) => return Ok(Some(Standing::Unrecorded)),
                result => result?,
            }
            state.versions.insert(uuid, version);
        }
        Ok(Some(Standing::Recorded))
    })
}

/// The code for a TA, which panics at any that GlobalPlatform does not list. The log says more.
fn code(error: storage::Error) -> Error {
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
