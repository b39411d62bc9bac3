//! The system calls on persistent objects.

mod stream;

use alloc::vec::Vec;

use ravelin_optee_abi::object::{
    self, ACCESS_READ, ACCESS_WRITE, ACCESS_WRITE_META, Info, OVERWRITE,
};
use ravelin_optee_abi::{Error, Result, ta};
use ravelin_secure_storage::{self as storage, Cursor, Owner};
use ravelin_tee::key::Key;

pub use self::stream::Stream;
use super::user::{self, Buffer};
use super::{Call, Object};
use crate::heap;
use crate::store::Standing;

const OPEN_FLAGS: u32 =
    ACCESS_READ | ACCESS_WRITE | ACCESS_WRITE_META | object::SHARE_READ | object::SHARE_WRITE;

/// `None` until it is started.
pub type Listing = Option<Cursor>;

fn check_flags(flags: u64, allowed: u32) -> Result<u32> {
    (flags & !u64::from(allowed) == 0)
        .then_some(flags as u32)
        .ok_or(Error::BAD_PARAMETERS)
}

/// For the calls that GlobalPlatform does not let run out of space.
pub(super) fn never_full(error: Error) -> Error {
    if error == Error::STORAGE_NO_SPACE {
        Error::STORAGE_NOT_AVAILABLE
    } else {
        error
    }
}

impl Call<'_> {
    /// The TA's part of the store that it names. Both names are the same store.
    fn owner(&mut self, store: u64, needed: Standing) -> Result<Owner> {
        if !matches!(
            store as u32,
            object::STORAGE_PRIVATE | object::STORAGE_PRIVATE_REE
        ) {
            return Err(Error::ITEM_NOT_FOUND);
        }
        self.ta.program.require_for_storage(needed)?;
        Ok(Owner(self.ta.uuid.0))
    }

    /// An object's name, which must not be where a client could change it.
    fn name(&self, name: Buffer) -> Result<Vec<u8>> {
        self.ta
            .program
            .space
            .check(ta::MEMORY_ACCESS_READ, name.0, name.1)?;
        Ok(name.to_vec(object::MAX_ID_LENGTH)?.to_vec())
    }

    /// Runs `work` on an object that was opened with `access`.
    fn with_stream<R>(
        &mut self,
        handle: u64,
        access: u32,
        work: impl FnOnce(&mut Stream) -> Result<R>,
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
        let result = work(stream);
        // GlobalPlatform has the handle closed. The object stays, in case its bytes come back.
        if matches!(result, Err(Error::CORRUPT_OBJECT))
            && self.ta.flags & ta::DONT_CLOSE_HANDLE_ON_CORRUPT_OBJECT == 0
        {
            self.ta.objects.remove(handle)?;
        }
        result
    }

    /// The same for work that stores something, which an older version must never get to read.
    pub(super) fn change_stream(
        &mut self,
        handle: u64,
        access: u32,
        work: impl FnOnce(&mut Stream) -> Result,
    ) -> Result {
        let recorded = self.ta.program.require(Standing::Recorded);
        self.with_stream(handle, access, |stream| {
            recorded.and_then(|()| work(stream))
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
            self.owner(store, Standing::Unrecorded)?,
            self.name(name)?,
        );
        self.ta.objects.admit()?;
        let (key, stream) = Stream::open(owner, name, flags, &self.ta.program.lease)?;
        user::put(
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
            self.owner(store, Standing::Recorded)?,
            self.name(name)?,
        );
        self.ta.objects.admit()?;
        self.check_readable(data)?;
        let key = match source {
            0 => Key::none(),
            handle => self.ta.objects.get(handle)?.key().clone(),
        };
        if !key.is_initialised() {
            return Err(Error::BAD_PARAMETERS);
        }
        let stream = Some(Stream::create(
            owner,
            name,
            flags,
            &key,
            data,
            &self.ta.program.lease,
        )?);
        if handle_at != 0 {
            return user::put(handle_at, self.ta.objects.insert(Object { key, stream }));
        }
        // With no new handle asked for, a transient source becomes the persistent object.
        if let Ok(object @ Object { stream: None, .. }) = self.ta.objects.get(source) {
            object.stream = stream;
        }
        Ok(())
    }

    pub(super) fn delete_object(&mut self, handle: u64) -> Result {
        let result = self.with_stream(handle, ACCESS_WRITE_META, |stream| stream.delete());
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
        heap::admit()?;
        let name = self.name(name)?;
        self.change_stream(handle, ACCESS_WRITE_META, |stream| stream.rename(name))
            .map_err(never_full)
    }

    pub(super) fn read_object(&mut self, handle: u64, into: Buffer, count_at: u64) -> Result {
        user::put(
            count_at,
            self.with_stream(handle, ACCESS_READ, |stream| stream.read(into))?,
        )
    }

    pub(super) fn write_object(&mut self, handle: u64, data: Buffer) -> Result {
        self.check_readable(data)?;
        self.change_stream(handle, ACCESS_WRITE, |stream| stream.write(data))
    }

    pub(super) fn truncate_object(&mut self, handle: u64, size: u64) -> Result {
        self.change_stream(handle, ACCESS_WRITE, |stream| stream.truncate(size))
    }

    pub(super) fn seek_object(&mut self, handle: u64, offset: i32, whence: u32) -> Result {
        self.with_stream(handle, 0, |stream| stream.seek(offset, whence))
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
        self.ta.listings.admit()?;
        user::put(handle_at, self.ta.listings.insert(None))
    }

    pub(super) fn start_listing(&mut self, handle: u64, store: u64) -> Result {
        *self.ta.listings.get(handle)? = None;
        let owner = self.owner(store, Standing::Unrecorded)?;
        stream::with_store(&self.ta.program.lease, |store| {
            store.list(owner, &mut Cursor::default())
        })?
        .ok_or(Error::ITEM_NOT_FOUND)?;
        *self.ta.listings.get(handle)? = Some(Cursor::default());
        Ok(())
    }

    pub(super) fn list_next(
        &mut self,
        handle: u64,
        info_at: u64,
        name_at: u64,
        length_at: u64,
    ) -> Result {
        let owner = Owner(self.ta.uuid.0);
        let cursor = self
            .ta
            .listings
            .get(handle)?
            .as_mut()
            .ok_or(Error::ITEM_NOT_FOUND)?;
        let found = stream::with_store(&self.ta.program.lease, |store| {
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
        let info = Object { key, stream: None }.info();
        let data_size = object.size().saturating_sub(data_start) as u32;
        user::put(
            info_at,
            Info {
                data_size,
                handle_flags: info.handle_flags | object::HANDLE_FLAG_PERSISTENT,
                ..info
            },
        )?;
        user::write(name_at, object.name())?;
        user::put(length_at, object.name().len() as u64)
    }
}
