//! A persistent object as OP-TEE stores it: a header, its key's parts, and then its data.

use alloc::vec::Vec;

use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};
use zerocopy::FromBytes;
use zerocopy::big_endian::U32;

use crate::key::{Attribute, Key, MAX_ATTRIBUTE_SIZE};

/// More than any header and key take.
pub const MAX_KEY_SIZE: usize = 8 << 10;

/// OP-TEE's `struct tee_svc_storage_head`.
#[derive(FromBytes)]
#[repr(C)]
struct Header {
    parts_size: u32,
    size: u32,
    max_size: u32,
    usage: u32,
    kind: u32,
    /// One bit for each part that the key has.
    present: u32,
}

/// The parts of a type of key, in OP-TEE's order. A public key has the public ones of its pair's.
fn parts_of(kind: u32) -> impl Iterator<Item = u32> {
    const ECC: [u32; 4] = [
        ATTR_ECC_PRIVATE_VALUE,
        ATTR_ECC_PUBLIC_VALUE_X,
        ATTR_ECC_PUBLIC_VALUE_Y,
        ATTR_ECC_CURVE,
    ];
    let parts: &[u32] = match kind | TYPE_FLAG_PAIR {
        TYPE_RSA_KEYPAIR => &[
            ATTR_RSA_MODULUS,
            ATTR_RSA_PUBLIC_EXPONENT,
            ATTR_RSA_PRIVATE_EXPONENT,
            ATTR_RSA_PRIME1,
            ATTR_RSA_PRIME2,
            ATTR_RSA_EXPONENT1,
            ATTR_RSA_EXPONENT2,
            ATTR_RSA_COEFFICIENT,
        ],
        TYPE_DSA_KEYPAIR => &[
            ATTR_DSA_PRIME,
            ATTR_DSA_SUBPRIME,
            ATTR_DSA_BASE,
            ATTR_DSA_PRIVATE_VALUE,
            ATTR_DSA_PUBLIC_VALUE,
        ],
        TYPE_DH_KEYPAIR => &[
            ATTR_DH_PRIME,
            ATTR_DH_BASE,
            ATTR_DH_PUBLIC_VALUE,
            ATTR_DH_PRIVATE_VALUE,
            ATTR_DH_SUBPRIME,
            ATTR_DH_X_BITS,
        ],
        TYPE_ECDSA_KEYPAIR | TYPE_ECDH_KEYPAIR => &ECC,
        TYPE_SM2_DSA_KEYPAIR | TYPE_SM2_PKE_KEYPAIR | TYPE_SM2_KEP_KEYPAIR => &ECC[..3],
        TYPE_X25519_KEYPAIR => &[ATTR_X25519_PRIVATE_VALUE, ATTR_X25519_PUBLIC_VALUE],
        TYPE_ED25519_KEYPAIR => &[ATTR_ED25519_PRIVATE_VALUE, ATTR_ED25519_PUBLIC_VALUE],
        TYPE_HKDF_IKM => &[ATTR_HKDF_IKM],
        TYPE_CONCAT_KDF_Z => &[ATTR_CONCAT_KDF_Z],
        TYPE_PBKDF2_PASSWORD => &[ATTR_PBKDF2_PASSWORD],
        _ => &[ATTR_SECRET_VALUE],
    };
    let is_public = parts.len() > 1 && kind & TYPE_FLAG_PAIR == 0;
    let parts = parts.iter().copied();
    parts.filter(move |id| !is_public || id & ATTR_FLAG_PUBLIC != 0)
}

/// Takes the start of an object, and gives its key and the offset of its data.
pub fn read_key(start: &[u8]) -> Result<(Key, usize)> {
    let (header, rest) = Header::read_from_prefix(start).or(Err(Error::BAD_FORMAT))?;
    let mut rest = rest
        .get(..header.parts_size as usize)
        .ok_or(Error::BAD_FORMAT)?;
    let data_start = size_of::<Header>() + rest.len();
    let mut key = Key::none();
    if header.kind != TYPE_DATA {
        key = Key::new(header.kind, header.max_size)?;
        let mut parts = Vec::new();
        for (index, id) in parts_of(header.kind).enumerate() {
            let part = take_part(&mut rest, id).ok_or(Error::BAD_FORMAT)?;
            // A generated key claims every part, even an optional one that is empty or zero.
            let is_unset = index != 0 && part.bytes.iter().all(|&byte| byte == 0);
            if header.present >> index & 1 != 0 && !is_unset {
                parts.push(part);
            }
        }
        key.populate(parts).or(Err(Error::BAD_FORMAT))?;
    }
    key.usage = header.usage;
    rest.is_empty()
        .then_some((key, data_start))
        .ok_or(Error::BAD_FORMAT)
}

/// A part is a number, which for a buffer is the length of the bytes that follow.
fn take_part(rest: &mut &[u8], id: u32) -> Option<Attribute> {
    let number = U32::read_from_bytes(rest.split_off(..4)?).ok()?.get();
    if id & ATTR_FLAG_VALUE != 0 {
        return Some(Attribute::value(id, number));
    }
    let bytes = rest.split_off(..number as usize)?;
    (bytes.len() <= MAX_ATTRIBUTE_SIZE).then(|| Attribute::new(id, bytes))
}
