//! The cryptography that the TPM does not provide, from RustCrypto. The `rsa` crate does not take constant time.

use ecdsa::elliptic_curve::group::Group;
use ecdsa::elliptic_curve::point::AffineCoordinates;
use ecdsa::elliptic_curve::{
    AffinePoint, CurveArithmetic, FieldBytes, NonZeroScalar, ProjectivePoint,
};
use ecdsa::{EcdsaCurve, Signature, hazmat};
use hex_literal::hex;
use rand_chacha::rand_core::RngCore;
use ravelin_tpm::CryptoError::Rejected;
use ravelin_tpm::{Crypto, CryptoError, Curve, Hash, Padding, Point, RsaKey, RsaScheme, Secret};
use rsa::traits::PrivateKeyParts;
use rsa::{BigUint, Oaep, Pkcs1v15Encrypt, Pkcs1v15Sign, Pss, RsaPrivateKey, RsaPublicKey};

use crate::Host;

type Result<T> = std::result::Result<T, CryptoError>;

/// Evaluates `$body` with `$type` as the hash's type.
macro_rules! with_hash {
    ($hash:expr, $type:ident => $body:expr) => {
        match $hash {
            Hash::Sha1 => {
                type $type = sha1::Sha1;
                $body
            }
            Hash::Sha256 => {
                type $type = sha2::Sha256;
                $body
            }
            Hash::Sha384 => {
                type $type = sha2::Sha384;
                $body
            }
            Hash::Sha512 => {
                type $type = sha2::Sha512;
                $body
            }
        }
    };
}
pub(crate) use with_hash;

macro_rules! on_curve {
    ($curve:expr, $function:ident($($argument:expr),*)) => {
        match $curve {
            Curve::P256 => $function::<p256::NistP256>($($argument),*),
            Curve::P384 => $function::<p384::NistP384>($($argument),*),
        }
    };
}

impl Crypto for Host {
    fn random(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.random.fill_bytes(bytes);
        Ok(())
    }

    fn rsa_encrypt(&mut self, key: RsaKey, padding: Padding, message: &[u8]) -> Result<Vec<u8>> {
        match padding {
            Padding::None => return raise(key, message, &key.exponent.into()),
            Padding::Pkcs1 => public(key)?.encrypt(&mut self.random, Pkcs1v15Encrypt, message),
            Padding::Oaep(hash, label) => {
                public(key)?.encrypt(&mut self.random, oaep(hash, label)?, message)
            }
        }
        .or(Err(Rejected))
    }

    fn rsa_decrypt(&mut self, key: RsaKey, padding: Padding, block: &[u8]) -> Result<Secret> {
        let message = match padding {
            Padding::None => Ok(raise(key, block, private(key)?.d())?),
            Padding::Pkcs1 => private(key)?.decrypt(Pkcs1v15Encrypt, block),
            Padding::Oaep(hash, label) => private(key)?.decrypt(oaep(hash, label)?, block),
        };
        message.map(Secret::new).or(Err(Rejected))
    }

    fn rsa_sign(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
    ) -> Result<Vec<u8>> {
        let salt = hash.size().min(longest_salt(key, hash));
        match scheme {
            RsaScheme::Pkcs1 => private(key)?.sign(pkcs1(hash), digest),
            RsaScheme::Pss => {
                private(key)?.sign_with_rng(&mut self.random, pss(hash, salt), digest)
            }
        }
        .or(Err(Rejected))
    }

    fn rsa_verify(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let (longest, key) = (longest_salt(key, hash), public(key)?);
        let with_salt = |salt| key.verify(pss(hash, salt), digest, signature);
        match scheme {
            RsaScheme::Pkcs1 => key.verify(pkcs1(hash), digest, signature),
            RsaScheme::Pss => with_salt(hash.size()).or_else(|_| with_salt(longest)),
        }
        .or(Err(Rejected))
    }

    fn ecdsa_sign(&mut self, curve: Curve, scalar: &[u8], digest: &[u8]) -> Result<Vec<u8>> {
        on_curve!(curve, sign(scalar, digest, &mut self.random))
    }

    fn ecdsa_verify(
        &mut self,
        curve: Curve,
        key: &Point,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        on_curve!(curve, verify(key, digest, signature))
    }
}

fn number(bytes: &[u8]) -> BigUint {
    BigUint::from_bytes_be(bytes)
}

fn public(key: RsaKey) -> Result<RsaPublicKey> {
    RsaPublicKey::new(number(key.modulus), key.exponent.into()).or(Err(Rejected))
}

fn private(key: RsaKey) -> Result<RsaPrivateKey> {
    let parts = key.private()?;
    let (n, d) = (number(key.modulus), number(&parts.d));
    let primes = vec![number(&parts.p), number(&parts.q)];
    RsaPrivateKey::from_components(n, key.exponent.into(), d, primes).or(Err(Rejected))
}

fn raise(key: RsaKey, base: &[u8], exponent: &BigUint) -> Result<Vec<u8>> {
    let (base, modulus) = (number(base), number(key.modulus));
    let power = (base < modulus).then(|| base.modpow(exponent, &modulus).to_bytes_be());
    let power = power.ok_or(Rejected)?;
    Ok([vec![0; key.modulus.len() - power.len()], power].concat())
}

/// The `rsa` crate takes only text for a label.
fn oaep(hash: Hash, label: &[u8]) -> Result<Oaep> {
    let label = str::from_utf8(label).or(Err(Rejected))?;
    Ok(with_hash!(hash, D => Oaep::new_with_label::<D, _>(label)))
}

fn pss(hash: Hash, salt: usize) -> Pss {
    with_hash!(hash, D => Pss::new_with_salt::<D>(salt))
}

fn longest_salt(key: RsaKey, hash: Hash) -> usize {
    key.modulus.len() - hash.size() - 2
}

/// RFC 8017's prefixes.
fn pkcs1(hash: Hash) -> Pkcs1v15Sign {
    let prefix: &[u8] = match hash {
        Hash::Sha1 => &hex!("3021300906052b0e03021a05000414"),
        Hash::Sha256 => &hex!("3031300d060960864801650304020105000420"),
        Hash::Sha384 => &hex!("3041300d060960864801650304020205000430"),
        Hash::Sha512 => &hex!("3051300d060960864801650304020305000440"),
    };
    Pkcs1v15Sign {
        hash_len: Some(hash.size()),
        prefix: prefix.into(),
    }
}

/// Panics at a wrong size, which the TPM promises never to pass.
fn field<C: CurveArithmetic>(bytes: &[u8]) -> FieldBytes<C> {
    let mut field = FieldBytes::<C>::default();
    field.copy_from_slice(bytes);
    field
}

fn scalar<C: CurveArithmetic>(bytes: &[u8]) -> Option<NonZeroScalar<C>> {
    NonZeroScalar::from_repr(field::<C>(bytes)).into_option()
}

fn point<C: CurveArithmetic>(point: &Point) -> Result<ProjectivePoint<C>> {
    let point = AffinePoint::<C>::from_coordinates(&field::<C>(&point.x), &field::<C>(&point.y));
    let point = point.into_option().map(ProjectivePoint::<C>::from);
    point
        .filter(|point| !bool::from(point.is_identity()))
        .ok_or(Rejected)
}

/// The `ecdsa` crate refuses a digest of under half the curve's size, as SHA-1's is on P-384.
fn widened<C: CurveArithmetic>(digest: &[u8]) -> Vec<u8> {
    let padding = FieldBytes::<C>::default()
        .len()
        .saturating_sub(digest.len());
    [&vec![0; padding], digest].concat()
}

fn sign<C: EcdsaCurve + CurveArithmetic>(
    key: &[u8],
    digest: &[u8],
    random: &mut dyn RngCore,
) -> Result<Vec<u8>> {
    let mut candidate = key.to_vec();
    let nonce = loop {
        random.fill_bytes(&mut candidate);
        if let Some(nonce) = scalar::<C>(&candidate) {
            break nonce;
        }
    };
    let signed = hazmat::sign_prehashed::<C>(&scalar(key).unwrap(), &nonce, &widened::<C>(digest));
    let (r, s) = signed.or(Err(CryptoError::Failed))?.0.split_bytes();
    Ok([&r[..], &s].concat())
}

fn verify<C: EcdsaCurve + CurveArithmetic>(
    key: &Point,
    digest: &[u8],
    signature: &[u8],
) -> Result<()> {
    let signature = Signature::<C>::from_slice(signature).or(Err(Rejected))?;
    hazmat::verify_prehashed::<C>(&point::<C>(key)?, &widened::<C>(digest), &signature)
        .or(Err(Rejected))
}
