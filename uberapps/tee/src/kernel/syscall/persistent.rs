//! The system calls on persistent objects.

use alloc::vec::Vec;

use ravelin_optee_abi::object::{
    self, ACCESS_READ, ACCESS_WRITE, ACCESS_WRITE_META, Info, OVERWRITE,
};
use ravelin_optee_abi::{Error, Result, ta};
use ravelin_secure_storage::{self as storage, Cursor, Owner};

use super::call::Call;
use crate::kernel::context::Context;
use crate::kernel::rpmb;
use crate::kernel::store::{StorageKind, VersionCheck};
use crate::kernel::stream::{self, Stream};
use crate::kernel::ta::Object;
use crate::kernel::user::{self, Buffer};
use crate::key::Key;
use crate::machine::Machine;

const OPEN_FLAGS: u32 =
    ACCESS_READ | ACCESS_WRITE | ACCESS_WRITE_META | object::SHARE_READ | object::SHARE_WRITE;

fn check_flags(flags: u64, allowed: u32) -> Result<u32> {
    (flags & !u64::from(allowed) == 0)
        .then_some(flags as u32)
        .ok_or(Error::BAD_PARAMETERS)
}

/// For the calls that GlobalPlatform does not let run out of space.
fn never_full(error: Error) -> Error {
    if error == Error::STORAGE_NO_SPACE {
        Error::STORAGE_NOT_AVAILABLE
    } else {
        error
    }
}

impl<M: Machine> Call<'_, M> {
    /// The TA's part of the store that it names.
    fn owner(&mut self, store: u64, needed: VersionCheck) -> Result<Owner> {
        let is_anchored = || self.context.services.storage.kind() == StorageKind::Anchored;
        let owner = match store as u32 {
            object::STORAGE_PRIVATE | object::STORAGE_PRIVATE_REE => Owner(self.ta.uuid.0),
            object::STORAGE_PRIVATE_RPMB if is_anchored() => rpmb::owner(self.ta.uuid),
            _ => return Err(Error::ITEM_NOT_FOUND),
        };
        self.ta.program.require_for_storage(self.context, needed)?;
        Ok(owner)
    }

    /// An object's name, which must not be where a client could change it.
    fn name(&self, name: Buffer) -> Result<Vec<u8>> {
        self.ta
            .program
            .space
            .check(ta::MEMORY_ACCESS_READ, name.0, name.1)?;
        Ok(name.to_vec::<M>(object::MAX_ID_LENGTH)?.to_vec())
    }

    /// Runs `work` on an object that was opened with `access`.
    fn with_stream<R>(
        &mut self,
        handle: u64,
        access: u32,
        work: impl FnOnce(&mut Stream<M>, Context<M>) -> Result<R>,
    ) -> Result<R> {
        let stream = self
            .ta
            .objects
            .get(handle)?
            .stream
            .as_mut()
            .ok_or(Error::BAD_STATE)?;
        if stream.flags & access != access {
            return Err(Error::ACCESS_CONFLICT);
        }
        let result = work(stream, self.context);
        // GlobalPlatform has the handle closed. The object stays, in case its bytes come back.
        if matches!(result, Err(Error::CORRUPT_OBJECT))
            && self.ta.flags & ta::DONT_CLOSE_HANDLE_ON_CORRUPT_OBJECT == 0
        {
            self.ta.objects.remove(handle)?;
        }
        result
    }

    /// The same for work that stores something, which an older version must never get to read.
    fn change_stream(
        &mut self,
        handle: u64,
        access: u32,
        work: impl FnOnce(&mut Stream<M>, Context<M>) -> Result,
    ) -> Result {
        let recorded = self
            .ta
            .program
            .require(self.context, VersionCheck::Recorded);
        self.with_stream(handle, access, |stream, context| {
            recorded.and_then(|()| work(stream, context))
        })
    }

    pub(super) fn open_object(
        &mut self,
        store: u64,
        name: Buffer,
        flags: u64,
        handle_at: u64,
    ) -> Result {
        let (flags, owner, name) = (
            check_flags(flags, OPEN_FLAGS)?,
            self.owner(store, VersionCheck::Unrecorded)?,
            self.name(name)?,
        );
        self.ta.objects.check_room::<M>()?;
        let (key, stream) =
            Stream::open(self.context, (owner, name), flags, &self.ta.program.lease)?;
        user::put::<M>(
            handle_at,
            self.ta.objects.insert(Object {
                key,
                stream: Some(stream),
            }),
        )
    }

    pub(super) fn create_object(
        &mut self,
        store: u64,
        name: Buffer,
        flags: u64,
        source: u64,
        data: Buffer,
        handle_at: u64,
    ) -> Result {
        let (flags, owner, name) = (
            check_flags(flags, OPEN_FLAGS | OVERWRITE)?,
            self.owner(store, VersionCheck::Recorded)?,
            self.name(name)?,
        );
        self.ta.objects.check_room::<M>()?;
        self.check_readable(data)?;
        let key = match source {
            0 => Key::none(),
            handle => self.ta.objects.get(handle)?.key().clone(),
        };
        if !key.is_initialised() {
            return Err(Error::BAD_PARAMETERS);
        }
        if store as u32 == object::STORAGE_PRIVATE_RPMB {
            let storage = &self.context.services.storage;
            storage.with(self.context.thread, |store| {
                rpmb::enrol(store, self.ta.uuid)
            })?;
        }
        let stream = Some(Stream::create(
            self.context,
            (owner, name),
            flags,
            &key,
            data,
            &self.ta.program.lease,
        )?);
        if handle_at != 0 {
            return user::put::<M>(handle_at, self.ta.objects.insert(Object { key, stream }));
        }
        // With no new handle asked for, a transient source becomes the persistent object.
        if let Ok(object @ Object { stream: None, .. }) = self.ta.objects.get(source) {
            object.stream = stream;
        }
        Ok(())
    }

    pub(super) fn restrict_usage(&mut self, handle: u64, usage: u32) -> Result {
        match self.ta.objects.get(handle)? {
            Object { key, stream: None } => key.usage &= usage,
            _ => self
                .change_stream(handle, 0, |stream, context| {
                    stream.restrict_usage(context, usage)
                })
                .map_err(never_full)?,
        }
        Ok(())
    }

    pub(super) fn delete_object(&mut self, handle: u64) -> Result {
        let result = self.with_stream(handle, ACCESS_WRITE_META, |stream, context| {
            stream.delete(context)
        });
        let _ = self.ta.objects.remove(handle);
        // The TA's runtime would panic at a corrupt store here.
        result.map_err(|error| {
            if error == Error::CORRUPT_OBJECT {
                Error::STORAGE_NOT_AVAILABLE
            } else {
                never_full(error)
            }
        })
    }

    pub(super) fn rename_object(&mut self, handle: u64, name: Buffer) -> Result {
        M::check_headroom()?;
        let name = self.name(name)?;
        self.change_stream(handle, ACCESS_WRITE_META, |stream, context| {
            stream.rename(context, name)
        })
        .map_err(never_full)
    }

    pub(super) fn read_object(&mut self, handle: u64, into: Buffer, count_at: u64) -> Result {
        user::put::<M>(
            count_at,
            self.with_stream(handle, ACCESS_READ, |stream, context| {
                stream.read(context, into)
            })?,
        )
    }

    pub(super) fn write_object(&mut self, handle: u64, data: Buffer) -> Result {
        self.check_readable(data)?;
        self.change_stream(handle, ACCESS_WRITE, |stream, context| {
            stream.write(context, data)
        })
    }

    pub(super) fn truncate_object(&mut self, handle: u64, size: u64) -> Result {
        self.change_stream(handle, ACCESS_WRITE, |stream, context| {
            stream.truncate(context, size)
        })
    }

    pub(super) fn seek_object(&mut self, handle: u64, offset: i32, whence: u32) -> Result {
        self.with_stream(handle, 0, |stream, _| stream.seek(offset, whence))
    }

    /// A wild pointer is the TA's fault, and must not look like the store's.
    fn check_readable(&self, data: Buffer) -> Result {
        self.ta.program.space.check(
            ta::MEMORY_ACCESS_READ | ta::MEMORY_ACCESS_ANY_OWNER,
            data.0,
            data.1,
        )
    }

    pub(super) fn allocate_listing(&mut self, handle_at: u64) -> Result {
        self.ta.listings.check_room::<M>()?;
        user::put::<M>(handle_at, self.ta.listings.insert(None))
    }

    pub(super) fn start_listing(&mut self, handle: u64, store: u64) -> Result {
        *self.ta.listings.get(handle)? = None;
        let owner = self.owner(store, VersionCheck::Unrecorded)?;
        stream::with_store(self.context, &self.ta.program.lease, |store| {
            store.list(owner, &mut Cursor::default())
        })?
        .ok_or(Error::ITEM_NOT_FOUND)?;
        *self.ta.listings.get(handle)? = Some((owner, Cursor::default()));
        Ok(())
    }

    pub(super) fn list_next(
        &mut self,
        handle: u64,
        info_at: u64,
        name_at: u64,
        length_at: u64,
    ) -> Result {
        let &mut (owner, ref mut cursor) = self
            .ta
            .listings
            .get(handle)?
            .as_mut()
            .ok_or(Error::ITEM_NOT_FOUND)?;
        let found = stream::with_store(self.context, &self.ta.program.lease, |store| {
            let Some(object) = store.list(owner, cursor)? else {
                return Ok(None);
            };
            let key = match stream::read_key(store, owner, object.name()) {
                // TAs end a listing at its first error, which would hide the objects after this.
                Err(storage::Error::Corrupt) => {
                    let mut key = Key::none();
                    key.kind = object::TYPE_CORRUPTED_OBJECT;
                    (key, object.size())
                }
                result => result?,
            };
            Ok(Some((object, key)))
        })?;
        let (object, (key, data_start)) = found.ok_or(Error::ITEM_NOT_FOUND)?;
        let info = Object::<M> { key, stream: None }.info();
        let data_size = object.size().saturating_sub(data_start) as u32;
        user::put::<M>(
            info_at,
            Info {
                data_size,
                handle_flags: info.handle_flags | object::HANDLE_FLAG_PERSISTENT,
                ..info
            },
        )?;
        user::write::<M>(name_at, object.name())?;
        user::put::<M>(length_at, object.name().len() as u64)
    }
}
