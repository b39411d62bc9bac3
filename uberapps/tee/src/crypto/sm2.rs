//! SM2's signatures and encryption, from GB/T 32918.

use alloc::vec::Vec;

use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};
use sm2::dsa::signature::hazmat::{PrehashVerifier, RandomizedPrehashSigner};
use sm2::dsa::{Signature, SigningKey, VerifyingKey};
use sm2::elliptic_curve::rand_core::{TryCryptoRng, TryRng};
use sm2::pke::{Cipher, DecryptingKey, EncryptingKey, Mode};
use sm2::{NonZeroScalar, PublicKey, Sm2};

use super::bytes::{Bytes, Random, require, zeros};
use super::nist;
use crate::attribute::{Attribute, Parts};

/// The bytes in the longest plaintext. Two copies of it must fit the workspace.
const LONGEST: usize = 8 << 10;
/// A ciphertext starts with this tag of an uncompressed point.
const UNCOMPRESSED: u8 = 4;
/// What encryption adds: that point, and a digest.
const OVERHEAD: usize = 65 + 32;
const DIGEST_SIZE: usize = 32;
/// OP-TEE's order, with the digest last. The standard has since moved it to the middle.
const ORDER: Mode = Mode::C1C2C3;
/// A TA hashes the signer's name into its digest, so the crate's copy goes unused.
const NO_NAME: &str = "";

struct Generator<'a>(Random<'a>);

impl TryRng for Generator<'_> {
    type Error = Error;

    fn try_next_u32(&mut self) -> Result<u32> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.0(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result {
        self.0(bytes)
    }
}

impl TryCryptoRng for Generator<'_> {}

fn private(key: Parts) -> Result<NonZeroScalar> {
    nist::scalar::<Sm2>(key.get(ATTR_ECC_PRIVATE_VALUE)?)
}

fn public(key: Parts) -> Result<PublicKey> {
    PublicKey::from_affine(nist::point::<Sm2>(key)?).or(Err(Error::BAD_PARAMETERS))
}

pub fn measure(key: Parts) -> Result<u32> {
    nist::measure::<Sm2>(key)
}

pub fn generate(random: Random) -> Result<Vec<Attribute>> {
    nist::generate::<Sm2>(random)
}

/// The nonce comes from the key, the digest and random bytes.
pub fn sign(key: Parts, digest: &[u8], random: Random) -> Result<Bytes> {
    require(digest.len() == DIGEST_SIZE)?;
    let signature = SigningKey::from_nonzero_scalar(NO_NAME, private(key)?)
        .and_then(|key| key.sign_prehash_with_rng(&mut Generator(random), digest));
    Ok(signature
        .or(Err(Error::GENERIC))?
        .to_bytes()
        .to_vec()
        .into())
}

pub fn verify(key: Parts, digest: &[u8], signature: &[u8]) -> Result {
    VerifyingKey::new(NO_NAME, public(key)?)
        .and_then(|key| key.verify_prehash(digest, &Signature::from_slice(signature)?))
        .or(Err(Error::SIGNATURE_INVALID))
}

pub fn encrypt(key: Parts, message: &[u8], random: Random) -> Result<Bytes> {
    require((1..=LONGEST).contains(&message.len()))?;
    let (mut masked, mut sealed) = (zeros(message.len()), zeros(message.len() + OVERHEAD));
    let cipher: Cipher = EncryptingKey::new(public(key)?)
        .encrypt_cipher_with_buf(&mut Generator(random), message, &mut masked)
        .or(Err(Error::GENERIC))?;
    (cipher.to_slice(ORDER, &mut sealed, false)).or(Err(Error::GENERIC))?;
    Ok(sealed)
}

pub fn decrypt(key: Parts, sealed: &[u8]) -> Result<Bytes> {
    let length = sealed.len().saturating_sub(OVERHEAD);
    require((1..=LONGEST).contains(&length) && sealed[0] == UNCOMPRESSED)?;
    // This refuses a point that is off the curve.
    let cipher: Cipher = Cipher::from_slice(sealed, ORDER).or(Err(Error::BAD_PARAMETERS))?;
    let mut message = zeros(length);
    DecryptingKey::new_with_mode(private(key)?, ORDER)
        .decrypt_cipher_with_buf(&cipher, &mut message)
        .or(Err(Error::CIPHERTEXT_INVALID))?;
    Ok(message)
}
