//! The [inventory](ravelin_abi::trusted_os::inventory): tells root which TAs have stored objects,
//! so that an update does not drop one unawares.

use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_abi::trusted_os::inventory::{CHECK_FILE, HAS_STORE, MOST_OWNERS, OWNERS};
use ravelin_optee_abi::ta::{Identity, MEMREF_INPUT, MEMREF_OUTPUT, NONE};
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_tee::trust::TrustedKeys;

use crate::arguments::Arguments;
use crate::{heap, store, supplicant};

pub const UUID: Uuid = Uuid::from_text(ravelin_abi::trusted_os::inventory::NAME);
/// Its sessions have no state, so they share the one id that no TA's session gets.
const SESSION: u32 = 0;
/// The size of an RSA key of 4096 bits.
const LONGEST_MODULUS: usize = 512;

static OPEN_SESSIONS: AtomicU32 = AtomicU32::new(0);

/// Returns the session's id.
pub fn open(client: Identity) -> Result<u32> {
    if client != Identity::ROOT {
        return Err(Error::ACCESS_DENIED);
    }
    OPEN_SESSIONS.fetch_add(1, Relaxed);
    Ok(SESSION)
}

/// Whether the session with this id is an open one of the inventory's.
pub fn serves(id: u32) -> bool {
    id == SESSION && OPEN_SESSIONS.load(Relaxed) != 0
}

pub fn close() -> Result {
    let closed = OPEN_SESSIONS.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    closed.map(drop).or(Err(Error::ITEM_NOT_FOUND))
}

#[inline(never)]
pub fn invoke(command: u32, arguments: &mut Arguments) -> Result {
    heap::admit()?;
    match (command, arguments.raw.kinds(), &arguments.views) {
        (HAS_STORE, [NONE, NONE, NONE, NONE], _) => {
            store::is_recorded()?.then_some(()).ok_or(Error::NO_DATA)
        }
        (OWNERS, [MEMREF_OUTPUT, NONE, NONE, NONE], [Some(output), ..]) => {
            let owners = owners()?;
            arguments.raw.values[0][1] = size_of_val(&owners[..]) as u64;
            output.write(owners.as_flattened())
        }
        (
            CHECK_FILE,
            [MEMREF_INPUT, MEMREF_INPUT, MEMREF_INPUT, NONE],
            [Some(uuid), Some(exponent), Some(modulus), _],
        ) => {
            let uuid = uuid.read(16)?.try_into().or(Err(Error::BAD_PARAMETERS))?;
            check_file(
                Uuid(uuid),
                &exponent.read(8)?,
                &modulus.read(LONGEST_MODULUS)?,
            )
        }
        _ => Err(Error::BAD_PARAMETERS),
    }
}

/// In order, and without the kernel, whose own records are under the nil UUID.
fn owners() -> Result<Vec<[u8; 16]>> {
    let (mut owners, mut is_whole) = (heap::vector(MOST_OWNERS)?, true);
    if store::is_recorded()? {
        store::with(|store| {
            store.visit_owners(|owner| match owners.binary_search(&owner.0) {
                Err(_) if owner.0 == Uuid::NIL.0 => {}
                Err(_) if owners.len() == MOST_OWNERS => is_whole = false,
                Err(index) => owners.insert(index, owner.0),
                Ok(_) => {}
            })
        })?;
    }
    is_whole.then_some(owners).ok_or(Error::EXCESS_DATA)
}

fn check_file(uuid: Uuid, exponent: &[u8], modulus: &[u8]) -> Result {
    let mut keys = TrustedKeys::default();
    if !keys.add(modulus, exponent) {
        return Err(Error::BAD_PARAMETERS);
    }
    let file = supplicant::fetch_ta(uuid)?;
    keys.verify(&file, uuid).map(drop).or(Err(Error::SECURITY))
}
