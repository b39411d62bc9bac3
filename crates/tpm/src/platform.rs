//! What the TPM needs of the system that hosts it.

use alloc::vec::Vec;

use crate::Secret;
use crate::algorithm::{Curve, Mode};
use crate::hash::Hash;
use crate::software;

/// Everything that the TPM needs of its host.
pub trait Platform: Crypto + Storage + Pcrs {
    /// Milliseconds since any fixed moment. The TPM's clients must not be able to speed this up,
    /// because it ends lockouts.
    fn milliseconds(&mut self) -> u64;

    /// The secret that endorsement keys come from. It must be the same at every boot, and be
    /// known to nothing else.
    fn endorsement_seed(&mut self) -> Result<Secret, CryptoError>;

    /// The secret that a new record's seeds come from, in place of random numbers. It lets keys
    /// outlive a record that may be lost, but losing the record then undoes `TPM2_Clear`.
    fn first_seed(&mut self) -> Result<Option<Secret>, CryptoError> {
        Ok(None)
    }

    /// Whether no TPM has run since the machine was reset. If one may have, what it locked until the
    /// next boot stays locked.
    fn is_first_start(&self) -> bool;

    /// Whether the platform hierarchy starts enabled, with an empty password. Whoever holds it can
    /// erase the TPM and change its endorsement keys, so say yes only if trusted firmware sends the
    /// first commands and then closes it.
    fn opens_platform_hierarchy(&self) -> bool {
        false
    }

    /// The version that attestations report.
    fn firmware_version(&self) -> u64;
}

/// One record that outlives a loss of power. It holds keys, so it must be kept secret, and be
/// protected from change and from rollback.
pub trait Storage {
    /// Whether the platform has storage at all. If not, the other methods are never called, and the
    /// TPM refuses whatever it would have to remember, such as a failed password.
    fn is_present(&self) -> bool {
        true
    }

    /// The record, or `None` if there has never been one. A record that is out of reach is an
    /// error: `None` makes a new TPM.
    fn load(&mut self) -> Result<Option<Secret>, StorageError>;

    /// Replaces the record, and returns once that is durable. After an error or a loss of power,
    /// the record is either the old one or the new one.
    fn store(&mut self, record: &[u8]) -> Result<(), StorageError>;
}

/// The record cannot be read or written now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("the TPM's storage is not available")]
pub struct StorageError;

/// The PCRs. They belong to the platform, so starting or restarting the TPM never changes them.
/// An `index` is below [`PCR_COUNT`](crate::PCR_COUNT), and a `bank` is one of [`banks`](Self::banks).
pub trait Pcrs {
    /// The hashes that have a bank, each once.
    fn banks(&self) -> &'static [Hash];

    /// A PCR's value, which has the size of its bank's digests.
    fn pcr(&self, bank: Hash, index: u32) -> &[u8];

    /// A number that changes whenever a PCR does, whoever changes it.
    fn pcr_updates(&self) -> u32;

    /// The PCRs that clients may extend, with bit 0 for PCR 0.
    fn extendable_pcrs(&self) -> u32;

    /// Sets an extendable PCR to the hash of its value and `digest`.
    fn extend_pcr(&mut self, bank: Hash, index: u32, digest: &[u8]);

    /// The PCRs that clients may reset.
    fn resettable_pcrs(&self) -> u32 {
        0
    }

    /// Sets a resettable PCR to zeros, in every bank.
    fn reset_pcr(&mut self, _index: u32) {}
}

/// Random numbers, AES, RSA and elliptic curves. Numbers are big-endian. Whatever handles a
/// secret should take constant time. The provided methods do, in software.
pub trait Crypto {
    /// Fills `bytes` with secret random numbers.
    fn random(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError>;

    /// Runs AES in place, on whole blocks, with a key of 16 or 32 bytes. CFB feeds back whole
    /// blocks, and CTR counts in all of `iv`.
    fn aes(
        &mut self,
        key: &[u8],
        mode: Mode,
        direction: Direction,
        iv: &[u8; 16],
        blocks: &mut [u8],
    ) -> Result<(), CryptoError> {
        software::aes::run(key, mode, direction, iv, blocks)
    }

    /// Whether a number is prime. It is either random, or a client's and of 32 bits. Primary keys
    /// depend on the answer, so a test must never be wrong about such a number.
    fn is_prime(&mut self, number: &[u8]) -> Result<bool, CryptoError> {
        software::rsa::is_prime(number)
    }

    /// The product of two primes.
    fn rsa_modulus(&mut self, p: &[u8], q: &[u8]) -> Result<Vec<u8>, CryptoError> {
        software::rsa::modulus(p, q)
    }

    /// Rejects a key whose prime does not divide its modulus, or whose exponent has no inverse.
    fn rsa_check(&mut self, key: RsaKey) -> Result<(), CryptoError> {
        key.private().map(drop)
    }

    /// Gives a block of the modulus's size. Rejects a message that is too large.
    fn rsa_encrypt(
        &mut self,
        key: RsaKey,
        padding: Padding,
        message: &[u8],
    ) -> Result<Vec<u8>, CryptoError>;

    /// Takes a block of the modulus's size. With no padding, the result has that size too.
    fn rsa_decrypt(
        &mut self,
        key: RsaKey,
        padding: Padding,
        block: &[u8],
    ) -> Result<Secret, CryptoError>;

    /// Signs a digest of `hash`. PSS's salt is as long as the digest, or as will fit.
    fn rsa_sign(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
    ) -> Result<Vec<u8>, CryptoError>;

    /// Rejects a wrong signature. PSS's salt is as long as the digest, or the longest that fits.
    fn rsa_verify(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError>;

    /// Rejects a point that is not on the curve.
    fn ecc_check(&mut self, curve: Curve, point: &Point) -> Result<(), CryptoError> {
        software::ecc::check(curve, point)
    }

    /// Multiplies a point, or else the generator. Rejects a point that is not on the curve.
    /// `scalar` has the curve's size, and is above zero and below the curve's order.
    fn ecc_multiply(
        &mut self,
        curve: Curve,
        scalar: &[u8],
        point: Option<&Point>,
    ) -> Result<Point, CryptoError> {
        software::ecc::multiply(curve, scalar, point)
    }

    /// Gives `r` and then `s`, each of the curve's size.
    fn ecdsa_sign(
        &mut self,
        curve: Curve,
        scalar: &[u8],
        digest: &[u8],
    ) -> Result<Vec<u8>, CryptoError>;

    /// Rejects a wrong signature, which is `r` and then `s`, each of the curve's size.
    fn ecdsa_verify(
        &mut self,
        curve: Curve,
        key: &Point,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError>;
}

/// Why a cryptographic operation gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum CryptoError {
    /// The fault is in a key, a message or a signature, which a client may have chosen.
    #[error("a key, message or signature is not valid")]
    Rejected,
    /// The fault is the back end's.
    #[error("the TPM's cryptography is not available")]
    Failed,
}

/// Which way a cipher runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Direction {
    /// From plaintext to ciphertext.
    Encrypt,
    /// From ciphertext to plaintext.
    Decrypt,
}

/// An RSA key, as a TPM keeps it. A client may have chosen any part.
#[derive(Clone, Copy)]
pub struct RsaKey<'a> {
    /// The modulus: 128, 256 or 384 bytes, with its top bit set.
    pub modulus: &'a [u8],
    /// The public exponent.
    pub exponent: u32,
    /// One of the modulus's two factors. It is empty in a public key.
    pub prime: &'a [u8],
}

/// The private parts of an RSA key, as PKCS #1 has them. Each is big-endian, and as long as the
/// modulus or the factor that it belongs to.
#[derive(Clone)]
pub struct RsaPrivate {
    /// The private exponent.
    pub d: Secret,
    /// The factor that the TPM keeps.
    pub p: Secret,
    /// The other factor.
    pub q: Secret,
    /// `d` modulo `p - 1`.
    pub dp: Secret,
    /// `d` modulo `q - 1`.
    pub dq: Secret,
    /// The inverse of `q` modulo `p`.
    pub q_inverse: Secret,
}

/// How a message is padded for RSA.
#[derive(Clone, Copy)]
pub enum Padding<'a> {
    /// The message is a number below the modulus.
    None,
    /// RSAES-PKCS1-v1_5.
    Pkcs1,
    /// RSAES-OAEP, with this hash for the label and for MGF1, and this label.
    Oaep(Hash, &'a [u8]),
}

/// How a digest is padded for RSA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum RsaScheme {
    /// RSASSA-PKCS1-v1_5.
    Pkcs1,
    /// RSASSA-PSS, with the digest's hash for MGF1.
    Pss,
}

/// A point on a curve. Between the TPM and its platform, each coordinate has the curve's size.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Point {
    /// Its x coordinate.
    pub x: Secret,
    /// Its y coordinate.
    pub y: Secret,
}
