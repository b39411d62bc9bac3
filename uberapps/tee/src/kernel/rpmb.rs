//! `TEE_STORAGE_PRIVATE_RPMB`. The card's rollback record protects the whole store, so this is only
//! a second set of names in it: a TA may copy an object from one to the other, and delete the first.

use ravelin_optee_abi::Uuid;
use ravelin_secure_storage::{Error, Owner};
use sha2::{Digest, Sha256};

use super::store::{KERNEL, Store, StoreResult};
use crate::machine::Machine;

const LABEL: &[u8; 4] = b"rpmb";
/// The start of a reserved UUID, which no TA from a file can take.
const RESERVED: &[u8; 4] = b"RVLN";

/// The owner of a TA's objects there.
pub fn owner(ta: Uuid) -> Owner {
    let digest = Sha256::new_with_prefix(LABEL).chain_update(ta.0).finalize();
    let mut owner = Owner(core::array::from_fn(|index| digest[index]));
    owner.0[..RESERVED.len()].copy_from_slice(RESERVED);
    owner
}

/// The kernel's object that says which TA is behind such an owner.
fn record_name(owner: Owner) -> [u8; 20] {
    let mut name = [0; 20];
    name[..16].copy_from_slice(&owner.0);
    name[16..].copy_from_slice(LABEL);
    name
}

/// Must come before a TA's first object there.
pub fn enrol(store: &mut Store<impl Machine>, ta: Uuid) -> StoreResult<()> {
    match store.create(KERNEL, &record_name(owner(ta)), &ta.0) {
        Err(Error::Exists) => Ok(()),
        result => result,
    }
}

/// The TA that any owner in the store stands for.
pub fn ta_of(store: &mut Store<impl Machine>, owner: Owner) -> StoreResult<Uuid> {
    let mut ta = Uuid(owner.0);
    if ta.is_reserved() {
        match store.read(KERNEL, &record_name(owner), 0, &mut ta.0) {
            Ok(_) | Err(Error::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(ta)
}
