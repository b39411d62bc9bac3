//! An open persistent object. In the store it is its encoded key and then, from the next whole
//! block, its data.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_optee_abi::object::{self, Info};
use ravelin_optee_abi::{Error, Result};
use ravelin_secure_storage::{self as storage, Owner};
use zeroize::Zeroizing;

use super::claim::Claim;
use super::context::Context;
use super::lease::Lease;
use super::ledger::Ledger;
use super::store::{BLOCK, Store, StoreResult};
use super::user::{self, Buffer};
use crate::key::{Key, USAGE_OFFSET};
use crate::machine::Machine;

/// Runs `work` on the store, unless the instance was superseded while it waited for its turn.
pub fn with_store<M: Machine, R>(
    context: Context<M>,
    lease: &Lease,
    work: impl FnOnce(&mut Store<M>) -> StoreResult<R>,
) -> Result<R> {
    with_ledger(context, lease, |store, _| work(store))
}

fn with_ledger<M: Machine, R>(
    context: Context<M>,
    lease: &Lease,
    work: impl FnOnce(&mut Store<M>, &mut Ledger<M>) -> StoreResult<R>,
) -> Result<R> {
    let storage = &context.services.storage;
    let done = storage.with_ledger(context.thread, |store, ledger| {
        (!lease.is_revoked())
            .then(|| work(store, ledger))
            .transpose()
    })?;
    done.ok_or(Error::STORAGE_NOT_AVAILABLE)
}

pub struct Stream<M: Machine> {
    pub flags: u32,
    claim: Claim<M>,
    data_start: u64,
    position: u32,
}

/// An object's key, and where its data starts.
pub fn read_key(
    store: &mut Store<impl Machine>,
    owner: Owner,
    name: &[u8],
) -> StoreResult<(Key, u64)> {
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

/// The contents of a new object, for [`storage::Store::put_with`].
pub fn key_then_data(
    key: &[u8],
    mut data: impl FnMut(usize, &mut [u8]) -> StoreResult<()>,
) -> impl FnMut(usize, &mut [u8]) -> StoreResult<()> {
    // Pieces are whole blocks, so each is all key or all data.
    move |offset, piece| match offset.checked_sub(key.len().next_multiple_of(BLOCK)) {
        Some(offset) => data(offset, piece),
        None => {
            let part = &key[offset..key.len().min(offset + BLOCK)];
            piece.fill(0);
            piece[..part.len()].copy_from_slice(part);
            Ok(())
        }
    }
}

/// Fills `piece` from the TA's buffer. Only a page that Linux has taken away can fail.
fn fetch<M: Machine>(data: Buffer, offset: usize, piece: &mut [u8]) -> StoreResult<()> {
    user::read::<M>(data.0 + offset as u64, piece).or(Err(storage::Error::Io))
}

impl<M: Machine> Stream<M> {
    pub fn open(
        context: Context<M>,
        (owner, name): (Owner, Vec<u8>),
        flags: u32,
        lease: &Lease,
    ) -> Result<(Key, Self)> {
        let claim = context
            .services
            .open_objects
            .claim((owner, name), flags, lease)?;
        let (key, data_start) = with_store(context, lease, |store| {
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
        context: Context<M>,
        (owner, name): (Owner, Vec<u8>),
        flags: u32,
        key: &Key,
        data: Buffer,
        lease: &Lease,
    ) -> Result<Self> {
        let (claim, encoded) = (
            context
                .services
                .open_objects
                .claim((owner, name), flags, lease)?,
            key.encode(),
        );
        let data_start = encoded.len().next_multiple_of(BLOCK);
        let source = key_then_data(&encoded, |offset, piece| fetch::<M>(data, offset, piece));
        with_ledger(context, lease, |store, ledger| {
            let (name, length) = (&claim.id.1, data_start + data.1 as usize);
            let old = match store.size(owner, name) {
                Ok(_) if flags & object::OVERWRITE == 0 => return Err(storage::Error::Exists),
                // Another handle would be left with the old key.
                Ok(_) if claim.state.handles.load(Relaxed) > 1 => {
                    return Err(storage::Error::Exists);
                }
                Err(storage::Error::NotFound) => 0,
                size => size?,
            };
            ledger.resize(store, owner, [old, length as u64], |store| {
                store.put_with(owner, name, length, source)
            })?;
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

    /// Its size in the store, with its key.
    fn stored_size(&self) -> u64 {
        self.data_start + u64::from(self.size())
    }

    pub fn describe(&self, info: &mut Info) {
        (info.data_size, info.data_position) = (self.size(), self.position);
        info.handle_flags |= object::HANDLE_FLAG_PERSISTENT | self.flags;
    }

    pub fn restrict_usage(&mut self, context: Context<M>, mask: u32) -> Result {
        let (owner, name) = &self.claim.id;
        with_store(context, &self.claim.lease, |store| {
            let usage = self.usage() & mask;
            store.write(*owner, name, USAGE_OFFSET as u64, &usage.to_le_bytes())?;
            self.claim.state.usage.store(usage, Relaxed);
            Ok(())
        })
    }

    /// Returns the number of bytes read.
    pub fn read(&mut self, context: Context<M>, into: Buffer) -> Result<u64> {
        let ((owner, name), start) = (&self.claim.id, self.data_start + u64::from(self.position));
        let mut is_writable = true;
        let count = with_store(context, &self.claim.lease, |store| {
            let count = into.1.min(self.size().saturating_sub(self.position).into());
            store.read_with(*owner, name, start, count as usize, |offset, piece| {
                is_writable = is_writable
                    && user::write::<M>(into.0.wrapping_add(offset as u64), piece).is_ok();
            })
        })?;
        if !is_writable {
            return Err(Error::ACCESS_DENIED);
        }
        self.position += count as u32;
        Ok(count as u64)
    }

    /// `data` must be readable.
    pub fn write(&mut self, context: Context<M>, data: Buffer) -> Result {
        let ((owner, name), start) = (&self.claim.id, self.data_start + u64::from(self.position));
        let end = u32::try_from(u64::from(self.position) + data.1).or(Err(Error::OVERFLOW))?;
        with_ledger(context, &self.claim.lease, |store, ledger| {
            let old = self.stored_size();
            ledger.resize(store, *owner, [old, old.max(start + data.1)], |store| {
                store.write_with(*owner, name, start, data.1 as usize, |offset, piece| {
                    fetch::<M>(data, offset, piece)
                })
            })?;
            self.claim.state.size.fetch_max(end, Relaxed);
            Ok(())
        })?;
        self.position = end;
        Ok(())
    }

    pub fn truncate(&mut self, context: Context<M>, size: u64) -> Result {
        let (owner, name) = &self.claim.id;
        with_ledger(context, &self.claim.lease, |store, ledger| {
            let new = self.data_start.saturating_add(size);
            ledger.resize(store, *owner, [self.stored_size(), new], |store| {
                store.truncate(*owner, name, new)
            })?;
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
    pub fn rename(&mut self, context: Context<M>, name: Vec<u8>) -> Result {
        let (owner, old_name) = &self.claim.id;
        let claim =
            context
                .services
                .open_objects
                .claim((*owner, name), self.flags, &self.claim.lease)?;
        with_store(context, &self.claim.lease, |store| {
            store.rename(*owner, old_name, &claim.id.1)
        })?;
        claim.state.size.store(self.size(), Relaxed);
        claim.state.usage.store(self.usage(), Relaxed);
        self.claim = claim;
        Ok(())
    }

    pub fn delete(&mut self, context: Context<M>) -> Result {
        let (owner, name) = &self.claim.id;
        with_ledger(context, &self.claim.lease, |store, ledger| {
            ledger.resize(store, *owner, [self.stored_size(), 0], |store| {
                store.remove(*owner, name)
            })
        })
    }
}
