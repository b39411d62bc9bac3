//! Ed25519 keys, lists of them, and signing.

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use zerocopy::IntoBytes;

use crate::layout::Seal;
use crate::{Error, Unverified};

/// An Ed25519 public key, encoded as in RFC 8032.
pub type PublicKey = [u8; 32];
/// An Ed25519 signature, encoded as in RFC 8032.
pub type Signature = [u8; 64];

/// The most keys in a key list.
pub const MAX_KEYS: usize = 8;

/// An Ed25519 private key.
pub struct SecretKey(SigningKey);

impl SecretKey {
    /// The key with this RFC 8032 seed, which is what a PKCS#8 file holds.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// The key that verifies this one's signatures.
    pub fn public(&self) -> PublicKey {
        self.0.verifying_key().to_bytes()
    }
}

/// Reads the contents of a [`Kind::KEY_LIST`](crate::Kind::KEY_LIST) part.
///
/// A list that could verify nothing is refused: a device that adopted it could never be updated.
pub fn key_list(bytes: &[u8]) -> Result<&[PublicKey], Error> {
    let (keys, rest) = bytes.as_chunks();
    let usable = |key| VerifyingKey::from_bytes(key).is_ok_and(|key| !key.is_weak());
    (rest.is_empty() && (1..=MAX_KEYS).contains(&keys.len()) && keys.iter().all(usable))
        .then_some(keys)
        .ok_or(Error::BadKeyList)
}

/// Signs an intact image in place, replacing any earlier signature.
pub fn sign(image: &mut [u8], key: &SecretKey) -> Result<(), Error> {
    let signature = key.0.sign(Unverified::parse(image)?.signed_bytes());
    attach_signature(image, &key.public(), &signature.to_bytes())
}

/// Attaches a signature made elsewhere over [`Unverified::signed_bytes`].
///
/// The image is left as it was unless it is intact and the signature is good.
pub fn attach_signature(
    image: &mut [u8],
    signer: &PublicKey,
    signature: &Signature,
) -> Result<(), Error> {
    let head = Unverified::parse(image)?;
    verify(signer, head.signed_bytes(), signature)?;
    head.check_parts(image)?;
    let at = head.signed_bytes().len();
    let seal = Seal {
        signer: *signer,
        signature: *signature,
    };
    image[at..][..size_of::<Seal>()].copy_from_slice(seal.as_bytes());
    Ok(())
}

pub(crate) fn verify(key: &PublicKey, message: &[u8], signature: &Signature) -> Result<(), Error> {
    VerifyingKey::from_bytes(key)
        .and_then(|key| key.verify_strict(message, &signature.into()))
        .map_err(|_| Error::BadSignature)
}
