//! Takes in a store that OP-TEE wrote, from root, which has decrypted it.
//!
//! Root could make up any such store, so the signed image must allow this. Even then it adds an
//! object only once all of the TA's own are gone.

use ravelin_abi::trusted_os::inventory::{BEGIN_IMPORT, END_IMPORT, IMPORT_OBJECT, IMPORT_VERSION};
use ravelin_optee_abi::object::MAX_ID_LENGTH;
use ravelin_optee_abi::ta::{MEMREF_INPUT, NONE, VALUE_INOUT};
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_secure_storage::{self as storage, Cursor, Owner};
use zeroize::Zeroizing;

use super::account::Resource;
use super::arguments::{Arguments, MemoryRef};
use super::context::Context;
use super::lease::{Lease, Versioned};
use super::store::{BLOCK, VersionCheck};
use super::{rpmb, stream};
use crate::machine::Machine;
use crate::optee_object::{self, MAX_KEY_SIZE};

#[inline(never)]
pub fn invoke<M: Machine>(context: Context<M>, command: u32, arguments: &mut Arguments) -> Result {
    let Context { services, thread } = context;
    let (ram, kinds) = (&thread.rpc.ram, arguments.raw.kinds());
    if !services.config.storage.allows_import {
        return Err(Error::ACCESS_DENIED);
    }
    let [uuid, name, object, _] = &arguments.buffers;
    let uuid = uuid.as_ref().ok_or(Error::BAD_PARAMETERS)?.read(ram, 16)?;
    let uuid = Uuid(uuid.try_into().or(Err(Error::BAD_PARAMETERS))?);
    // Neither the kernel's records nor our own apps' objects ever come from OP-TEE.
    if uuid == Uuid::NIL || uuid.is_reserved() {
        return Err(Error::BAD_PARAMETERS);
    }
    let [_, second, _, [is_for_real, _]] = &mut arguments.raw.values;
    match (command, kinds, object) {
        (BEGIN_IMPORT, [MEMREF_INPUT, VALUE_INOUT, NONE, NONE], _) => {
            second[0] = begin(context, uuid, second[0] != 0)?.into();
            Ok(())
        }
        (IMPORT_OBJECT, [MEMREF_INPUT, MEMREF_INPUT, MEMREF_INPUT, VALUE_INOUT], Some(object)) => {
            let name = name.as_ref().map(|name| name.read(ram, MAX_ID_LENGTH));
            let name = name.transpose()?.unwrap_or_default();
            put(context, uuid, &name, object, *is_for_real != 0)
        }
        (END_IMPORT, [MEMREF_INPUT, NONE, NONE, NONE], _) => {
            let mut importing = services.importing.lock();
            if importing.get(&uuid) == Some(&false) {
                return Err(Error::BAD_STATE);
            }
            importing.remove(&uuid);
            Ok(())
        }
        (IMPORT_VERSION, [MEMREF_INPUT, VALUE_INOUT, NONE, NONE], _) => {
            let (version, name) = match *second {
                [version, 0] => (version as u32, Versioned::File(uuid)),
                [version, _] => (version as u32, Versioned::Subkey(uuid)),
            };
            // This ends the instances of any lower version.
            drop(services.versions.register(&Lease::default(), name, version));
            match services.storage.admit_version(thread, name, version)? {
                Some(VersionCheck::Unrecorded) => Err(Error::STORAGE_NO_SPACE),
                _ => Ok(()),
            }
        }
        _ => Err(Error::BAD_PARAMETERS),
    }
}

/// Returns whether the TA had objects.
fn begin<M: Machine>(context: Context<M>, uuid: Uuid, erases: bool) -> Result<bool> {
    let Context { services, thread } = context;
    let account = services.accounts.of(uuid);
    {
        // A session is charged before it looks at this table.
        let mut importing = services.importing.lock();
        if account.used(Resource::Sessions) + account.used(Resource::Memory) != 0 {
            return Err(Error::BUSY);
        }
        if erases {
            importing.insert(uuid, false);
        }
    }
    services.storage.with_ledger(thread, |store, ledger| {
        let mut has_objects = false;
        for owner in [Owner(uuid.0), rpmb::owner(uuid)] {
            ledger.forget(owner);
            let mut cursor = Cursor::default();
            while let Some(object) = store.list(owner, &mut cursor)? {
                if !erases {
                    return Ok(true);
                }
                store.remove(owner, object.name())?;
                has_objects = true;
            }
        }
        if erases && let Some(is_erased) = services.importing.lock().get_mut(&uuid) {
            *is_erased = true;
        }
        Ok(has_objects)
    })
}

fn put<M: Machine>(
    Context { services, thread }: Context<M>,
    uuid: Uuid,
    name: &[u8],
    object: &MemoryRef,
    is_for_real: bool,
) -> Result {
    let (ram, owner) = (&thread.rpc.ram, Owner(uuid.0));
    let mut start = Zeroizing::new(M::try_vec(MAX_KEY_SIZE)?);
    start.resize(object.size().min(MAX_KEY_SIZE), 0);
    object.read_at(ram, 0, &mut start)?;
    let (mut key, mut skipped) = Default::default();
    M::with_key_workspace(&mut || {
        optee_object::read_key(&start).map(|(it, size)| (key, skipped) = (it.encode(), size))
    })?;
    if !is_for_real {
        return Ok(());
    }
    let length = key.len().next_multiple_of(BLOCK) + object.size() - skipped;
    let source = stream::key_then_data(&key, |offset, piece| {
        let read = object.read_at(ram, skipped + offset, piece);
        read.or(Err(storage::Error::Io))
    });
    let is_begun = services.storage.with_ledger(thread, |store, ledger| {
        // Under the store's lock, so that the TA cannot have stored anything yet.
        let is_begun = services.importing.lock().get(&uuid) == Some(&true);
        if is_begun {
            ledger.resize(store, owner, [0, length as u64], |store| {
                store.put_with(owner, name, length, source)
            })?;
        }
        Ok(is_begun)
    })?;
    is_begun.then_some(()).ok_or(Error::BAD_STATE)
}
