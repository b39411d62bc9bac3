//! Wrapping a store's key to an X25519 key, and the owner's side of a recovery.

use alloc::vec::Vec;

use aes_gcm::{AeadInPlace, Aes256Gcm, KeyInit};
use curve25519_dalek::MontgomeryPoint;
use curve25519_dalek::edwards::CompressedEdwardsY;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use ravelin_optee_abi::{Error, Result};
use sha2::{Digest, Sha512};
use zerocopy::{FromBytes, IntoBytes};
use zeroize::Zeroizing;

use crate::protocol::{Grant, Header, Request, Wrapped};

/// Starts what the owner signs. The same key may sign images, and no image starts like this.
const DOMAIN: &[u8] = b"ravelin encfs grant 1\0";

/// A key that is wiped after use.
pub type Secret = Zeroizing<[u8; 32]>;

/// Opens a store's recovery copy with the seed of the owner's Ed25519 key.
pub fn store_key(header: &Header, seed: &[u8; 32]) -> Result<Secret> {
    unwrap(
        &header.recovery,
        &owner_secret(seed),
        header.policy.as_bytes(),
    )
}

/// The scalar of RFC 8032, so that its X25519 public key is `owner_key` of the Ed25519 one.
pub(crate) fn owner_secret(seed: &[u8; 32]) -> Secret {
    let mut secret = Secret::default();
    secret.copy_from_slice(&Sha512::digest(seed)[..32]);
    secret
}

/// Answers a request and its ticket. `ephemeral` must be fresh and random.
pub fn grant(
    request: &Request,
    ticket: &[u8],
    seed: &[u8; 32],
    ephemeral: &Secret,
) -> Result<Vec<u8>> {
    let header = request.header;
    let (key, context) = (
        store_key(&header, seed)?,
        [header.as_bytes(), ticket].concat(),
    );
    let grant = Grant {
        magic: Grant::MAGIC,
        header,
        key: wrap(&key, request.device, ephemeral, &context)?,
    };
    let body = [grant.as_bytes(), ticket].concat();
    let signature = SigningKey::from_bytes(seed).sign(&[DOMAIN, &body].concat());
    Ok([&body[..], &signature.to_bytes()].concat())
}

/// A grant and its ticket, if the owner in its header signed them. Wrapping shows nothing about
/// the sender: anyone can wrap a key of their own to the device.
pub(crate) fn verified(bytes: &[u8]) -> Result<(Grant, &[u8])> {
    let (body, signature) = bytes.split_last_chunk().ok_or(Error::BAD_FORMAT)?;
    let (grant, ticket) = Grant::read_from_prefix(body).or(Err(Error::BAD_FORMAT))?;
    if grant.magic != Grant::MAGIC || !grant.header.policy.is_known() {
        return Err(Error::BAD_FORMAT);
    }
    let owner = grant
        .header
        .policy
        .owner()
        .ok_or(Error::SIGNATURE_INVALID)?;
    let (message, signature) = ([DOMAIN, body].concat(), Signature::from_bytes(signature));
    VerifyingKey::from_bytes(&owner)
        .and_then(|owner| owner.verify_strict(&message, &signature))
        .or(Err(Error::SIGNATURE_INVALID))?;
    Ok((grant, ticket))
}

/// The X25519 form of an Ed25519 key.
pub(crate) fn owner_key(ed25519: [u8; 32]) -> Result<[u8; 32]> {
    let point = CompressedEdwardsY(ed25519).decompress();
    Ok(point.ok_or(Error::BAD_PARAMETERS)?.to_montgomery().0)
}

pub(crate) fn public_key(secret: &Secret) -> [u8; 32] {
    MontgomeryPoint::mul_base_clamped(**secret).0
}

pub(crate) fn wrap(
    key: &Secret,
    to: [u8; 32],
    ephemeral: &Secret,
    context: &[u8],
) -> Result<Wrapped> {
    let public = public_key(ephemeral);
    let mut key = **key;
    let tag = agree(ephemeral, to, [public, to])?
        .encrypt_in_place_detached(&Default::default(), context, &mut key)
        .or(Err(Error::BAD_PARAMETERS))?;
    Ok(Wrapped {
        ephemeral: public,
        key,
        tag: tag.into(),
    })
}

pub(crate) fn unwrap(wrapped: &Wrapped, secret: &Secret, context: &[u8]) -> Result<Secret> {
    let mut key = Secret::new(wrapped.key);
    let (sender, tag) = (wrapped.ephemeral, wrapped.tag.into());
    agree(secret, sender, [sender, public_key(secret)])?
        .decrypt_in_place_detached(&Default::default(), context, &mut *key, &tag)
        .or(Err(Error::MAC_INVALID))?;
    Ok(key)
}

/// A key for one message, so its nonce can be zero. `parties` are the sender and the recipient.
fn agree(secret: &Secret, peer: [u8; 32], parties: [[u8; 32]; 2]) -> Result<Aes256Gcm> {
    let shared = Secret::new(MontgomeryPoint(peer).mul_clamped(**secret).0);
    // A point of small order gives a secret that anyone knows.
    if *shared == [0; 32] {
        return Err(Error::BAD_PARAMETERS);
    }
    let key = ravelin_kdf::derive_sha256(&*shared, b"ravelin encfs wrap 1", &[parties.as_bytes()]);
    Ok(Aes256Gcm::new((&*key).into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Policy;

    /// Recovery copies and grants that are stored depend on these bytes.
    #[test]
    fn wrapping_gives_its_known_answer() {
        let [key, owner, ephemeral] = [1, 2, 3].map(|byte| Secret::new([byte; 32]));
        let wrapped = wrap(&key, public_key(&owner), &ephemeral, b"context").unwrap();
        assert_eq!(
            u128::from_be_bytes(wrapped.tag),
            0x5f52_1d87_b824_c35f_176f_0cc2_6dae_7814
        );
    }

    #[test]
    fn grant_that_is_well_wrapped_needs_its_owners_signature_too() {
        let [owner, stranger] = [1, 2].map(|seed| SigningKey::from_bytes(&[seed; 32]));
        let check = |named: Option<&SigningKey>, signer: &SigningKey, domain: &[u8]| {
            let policy = Policy::new(1, named.map(|key| key.verifying_key().to_bytes()));
            let (chosen, recovery) = (Secret::new([3; 32]), Wrapped::default());
            let header = Header { policy, recovery };
            let key = wrap(&chosen, public_key(&chosen), &chosen, header.as_bytes())?;
            let magic = Grant::MAGIC;
            let body = Grant { magic, header, key };
            let signature = signer.sign(&[domain, body.as_bytes()].concat());
            verified(&[body.as_bytes(), &signature.to_bytes()].concat()).map(drop)
        };
        let refused = Err(Error::SIGNATURE_INVALID);
        assert_eq!(check(Some(&owner), &owner, DOMAIN), Ok(()));
        assert_eq!(check(Some(&owner), &stranger, DOMAIN), refused);
        assert_eq!(check(Some(&owner), &owner, b""), refused);
        assert_eq!(check(None, &stranger, DOMAIN), refused);
    }
}
