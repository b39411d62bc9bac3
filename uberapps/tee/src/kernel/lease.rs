//! Takes away a TA's rights as soon as a newer version of it, of one of its libraries or of a
//! subkey that signed them is loaded.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::Uuid;

use super::spin_lock::SpinLock;
use crate::machine::Machine;

/// What has a version. A subkey may have the UUID of the TA that it signs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Versioned {
    /// A TA or a library.
    File(Uuid),
    Subkey(Uuid),
}

impl fmt::Display for Versioned {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(uuid) => write!(formatter, "TA {uuid}"),
            Self::Subkey(uuid) => write!(formatter, "subkey {uuid}"),
        }
    }
}

/// The versions of TAs' and libraries' files that have been loaded.
pub struct Versions<M>(SpinLock<Tables, M>);

#[derive(Default)]
struct Tables {
    /// The highest version of each file that has been loaded since the TEE started. The store keeps
    /// this across boots, but it may be full or out of reach.
    newest: BTreeMap<Versioned, u32>,
    /// The lease of each instance that holds a file. Those that are not revoked hold the newest.
    in_use: BTreeMap<(Versioned, u64), Lease>,
    /// Tells registrations apart: several files of one instance may have the same subkey.
    last_number: u64,
}

/// Tells live leases apart.
pub type LeaseId = usize;

/// An instance's right to run and to use the store. Revoking it revokes its clones too.
#[derive(Clone, Default)]
pub struct Lease(Arc<AtomicBool>);

/// While this lives, a newer version of a file revokes the lease.
pub struct Registration<M: Machine> {
    key: (Versioned, u64),
    versions: Arc<Versions<M>>,
}

impl Lease {
    pub fn id(&self) -> LeaseId {
        Arc::as_ptr(&self.0).addr()
    }

    /// The newer version revokes before it first takes the store's lock. So a check under that lock
    /// keeps the older one from all that the newer one writes.
    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn revoke(&self) {
        self.0.store(true, Relaxed);
    }
}

impl<M: Machine> Versions<M> {
    pub fn new() -> Self {
        Self(SpinLock::default())
    }

    /// How many [`Registration`]s there are.
    pub fn count(&self) -> usize {
        self.0.lock().in_use.len()
    }

    /// Notes that an instance holds this version of a file, and revokes the lease of each that
    /// holds an older one. If a newer one has been loaded, the error is its version.
    pub fn register(
        self: &Arc<Self>,
        lease: &Lease,
        name: Versioned,
        version: u32,
    ) -> Result<Registration<M>, u32> {
        let Tables {
            newest,
            in_use,
            last_number,
        } = &mut *self.0.lock();
        let newest = newest.entry(name).or_insert(version);
        if version < *newest {
            return Err(*newest);
        }
        if version > core::mem::replace(newest, version) {
            let holders = in_use.range((name, 0)..=(name, u64::MAX));
            holders.for_each(|(_, lease)| lease.revoke());
        }
        *last_number += 1;
        let key = (name, *last_number);
        in_use.insert(key, lease.clone());
        Ok(Registration {
            key,
            versions: self.clone(),
        })
    }
}

impl<M: Machine> Drop for Registration<M> {
    fn drop(&mut self) {
        self.versions.0.lock().in_use.remove(&self.key);
    }
}
