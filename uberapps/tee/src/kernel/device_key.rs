//! Keys from the one that the hypervisor gives only to this TEE on this device.

use ravelin_abi::tee::payload;
use ravelin_optee_abi::{Error, Result};
use zeroize::Zeroizing;

use crate::derivation;
use crate::machine::Machine;

type Key = Zeroizing<[u8; 32]>;

/// A key for one purpose. No label may be a prefix of another.
pub fn derive<M: Machine>(label: &[u8], context: &[&[u8]]) -> Result<Key> {
    Ok(derivation::key(&*root::<M>()?, label, context))
}

/// The key of the usual store, or of one `store-epoch`'s own.
pub fn for_store<M: Machine>(epoch: Option<u32>) -> Result<Key> {
    Ok(derivation::store_key(&*root::<M>()?, epoch))
}

fn root<M: Machine>() -> Result<Key> {
    let mut root = Zeroizing::new([0; 32]);
    if let Err(error) = M::hypercall(payload::KEY, &mut *root) {
        log!("the hypervisor gives no device key: {error:?}");
        return Err(Error::STORAGE_NOT_AVAILABLE);
    }
    Ok(root)
}
