//! The [inventory](ravelin_abi::trusted_os::inventory): tells root which TAs have stored objects,
//! so that an update does not drop one unawares. It takes root's other requests too.

use alloc::vec::Vec;

use ravelin_abi::trusted_os::inventory::{
    BEGIN_IMPORT, CHECK_FILE, HAS_STORE, IMPORT_VERSION, MOST_OWNERS, OWNERS, SET_TA_KEY, USAGE,
};
use ravelin_optee_abi::ta::{MEMREF_INPUT, MEMREF_OUTPUT, NONE, VALUE_INOUT};
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_secure_storage::Owner;
use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use super::arguments::Arguments;
use super::context::Context;
use super::{import, rpmb, ta_file, usage};
use crate::machine::Machine;
use crate::trust::TrustedKeys;

pub const UUID: Uuid = Uuid::from_text(ravelin_abi::trusted_os::inventory::NAME);
/// The size of an RSA key of 4096 bits.
const MAX_MODULUS_SIZE: usize = 512;

#[inline(never)]
pub fn invoke<M: Machine>(context: Context<M>, command: u32, arguments: &mut Arguments) -> Result {
    M::check_headroom()?;
    let Context { services, thread } = context;
    let ram = &thread.rpc.ram;
    match (command, arguments.raw.kinds(), &arguments.buffers) {
        (HAS_STORE, [NONE, NONE, NONE, NONE], _) => services
            .storage
            .is_recorded(thread)?
            .then_some(())
            .ok_or(Error::NO_DATA),
        (OWNERS, [MEMREF_OUTPUT, NONE, NONE, NONE], [Some(output), ..]) => {
            let owners = owners(context)?;
            arguments.raw.values[0][1] = size_of_val(&owners[..]) as u64;
            output.write(ram, owners.as_flattened())
        }
        (
            CHECK_FILE,
            [MEMREF_INPUT, MEMREF_INPUT, MEMREF_INPUT, NONE],
            [Some(uuid), Some(exponent), Some(modulus), _],
        ) => {
            let uuid = uuid
                .read(ram, 16)?
                .try_into()
                .or(Err(Error::BAD_PARAMETERS))?;
            check_file(
                context,
                Uuid(uuid),
                &exponent.read(ram, 8)?,
                &modulus.read(ram, MAX_MODULUS_SIZE)?,
            )
        }
        (SET_TA_KEY, [MEMREF_INPUT, VALUE_INOUT, NONE, NONE], [Some(key), ..]) => {
            let key = Zeroizing::new(key.read(ram, 32)?);
            let key = key.as_slice().try_into().or(Err(Error::BAD_PARAMETERS))?;
            ta_file::set_key(context, arguments.raw.values[1][0] != 0, key)
        }
        (
            USAGE,
            [MEMREF_OUTPUT, MEMREF_OUTPUT, VALUE_INOUT, NONE],
            [Some(output), Some(quota), ..],
        ) => {
            let rows = usage::list(context, arguments.raw.values[2][0] != 0)?;
            arguments.raw.values[0][1] = size_of_val(&rows[..]) as u64;
            quota.write(ram, services.config.quota.as_bytes())?;
            output.write(ram, rows.as_bytes())
        }
        (BEGIN_IMPORT..=IMPORT_VERSION, ..) => import::invoke(context, command, arguments),
        _ => Err(Error::BAD_PARAMETERS),
    }
}

/// In order, and without the kernel, whose own records are under the nil UUID.
fn owners<M: Machine>(Context { services, thread }: Context<M>) -> Result<Vec<[u8; 16]>> {
    let (mut owners, mut is_whole) = (M::try_vec(MOST_OWNERS)?, true);
    if services.storage.is_recorded(thread)? {
        services.storage.with(thread, |store| {
            store.visit_owners(|owner| match owners.binary_search(&owner.0) {
                Err(_) if owner.0 == Uuid::NIL.0 => {}
                Err(_) if owners.len() == MOST_OWNERS => is_whole = false,
                Err(index) => owners.insert(index, owner.0),
                Ok(_) => {}
            })?;
            for owner in &mut owners {
                *owner = rpmb::ta_of(store, Owner(*owner))?.0;
            }
            Ok(())
        })?;
    }
    owners.sort_unstable();
    owners.dedup();
    is_whole.then_some(owners).ok_or(Error::EXCESS_DATA)
}

fn check_file(
    context: Context<impl Machine>,
    uuid: Uuid,
    exponent: &[u8],
    modulus: &[u8],
) -> Result {
    let mut keys = TrustedKeys::default();
    if !keys.add(modulus, exponent) {
        return Err(Error::BAD_PARAMETERS);
    }
    let file = ta_file::fetch(context, uuid)?;
    keys.verify(&file, uuid).map(drop).or(Err(Error::SECURITY))
}
