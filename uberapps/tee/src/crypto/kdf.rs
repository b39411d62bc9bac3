//! Key derivation: HKDF (RFC 5869), Concat KDF (NIST SP 800-56A) and PBKDF2 (RFC 8018).

use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result, algorithm};

use super::bytes::{Bytes, require, zeros};
use super::cipher::xor;
use super::hash::Hash;
use crate::attribute::Parts;

/// The bytes in the largest generic secret. It is far below each function's own limit.
const LONGEST: usize = 512;

/// Joins the blocks numbered from 1 until they make `length` bytes.
fn join(hash: &Hash, length: usize, mut block: impl FnMut(u32) -> Bytes) -> Result<Bytes> {
    require(length <= LONGEST)?;
    let mut secret = zeros(length);
    for (number, piece) in (1..).zip(secret.chunks_mut(hash.size())) {
        xor(piece, &block(number));
    }
    Ok(secret)
}

fn required(value: Option<u32>) -> Result<usize> {
    Ok(value.ok_or(Error::BAD_PARAMETERS)? as usize)
}

pub fn hkdf(digest: u32, key: &[u8], salt: &[u8], info: &[u8], length: usize) -> Result<Bytes> {
    let mac = Hash::hmac(digest, &Hash::hmac(digest, salt)?.of(&[key]))?;
    let mut last = Bytes::default();
    join(&mac, length, |number| {
        last = mac.of(&[&last, info, &[number as u8]]);
        last.clone()
    })
}

pub fn hkdf_with(digest: Option<u32>, key: &[u8], parameters: Parts) -> Result<Bytes> {
    // Each has one number from OP-TEE and one from GlobalPlatform.
    let salt = [ATTR_HKDF_SALT, ATTR_HKDF_LEGACY_SALT];
    let info = [ATTR_HKDF_INFO, ATTR_HKDF_LEGACY_INFO];
    let length = [ATTR_KDF_KEY_SIZE, ATTR_HKDF_OKM_LENGTH];
    parameters.allow(&[&salt[..], &info, &length, &[ATTR_HKDF_HASH_ALGORITHM]].concat())?;
    let bytes = |[new, old]: [u32; 2]| {
        parameters
            .find(new)
            .or(parameters.find(old))
            .unwrap_or_default()
    };
    let length = required(length.into_iter().find_map(|id| parameters.value(id)))?;
    let digest = digest.or(parameters.value(ATTR_HKDF_HASH_ALGORITHM));
    hkdf(
        digest.unwrap_or(algorithm::SHA256),
        key,
        bytes(salt),
        bytes(info),
        length,
    )
}

pub fn concat(digest: u32, key: &[u8], parameters: Parts) -> Result<Bytes> {
    parameters.allow(&[ATTR_CONCAT_KDF_OTHER_INFO, ATTR_CONCAT_KDF_DKM_LENGTH])?;
    let info = parameters
        .find(ATTR_CONCAT_KDF_OTHER_INFO)
        .unwrap_or_default();
    let length = required(parameters.value(ATTR_CONCAT_KDF_DKM_LENGTH))?;
    let hash = Hash::digest(digest)?;
    join(&hash, length, |number| {
        hash.of(&[&number.to_be_bytes(), key, info])
    })
}

/// ANSI X9.63's, which is also SM2's.
pub fn x963(hash: &Hash, secret: &[u8], length: usize) -> Result<Bytes> {
    join(hash, length, |number| {
        hash.of(&[secret, &number.to_be_bytes()])
    })
}

pub fn pbkdf2(password: &[u8], parameters: Parts) -> Result<Bytes> {
    parameters.allow(&[
        ATTR_PBKDF2_SALT,
        ATTR_PBKDF2_ITERATION_COUNT,
        ATTR_PBKDF2_DKM_LENGTH,
    ])?;
    let salt = parameters.find(ATTR_PBKDF2_SALT).unwrap_or_default();
    let rounds = required(parameters.value(ATTR_PBKDF2_ITERATION_COUNT))?;
    let length = required(parameters.value(ATTR_PBKDF2_DKM_LENGTH))?;
    require(rounds != 0)?;
    let mac = Hash::hmac(algorithm::SHA1, password)?;
    join(&mac, length, |number| {
        let mut last = mac.of(&[salt, &number.to_be_bytes()]);
        let mut sum = last.clone();
        for _ in 1..rounds {
            last = mac.of(&[&last]);
            xor(&mut sum, &last);
        }
        sum
    })
}
