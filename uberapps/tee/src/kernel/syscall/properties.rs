//! The properties of the TEE, the TA and its client. The TA's runtime adds those of its header.

use ravelin_optee_abi::ta::{self, PROP_TYPE_BOOL, PROP_TYPE_STRING, PROP_TYPE_U32};
use ravelin_optee_abi::{Error, Result, Uuid};
use zerocopy::IntoBytes;

use super::call::Call;
use crate::kernel::device_key;
use crate::kernel::user::{self, Buffer};
use crate::machine::Machine;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");
/// GlobalPlatform's protection levels: under Linux's control, or under the TEE's.
const LINUX_CONTROLS: u32 = 100;
const TEE_CONTROLS: u32 = 1000;

enum Value {
    Text(&'static str),
    Number(u32),
    Flag(bool),
    Client,
    Ta,
    Device,
}

fn set(handle: u32) -> &'static [(&'static str, Value)] {
    use Value::*;
    match handle {
        ta::PROPSET_CURRENT_CLIENT => &[
            ("gpd.client.identity\0", Client),
            ("gpd.client.endian\0", Number(0)),
        ],
        ta::PROPSET_CURRENT_TA => &[("gpd.ta.appID\0", Ta)],
        ta::PROPSET_TEE_IMPLEMENTATION => &[
            ("gpd.tee.apiversion\0", Text("1.1\0")),
            ("gpd.tee.description\0", Text("Ravelin TEE\0")),
            ("gpd.tee.deviceID\0", Device),
            ("gpd.tee.systemTime.protectionLevel\0", Number(TEE_CONTROLS)),
            (
                "gpd.tee.TAPersistentTime.protectionLevel\0",
                Number(LINUX_CONTROLS),
            ),
            ("gpd.tee.cryptography.ecc\0", Flag(true)),
            // The higher level is for hardware, and whoever holds the card can roll it back.
            (
                "gpd.tee.trustedStorage.antiRollback.protectionLevel\0",
                Number(LINUX_CONTROLS),
            ),
            ("gpd.tee.trustedos.implementation.version\0", Text(VERSION)),
            (
                "gpd.tee.trustedos.implementation.binaryversion\0",
                Number(0),
            ),
            ("gpd.tee.trustedos.manufacturer\0", Text("Ravelin\0")),
            ("gpd.tee.firmware.implementation.version\0", Text(VERSION)),
            ("gpd.tee.firmware.implementation.binaryversion\0", Number(0)),
            ("gpd.tee.firmware.manufacturer\0", Text("Ravelin\0")),
        ],
        _ => &[],
    }
}

pub fn index_of<M: Machine>(handle: u32, name: Buffer, index_at: u64) -> Result {
    let name = name.to_vec::<M>(128).or(Err(Error::ITEM_NOT_FOUND))?;
    let index = set(handle)
        .iter()
        .position(|(known, _)| known.as_bytes() == *name);
    user::put::<M>(index_at, index.ok_or(Error::ITEM_NOT_FOUND)? as u32)
}

/// Fills a buffer whose length is 32 bits wide, if the TA passed one.
fn answer<M: Machine>([address, length_at]: [u64; 2], bytes: &[u8]) -> Result {
    if address == 0 || length_at == 0 {
        return Ok(());
    }
    let room: u32 = user::get::<M, _>(length_at)?;
    user::put::<M>(length_at, bytes.len() as u32)?;
    if (room as usize) < bytes.len() {
        return Err(Error::SHORT_BUFFER);
    }
    user::write::<M>(address, bytes)
}

fn device_id<M: Machine>() -> Result<Uuid> {
    let key = device_key::derive::<M>(b"device id", &[])?;
    let mut bytes: [u8; 16] = core::array::from_fn(|index| key[index]);
    // The marks of a name-based UUID.
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok(Uuid(bytes))
}

impl<M: Machine> Call<'_, M> {
    pub(super) fn property(
        &self,
        handle: u32,
        index: u64,
        name_to: [u64; 2],
        value_to: [u64; 2],
        kind_at: u64,
    ) -> Result {
        let (name, value) = set(handle)
            .get(index as usize)
            .ok_or(Error::ITEM_NOT_FOUND)?;
        let (kind, bytes): (u32, &[u8]) = match value {
            Value::Text(text) => (PROP_TYPE_STRING, text.as_bytes()),
            Value::Number(number) => (PROP_TYPE_U32, number.as_bytes()),
            Value::Flag(flag) => (PROP_TYPE_BOOL, flag.as_bytes()),
            Value::Client => (ta::PROP_TYPE_IDENTITY, self.session.client.as_bytes()),
            Value::Ta => (ta::PROP_TYPE_UUID, &self.ta.uuid.to_native()),
            Value::Device => (ta::PROP_TYPE_UUID, &device_id::<M>()?.to_native()),
        };
        if kind_at != 0 {
            user::put::<M>(kind_at, kind)?;
        }
        answer::<M>(value_to, bytes)?;
        answer::<M>(name_to, name.as_bytes())
    }
}
