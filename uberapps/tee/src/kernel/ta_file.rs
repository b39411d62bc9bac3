//! Fetching a TA's file, and decrypting it. The key is in the store: Linux can read the image.

use alloc::vec::Vec;

use ravelin_optee_abi::signed::SignedTa;
use ravelin_optee_abi::{Error, Result, Uuid};
use zeroize::Zeroizing;

use super::context::Context;
use super::store::KERNEL;
use super::supplicant;
use crate::machine::Machine;
use crate::trust;

/// The kernel's objects that hold the key of this device's files, and that of its class's.
const KEY_NAMES: [&[u8]; 2] = [b"device key", b"class key"];

/// Root may set any key: a file's signature covers its plain contents, so a wrong one only fails.
pub fn set_key(context: Context<impl Machine>, is_class_wide: bool, key: &[u8; 32]) -> Result {
    let name = KEY_NAMES[usize::from(is_class_wide)];
    let storage = &context.services.storage;
    storage.with(context.thread, |store| store.put(KERNEL, name, key))
}

/// The file, ready to be verified.
#[inline(never)]
pub fn fetch<M: Machine>(context: Context<M>, uuid: Uuid) -> Result<Vec<u8>> {
    let Context { services, thread } = context;
    let mut file = supplicant::fetch_ta(&thread.rpc, uuid)?;
    let Some((fields, ..)) = SignedTa::parse(&file).ok().and_then(|ta| ta.encryption) else {
        return Ok(file);
    };
    // The first format is 32 bytes long, and any later one is longer.
    let (kind, mut record) = (fields.flags as usize & 1, Zeroizing::new([0; 33]));
    let read = services.storage.with_existing(thread, |store| {
        match store.read(KERNEL, KEY_NAMES[kind], 0, &mut *record) {
            Err(ravelin_secure_storage::Error::NotFound) => Ok(0),
            result => result,
        }
    })?;
    let result = match <&[u8; 32]>::try_from(&record[..read.unwrap_or(0)]) {
        Ok(key) => trust::decrypt(&mut file, key),
        Err(_) if kind == 0 => Err("it is encrypted: run `ravelin tee set-ta-key`"),
        Err(_) => Err("it is encrypted: run `ravelin tee set-ta-key --class-wide`"),
    };
    result.map(|()| file).map_err(|reason| {
        log!("refused TA {uuid}: {reason}");
        Error::SECURITY
    })
}
