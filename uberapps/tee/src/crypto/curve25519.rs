//! X25519, and Ed25519 in the three variants of RFC 8032. `ed25519-dalek` lacks Ed25519ctx, so this
//! uses the arithmetic that it is built on.

use alloc::vec::Vec;

use curve25519_dalek::edwards::CompressedEdwardsY;
use curve25519_dalek::scalar::clamp_integer;
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{EdwardsPoint, MontgomeryPoint, Scalar};
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};
use sha2::{Digest, Sha512};

use super::bytes::{Bytes, Random, random_bytes, require};
use crate::attribute::{Attribute, Parts};

fn array(bytes: &[u8]) -> Result<[u8; 32]> {
    bytes.try_into().or(Err(Error::BAD_PARAMETERS))
}

pub fn generate_exchanger(random: Random) -> Result<Vec<Attribute>> {
    let private = clamp_integer(array(&random_bytes(32, random)?)?);
    let public = MontgomeryPoint::mul_base_clamped(private);
    Ok(alloc::vec![
        Attribute::new(ATTR_X25519_PUBLIC_VALUE, &public.0),
        Attribute::new(ATTR_X25519_PRIVATE_VALUE, &private),
    ])
}

pub fn exchange(key: Parts, peer: Parts) -> Result<Bytes> {
    let peer = MontgomeryPoint(array(peer.get(ATTR_X25519_PUBLIC_VALUE)?)?);
    let shared = peer.mul_clamped(array(key.get(ATTR_X25519_PRIVATE_VALUE)?)?);
    // A point of small order would make the secret zero, whatever our key is.
    require(!shared.is_identity())?;
    Ok(shared.0.to_vec().into())
}

/// The secret scalar, the secret from which nonces come, and the public key.
fn expand(seed: &[u8]) -> Result<(Scalar, [u8; 32], [u8; 32])> {
    let digest = Sha512::digest(seed);
    let scalar = Scalar::from_bytes_mod_order(clamp_integer(array(&digest[..32])?));
    let public = EdwardsPoint::mul_base(&scalar).compress();
    Ok((scalar, array(&digest[32..])?, public.0))
}

pub fn generate_signer(random: Random) -> Result<Vec<Attribute>> {
    let seed = random_bytes(32, random)?;
    Ok(alloc::vec![
        Attribute::new(ATTR_ED25519_PUBLIC_VALUE, &expand(&seed)?.2),
        Attribute::new(ATTR_ED25519_PRIVATE_VALUE, &seed),
    ])
}

/// Gives the function that hashes some bytes and then the message, in the variant that is asked for.
fn hasher(parameters: Parts, message: &[u8]) -> Result<impl Fn(&[u8], &[u8]) -> Scalar> {
    let parameters = parameters.allow(&[ATTR_EDDSA_PREHASH, ATTR_EDDSA_CTX])?;
    let prehash = parameters.value(ATTR_EDDSA_PREHASH).unwrap_or(0);
    let context = parameters.find(ATTR_EDDSA_CTX).unwrap_or_default();
    require(prehash <= 1 && context.len() <= u8::MAX.into())?;
    let mut domain = Sha512::new();
    if prehash == 1 || !context.is_empty() {
        domain.update(b"SigEd25519 no Ed25519 collisions");
        domain.update([prehash as u8, context.len() as u8]);
        domain.update(context);
    }
    let digest = (prehash == 1).then(|| Sha512::digest(message));
    Ok(move |first: &[u8], second: &[u8]| {
        let hash = domain.clone().chain_update(first).chain_update(second);
        let hash = hash.chain_update(digest.as_deref().unwrap_or(message));
        Scalar::from_bytes_mod_order_wide(&hash.finalize().into())
    })
}

pub fn sign(key: Parts, parameters: Parts, message: &[u8]) -> Result<Bytes> {
    let hash = hasher(parameters, message)?;
    // Signing under the pair's own public value, were it false, would give the key away.
    let (scalar, nonces, public) = expand(key.get(ATTR_ED25519_PRIVATE_VALUE)?)?;
    let nonce = hash(&nonces, &[]);
    let r = EdwardsPoint::mul_base(&nonce).compress().0;
    let s = nonce + hash(&r, &public) * scalar;
    Ok([r, s.to_bytes()].concat().into())
}

pub fn verify(key: Parts, parameters: Parts, message: &[u8], signature: &[u8]) -> Result<bool> {
    let hash = hasher(parameters, message)?;
    let public = array(key.get(ATTR_ED25519_PUBLIC_VALUE)?)?;
    let check = || {
        let (r, s) = signature.split_at_checked(32)?;
        let s = Scalar::from_canonical_bytes(array(s).ok()?).into_option()?;
        let point = CompressedEdwardsY(public).decompress()?;
        let sum = EdwardsPoint::vartime_double_scalar_mul_basepoint(&hash(r, &public), &-point, &s);
        Some(sum.compress().0 == r)
    };
    Ok(check() == Some(true))
}
