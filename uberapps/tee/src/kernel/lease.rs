//! Takes away a TA's rights as soon as a newer version of it, or of one of its libraries, is loaded.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::Uuid;

use crate::sync::SpinLock;

struct Versions {
    /// The highest version of each file that has been loaded since the TEE started. The store keeps
    /// this across boots, but it may be full or out of reach.
    newest: BTreeMap<Uuid, u32>,
    /// The lease of each instance that holds a file. Those that are not revoked hold the newest.
    in_use: BTreeMap<(Uuid, LeaseId), Lease>,
}

static VERSIONS: SpinLock<Versions> = SpinLock::new(Versions {
    newest: BTreeMap::new(),
    in_use: BTreeMap::new(),
});

/// Tells live leases apart.
pub type LeaseId = usize;

/// An instance's right to run and to use the store. Its clones share its fate.
#[derive(Clone, Default)]
pub struct Lease(Arc<AtomicBool>);

/// While this lives, a newer version of a file revokes the lease.
pub struct Registration(Uuid, LeaseId);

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

    /// Notes that the instance holds this version of a file, and revokes the lease of each that
    /// holds an older one. If a newer one has been loaded, the error is its version.
    pub fn register(&self, uuid: Uuid, version: u32) -> Result<Registration, u32> {
        let Versions { newest, in_use } = &mut *VERSIONS.lock();
        let newest = newest.entry(uuid).or_insert(version);
        if version < *newest {
            return Err(*newest);
        }
        if version > core::mem::replace(newest, version) {
            let holders = in_use.range((uuid, 0)..=(uuid, LeaseId::MAX));
            holders.for_each(|(_, lease)| lease.revoke());
        }
        in_use.insert((uuid, self.id()), self.clone());
        Ok(Registration(uuid, self.id()))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        VERSIONS.lock().in_use.remove(&(self.0, self.1));
    }
}
