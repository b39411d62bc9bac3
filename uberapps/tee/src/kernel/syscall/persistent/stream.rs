//! An open persistent object. In the store it is its encoded key and then, from the next whole
//! block, its data.

use alloc::collections::btree_map::{BTreeMap, Entry};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::object::{self, Info};
use ravelin_optee_abi::{Error, Result};
use ravelin_secure_storage::{self as storage, Owner};
use ravelin_tee::key::{Key, USAGE_OFFSET};
use zeroize::Zeroizing;

use crate::lease::{Lease, LeaseId};
use crate::store::{self, BLOCK, Store, StoreResult};
use crate::sync::SpinLock;
use crate::syscall::user::{self, Buffer};

type Id = (Owner, Vec<u8>);

/// The objects that are open, in any instance of any TA.
static OPEN: SpinLock<BTreeMap<Id, Arc<State>>> = SpinLock::new(BTreeMap::new());

/// What an object's handles share. It changes only while the store is locked.
#[derive(Default)]
struct State {
    /// All the flags that it has been opened with.
    flags: AtomicU32,
    handles: AtomicU32,
    size: AtomicU32,
    usage: AtomicU32,
    /// The instances that have it open, and how many handles each has.
    holders: SpinLock<BTreeMap<LeaseId, (Lease, u32)>>,
}

impl State {
    /// Whether only superseded instances have it open. They may never run again to close it.
    fn is_abandoned(&self) -> bool {
        self.holders
            .lock()
            .values()
            .all(|(lease, _)| lease.is_revoked())
    }
}

/// Runs `work` on the store, unless the instance was superseded while it waited for its turn.
pub fn with_store<R>(lease: &Lease, work: impl FnOnce(&mut Store) -> StoreResult<R>) -> Result<R> {
    let done = store::with(|store| (!lease.is_revoked()).then(|| work(store)).transpose())?;
    done.ok_or(Error::STORAGE_NOT_AVAILABLE)
}

/// One handle's right to a name.
struct Claim {
    id: Id,
    state: Arc<State>,
    lease: Lease,
}

impl Claim {
    /// Applies GlobalPlatform's rules for sharing.
    fn new(id: Id, flags: u32, lease: &Lease) -> Result<Self> {
        const SHARING: u32 = object::SHARE_READ | object::SHARE_WRITE;
        let mut open = OPEN.lock();
        let state = open.entry(id.clone()).or_default();
        if state.handles.load(Relaxed) != 0 && state.is_abandoned() {
            *state = Arc::default();
        }
        let state = state.clone();
        let held = state.flags.load(Relaxed);
        let is_unshared =
            |access: u32, share: u32| (held | flags) & access != 0 && flags & share == 0;
        let conflicts = (held | flags) & object::ACCESS_WRITE_META != 0
            || (held ^ flags) & SHARING != 0
            || is_unshared(object::ACCESS_READ, object::SHARE_READ)
            || is_unshared(object::ACCESS_WRITE, object::SHARE_WRITE);
        if conflicts && state.handles.load(Relaxed) != 0 {
            return Err(Error::ACCESS_CONFLICT);
        }
        state.flags.store(held | flags, Relaxed);
        state.handles.fetch_add(1, Relaxed);
        let lease = lease.clone();
        state
            .holders
            .lock()
            .entry(lease.id())
            .or_insert_with(|| (lease.clone(), 0))
            .1 += 1;
        Ok(Self { id, state, lease })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut open = OPEN.lock();
        if let Entry::Occupied(mut holder) = self.state.holders.lock().entry(self.lease.id()) {
            holder.get_mut().1 -= 1;
            if holder.get().1 == 0 {
                holder.remove();
            }
        }
        let is_current = |state| Arc::ptr_eq(state, &self.state);
        if self.state.handles.fetch_sub(1, Relaxed) == 1
            && open.get(&self.id).is_some_and(is_current)
        {
            open.remove(&self.id);
        }
    }
}

pub struct Stream {
    pub flags: u32,
    claim: Claim,
    data_start: u64,
    position: u32,
}

/// An object's key, and where its data starts.
pub fn read_key(store: &mut Store, owner: Owner, name: &[u8]) -> StoreResult<(Key, u64)> {
    let mut bytes = Zeroizing::new(alloc::vec![0; BLOCK]);
    store.read(owner, name, 0, &mut bytes)?;
    let length = Key::encoded_length(&bytes).ok_or(storage::Error::Unsupported)?;
    if length > BLOCK {
        bytes = Zeroizing::new(alloc::vec![0; length]);
        store.read(owner, name, 0, &mut bytes)?;
    }
    Ok((
        Key::decode(&bytes).ok_or(storage::Error::Unsupported)?,
        length.next_multiple_of(BLOCK) as u64,
    ))
}

/// Fills `piece` from the TA's buffer. Only a page that Linux has taken away can fail.
fn fetch(data: Buffer, offset: usize, piece: &mut [u8]) -> StoreResult<()> {
    user::read(data.0 + offset as u64, piece).or(Err(storage::Error::Io))
}

impl Stream {
    pub fn open(owner: Owner, name: Vec<u8>, flags: u32, lease: &Lease) -> Result<(Key, Self)> {
        let claim = Claim::new((owner, name), flags, lease)?;
        let (key, data_start) = with_store(lease, |store| {
            let (key, data_start) = read_key(store, owner, &claim.id.1)?;
            let size = store.size(owner, &claim.id.1)?.saturating_sub(data_start);
            claim.state.size.store(size as u32, Relaxed);
            claim.state.usage.store(key.usage, Relaxed);
            Ok((key, data_start))
        })?;
        Ok((
            key,
            Self {
                flags,
                claim,
                data_start,
                position: 0,
            },
        ))
    }

    /// `data` must be readable.
    pub fn create(
        owner: Owner,
        name: Vec<u8>,
        flags: u32,
        key: &Key,
        data: Buffer,
        lease: &Lease,
    ) -> Result<Self> {
        let (claim, encoded) = (Claim::new((owner, name), flags, lease)?, key.encode());
        let data_start = encoded.len().next_multiple_of(BLOCK);
        // Pieces are whole blocks, so each is all key or all data.
        let source = |offset: usize, piece: &mut [u8]| match offset.checked_sub(data_start) {
            Some(offset) => fetch(data, offset, piece),
            None => {
                let part = &encoded[offset..encoded.len().min(offset + BLOCK)];
                piece.fill(0);
                piece[..part.len()].copy_from_slice(part);
                Ok(())
            }
        };
        with_store(lease, |store| {
            let (name, length) = (&claim.id.1, data_start + data.1 as usize);
            match store.size(owner, name) {
                Ok(_) if flags & object::OVERWRITE == 0 => return Err(storage::Error::Exists),
                // Another handle would be left with the old key.
                Ok(_) if claim.state.handles.load(Relaxed) > 1 => {
                    return Err(storage::Error::Exists);
                }
                Ok(_) | Err(storage::Error::NotFound) => {
                    store.put_with(owner, name, length, source)?
                }
                Err(error) => return Err(error),
            }
            claim.state.size.store(data.1 as u32, Relaxed);
            claim.state.usage.store(key.usage, Relaxed);
            Ok(())
        })?;
        Ok(Self {
            flags,
            claim,
            data_start: data_start as u64,
            position: 0,
        })
    }

    pub fn usage(&self) -> u32 {
        self.claim.state.usage.load(Relaxed)
    }

    fn size(&self) -> u32 {
        self.claim.state.size.load(Relaxed)
    }

    pub fn describe(&self, info: &mut Info) {
        (info.data_size, info.data_position) = (self.size(), self.position);
        info.handle_flags |= object::HANDLE_FLAG_PERSISTENT | self.flags;
    }

    pub fn restrict_usage(&mut self, mask: u32) -> Result {
        let (owner, name) = &self.claim.id;
        with_store(&self.claim.lease, |store| {
            let usage = self.usage() & mask;
            store.write(*owner, name, USAGE_OFFSET as u64, &usage.to_le_bytes())?;
            self.claim.state.usage.store(usage, Relaxed);
            Ok(())
        })
    }

    /// Returns the number of bytes read.
    pub fn read(&mut self, into: Buffer) -> Result<u64> {
        let ((owner, name), start) = (&self.claim.id, self.data_start + u64::from(self.position));
        let mut is_writable = true;
        let count = with_store(&self.claim.lease, |store| {
            let count = into.1.min(self.size().saturating_sub(self.position).into());
            store.read_with(*owner, name, start, count as usize, |offset, piece| {
                is_writable =
                    is_writable && user::write(into.0.wrapping_add(offset as u64), piece).is_ok();
            })
        })?;
        if !is_writable {
            return Err(Error::ACCESS_DENIED);
        }
        self.position += count as u32;
        Ok(count as u64)
    }

    /// `data` must be readable.
    pub fn write(&mut self, data: Buffer) -> Result {
        let ((owner, name), start) = (&self.claim.id, self.data_start + u64::from(self.position));
        let end = u32::try_from(u64::from(self.position) + data.1).or(Err(Error::OVERFLOW))?;
        with_store(&self.claim.lease, |store| {
            store.write_with(*owner, name, start, data.1 as usize, |offset, piece| {
                fetch(data, offset, piece)
            })?;
            self.claim.state.size.fetch_max(end, Relaxed);
            Ok(())
        })?;
        self.position = end;
        Ok(())
    }

    pub fn truncate(&mut self, size: u64) -> Result {
        let (owner, name) = &self.claim.id;
        with_store(&self.claim.lease, |store| {
            store.truncate(*owner, name, self.data_start.saturating_add(size))?;
            self.claim.state.size.store(size as u32, Relaxed);
            Ok(())
        })
    }

    pub fn seek(&mut self, offset: i32, whence: u32) -> Result {
        let from = match whence {
            object::SEEK_SET => 0,
            object::SEEK_CUR => self.position,
            object::SEEK_END => self.size(),
            _ => return Err(Error::BAD_PARAMETERS),
        };
        self.position =
            u32::try_from((i64::from(from) + i64::from(offset)).max(0)).or(Err(Error::OVERFLOW))?;
        Ok(())
    }

    /// The handle must be the object's only one, as the right to rename ensures.
    pub fn rename(&mut self, name: Vec<u8>) -> Result {
        let (owner, old_name) = &self.claim.id;
        let claim = Claim::new((*owner, name), self.flags, &self.claim.lease)?;
        with_store(&self.claim.lease, |store| {
            store.rename(*owner, old_name, &claim.id.1)
        })?;
        claim.state.size.store(self.size(), Relaxed);
        claim.state.usage.store(self.usage(), Relaxed);
        self.claim = claim;
        Ok(())
    }

    pub fn delete(&mut self) -> Result {
        with_store(&self.claim.lease, |store| {
            store.remove(self.claim.id.0, &self.claim.id.1)
        })
    }
}
