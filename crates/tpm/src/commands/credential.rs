//! Credentials: secrets that open only in a TPM that holds two given keys.

use super::{Call, Output};
use crate::code::{Blame, Code, Result, require};
use crate::object::Object;
use crate::tpm::Tpm;
use crate::wire::{MAX_DIGEST, Reader, Writer, written};
use crate::wrap::{Outer, recover_seed, share_seed};

const LABEL: &[u8] = b"IDENTITY\0";
/// A `TPM2B_ID_OBJECT` holds two digests.
const MAX_BLOB: usize = 2 * (2 + MAX_DIGEST);

fn is_protector(key: &Object) -> bool {
    key.public.is_asymmetric_storage()
}

pub fn make(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let (credential, name) = (call.next(Reader::digest)?, call.last(Reader::data)?);
    let key = tpm.object_that(call.handles[0], is_protector, Code::TYPE.handle(1))?;
    require(
        credential.len() <= key.public.digest_size(),
        Code::SIZE.parameter(1),
    )?;
    let (seed, encrypted_seed) = share_seed(&mut tpm.platform, &key, LABEL)?;
    let plain = crate::Secret::new(written(|plain| _ = plain.sized(credential)));
    let blob = Outer::new(&key.public, &seed, name)?.wrap(&mut tpm.platform, false, &plain)?;
    out.sized(&blob).sized(&encrypted_seed);
    Ok(())
}

pub fn activate(tpm: &mut Tpm, call: &mut Call, out: &mut Output) -> Result {
    let blob = call.next(|reader| reader.sized(MAX_BLOB))?;
    let encrypted_seed = call.last(Reader::block)?;
    let key = tpm.object_that(call.handles[1], is_protector, Code::TYPE.handle(2))?;
    let name = tpm.entity(call.handles[0]).name();
    let seed = recover_seed(&mut tpm.platform, &key, LABEL, encrypted_seed).in_parameter(2)?;
    let plain = Outer::new(&key.public, &seed, &name)?.unwrap(&mut tpm.platform, false, blob);
    let plain = plain.in_parameter(1)?;
    let mut reader = Reader(&plain);
    out.sized(reader.digest().in_parameter(1)?);
    reader.end().in_parameter(1)
}
