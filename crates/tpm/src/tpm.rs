//! The TPM's state in memory, and the one way in which it changes what is stored.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use chacha20poly1305::{ChaCha20Poly1305, KeyInit};

use crate::Secret;
use crate::audit::Trail;
use crate::clock::Clock;
use crate::code::{Code, Result, require};
use crate::handle::*;
use crate::index::{Flags, Index};
use crate::nonces::Nonces;
use crate::object::Object;
use crate::platform::{Platform, StorageError};
use crate::sequence::Sequence;
use crate::session::Session;
use crate::state::{Access, MAGIC, Seeds, State, VERSION};
use crate::wire::Reader;
use crate::wrap::random;

/// Why a TPM cannot be powered on. Its record is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The record cannot be read now.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The record is not a TPM's, or is damaged.
    #[error("the TPM's stored state is damaged")]
    Damaged,
    /// A later release wrote the record, in this format.
    #[error("the TPM's stored state has format {0}: run the release that wrote it")]
    UnknownVersion(u16),
    /// The platform gave no random numbers, or failed to give its first seed.
    #[error("the TPM has no random numbers, or no seed")]
    NoRandomNumbers,
}

#[derive(Clone)]
pub(crate) enum Loaded {
    Object(Arc<Object>),
    Sequence(Sequence),
}

/// A TPM 2.0. Dropping it is a loss of power.
pub struct Tpm<P: ?Sized = dyn Platform> {
    pub(crate) state: State,
    /// `state` holds a failure that could not be stored.
    pub(crate) has_unsaved_failure: bool,
    /// The next commit must write. A write that failed may have replaced the record all the same.
    must_write: bool,
    pub(crate) is_started: bool,
    pub(crate) has_failed: bool,
    pub(crate) was_orderly: bool,
    pub(crate) clock: Clock,
    /// The times from which a failure, and a block of the lockout password, are waited out.
    pub(crate) failed_at: u64,
    pub(crate) blocked_at: u64,
    /// New at each power-on, so its proof also ties tickets to this one.
    pub(crate) null_seeds: Seeds,
    pub(crate) platform_access: Access,
    pub(crate) objects: Vec<Option<Loaded>>,
    pub(crate) sessions: Vec<Option<Box<Session>>>,
    /// The audit session that has seen every command since its digest began.
    pub(crate) exclusive_session: Option<u32>,
    pub(crate) trail: Trail,
    pub(crate) nonces: Nonces,
    pub(crate) context_cipher: ChaCha20Poly1305,
    pub(crate) contexts_saved: u64,
    /// Added to the platform's count of PCR updates, so that `Clear` ends PCR policies in progress.
    pub(crate) clears: u32,
    /// A digest of all that `StirRandom` was given.
    pub(crate) stirred: Secret,
    pub(crate) platform: P,
}

impl<P: Platform + 'static> Tpm<P> {
    /// Powers the TPM on. It writes nothing until its first command, `TPM2_Startup`.
    pub fn new(mut platform: P) -> core::result::Result<Self, Error> {
        let record = platform.is_present().then(|| platform.load());
        let state = match record.transpose()?.flatten() {
            Some(record) => open(&record)?,
            None => State::new(&mut platform).or(Err(Error::NoRandomNumbers))?,
        };
        let context_key = random(&mut platform, 32).or(Err(Error::NoRandomNumbers))?;
        Ok(Self {
            has_unsaved_failure: false,
            must_write: false,
            is_started: false,
            has_failed: false,
            was_orderly: state.is_orderly,
            clock: Clock::new(platform.milliseconds(), state.clock),
            failed_at: 0,
            blocked_at: 0,
            null_seeds: Seeds::new(&mut platform).or(Err(Error::NoRandomNumbers))?,
            platform_access: Access::default(),
            objects: alloc::vec![None; OBJECT_SLOTS],
            sessions: alloc::vec![None; SESSION_SLOTS],
            exclusive_session: None,
            trail: Trail {
                counter: state.audit.counter,
                digest: Vec::new(),
            },
            nonces: Nonces::default(),
            context_cipher: ChaCha20Poly1305::new(context_key[..].into()),
            contexts_saved: 0,
            clears: 0,
            stirred: Secret::default(),
            state,
            platform,
        })
    }

    /// Runs a command from locality 0, and gives its response. Any bytes are safe to pass.
    pub fn execute(&mut self, command: &[u8]) -> Secret {
        crate::dispatch::execute(self, command)
    }

    /// The platform, for whatever else uses its PCRs.
    pub fn platform(&mut self) -> &mut P {
        &mut self.platform
    }

    /// Powers the TPM off, with no warning.
    pub fn into_platform(self) -> P {
        self.platform
    }
}

fn open(record: &[u8]) -> core::result::Result<State, Error> {
    let mut reader = Reader(record.strip_prefix(MAGIC).ok_or(Error::Damaged)?);
    match reader.u16().or(Err(Error::Damaged))? {
        VERSION => State::read(&mut reader).or(Err(Error::Damaged)),
        other => Err(Error::UnknownVersion(other)),
    }
}

impl Tpm {
    /// Makes a change durable, or else does not make it. A change to nothing writes nothing.
    pub(crate) fn commit(&mut self, change: impl FnOnce(&mut State)) -> Result {
        let mut next = self.state.clone();
        change(&mut next);
        self.store(next, self.clock.now)
    }

    /// Stores `next` if it differs, with the clock at `clock`.
    pub(crate) fn store(&mut self, mut next: State, clock: u64) -> Result {
        if !self.platform.is_present() {
            let is_forgettable = !self.is_started || self.state.is_same_but_for_starts(&next);
            require(is_forgettable, Code::NV_UNAVAILABLE)?;
            // Each start's clock is zero again.
            (next.clock, next.is_clock_safe) = (clock, false);
            self.state = next;
        } else if self.must_write || self.has_unsaved_failure || next != self.state {
            next.is_clock_safe |= Clock::has_crossed(self.state.clock, clock);
            next.clock = clock;
            self.must_write = self.platform.store(&next.to_bytes()).is_err();
            require(!self.must_write, Code::NV_UNAVAILABLE)?;
            (self.state, self.has_unsaved_failure) = (next, false);
        }
        Ok(())
    }

    /// Makes the next commit write even if it changes nothing, because it replaces a value that
    /// the caller may not know. With the storage off, its answer would confirm a guess at that.
    pub(crate) fn write_regardless(&mut self) {
        self.must_write = true;
    }

    pub(crate) fn commit_index(&mut self, handle: u32, change: impl FnOnce(&mut Index)) -> Result {
        self.commit(|state| {
            if let Some(index) = state.indices.get_mut(&handle) {
                change(Arc::make_mut(index));
            }
        })
    }

    pub(crate) fn seeds(&self, hierarchy: u32) -> &Seeds {
        match hierarchy {
            OWNER => &self.state.storage_seeds,
            ENDORSEMENT => &self.state.endorsement_seeds,
            PLATFORM => &self.state.platform_seeds,
            _ => &self.null_seeds,
        }
    }

    pub(crate) fn is_enabled(&self, hierarchy: u32) -> bool {
        !self.state.disabled.has(hierarchy)
    }

    /// Checks that a well-formed handle names something. It is the command's `number`th.
    pub(crate) fn check_present(&self, handle: u32, number: usize) -> Result {
        let not_loaded = Code(Code::REFERENCE_H0.0 + number as u32 - 1);
        let absent = Code::HANDLE.handle(number);
        match range_of(handle) {
            FIRST_TRANSIENT => require(self.loaded(handle).is_some(), not_loaded),
            FIRST_HMAC_SESSION | FIRST_POLICY_SESSION => {
                let session = self.session(handle).or(Err(not_loaded))?;
                require(session.handle(slot(handle)) == handle, absent)
            }
            FIRST_PERSISTENT => {
                let object = self.state.objects.get(&handle).ok_or(absent)?;
                let keeper = match handle {
                    FIRST_PLATFORM_PERSISTENT.. => PLATFORM,
                    _ => OWNER,
                };
                let is_usable = self.is_enabled(keeper) && self.is_enabled(object.hierarchy);
                require(is_usable, absent)
            }
            FIRST_INDEX => {
                let keeper = match self
                    .index(handle)
                    .or(Err(absent))?
                    .is(Flags::PLATFORM_CREATE)
                {
                    true => PLATFORM_NV,
                    false => OWNER,
                };
                require(self.is_enabled(keeper), absent)
            }
            _ => require(self.is_enabled(handle), Code::HIERARCHY.handle(number)),
        }
    }

    pub(crate) fn loaded(&self, handle: u32) -> Option<&Loaded> {
        let slot = self.objects.get(slot(handle))?.as_ref();
        slot.filter(|_| range_of(handle) == FIRST_TRANSIENT)
    }

    /// A key or sealed data, loaded or persistent. A sequence is neither.
    pub(crate) fn object(&self, handle: u32) -> Option<Arc<Object>> {
        match self.loaded(handle) {
            Some(Loaded::Object(object)) => Some(object.clone()),
            _ => self.state.objects.get(&handle).cloned(),
        }
    }

    /// The object that `handle` names, if it `suits`.
    pub(crate) fn object_that(
        &self,
        handle: u32,
        suits: impl FnOnce(&Object) -> bool,
        otherwise: Code,
    ) -> Result<Arc<Object>> {
        (self.object(handle).filter(|object| suits(object))).ok_or(otherwise)
    }

    pub(crate) fn free_slot(&self) -> Result<usize> {
        (self.objects.iter().position(Option::is_none)).ok_or(Code::OBJECT_MEMORY)
    }

    /// Gives the new handle.
    pub(crate) fn load(&mut self, loaded: Loaded) -> Result<u32> {
        let slot = self.free_slot()?;
        self.objects[slot] = Some(loaded);
        Ok(FIRST_TRANSIENT + slot as u32)
    }

    pub(crate) fn flush_hierarchy(&mut self, hierarchy: u32) {
        for slot in &mut self.objects {
            slot.take_if(|each| matches!(each, Loaded::Object(key) if key.hierarchy == hierarchy));
        }
    }

    pub(crate) fn index(&self, handle: u32) -> Result<Arc<Index>> {
        self.state.indices.get(&handle).cloned().ok_or(Code::HANDLE)
    }

    /// A session that is loaded.
    pub(crate) fn session(&self, handle: u32) -> Result<&Session> {
        let session = self.sessions.get(slot(handle)).and_then(Option::as_deref);
        (session.filter(|session| session.saved_as.is_none())).ok_or(Code::HANDLE)
    }

    pub(crate) fn session_mut(&mut self, handle: u32) -> Result<&mut Session> {
        let slot = self.sessions.get_mut(slot(handle));
        slot.and_then(Option::as_deref_mut).ok_or(Code::HANDLE)
    }

    pub(crate) fn flush_session(&mut self, handle: u32) -> Result {
        (self.exclusive_session).take_if(|exclusive| slot(*exclusive) == slot(handle));
        let session = self.sessions.get_mut(slot(handle)).and_then(Option::take);
        session.map(drop).ok_or(Code::HANDLE)
    }
}
