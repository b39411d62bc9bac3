//! ECDSA and ECDH on NIST's prime curves. SM2 shares the code for their keys.

use alloc::vec::Vec;

use ecdsa::elliptic_curve::ff::PrimeField;
use ecdsa::elliptic_curve::group::{Curve as _, Group};
use ecdsa::elliptic_curve::point::AffineCoordinates;
use ecdsa::elliptic_curve::{
    AffinePoint, CurveArithmetic, FieldBytes, NonZeroScalar, ProjectivePoint, Scalar,
};
use ecdsa::{EcdsaCurve, Signature, hazmat};
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result, algorithm};

use super::bytes::{Bytes, Random, random_bytes, require};
use super::{backend, kdf, nist_p256};
use crate::attribute::{Attribute, Parts};

/// What can be done on any of the curves.
pub trait Curve {
    /// Checks a pair's private value or a public key's point, and gives the curve's size in bits.
    fn measure(&self, key: Parts) -> Result<u32>;
    fn generate(&self, parameters: Parts, random: Random) -> Result<Vec<Attribute>>;
    fn sign(&self, key: Parts, digest: &[u8], random: Random) -> Result<Bytes>;
    fn verify(&self, key: Parts, digest: &[u8], signature: &[u8]) -> Result;
    fn exchange(&self, key: Parts, peer: Parts) -> Result<Bytes>;
}

/// The curve that these attributes name.
pub fn curve(parts: Parts) -> Result<&'static dyn Curve> {
    match parts.value(ATTR_ECC_CURVE).ok_or(Error::BAD_PARAMETERS)? {
        ECC_CURVE_NIST_P192 => Ok(&p192::NistP192),
        ECC_CURVE_NIST_P224 => Ok(&p224::NistP224),
        ECC_CURVE_NIST_P256 => Ok(&P256),
        ECC_CURVE_NIST_P384 => Ok(&p384::NistP384),
        ECC_CURVE_NIST_P521 => Ok(&p521::NistP521),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

/// A big-endian number at the curve's width, however many zeros it starts with.
fn widen<C: CurveArithmetic>(bytes: &[u8]) -> Result<FieldBytes<C>> {
    let mut wide = FieldBytes::<C>::default();
    let (spare, bytes) = bytes.split_at(bytes.len().saturating_sub(wide.len()));
    require(spare.iter().all(|&byte| byte == 0))?;
    let start = wide.len() - bytes.len();
    wide[start..].copy_from_slice(bytes);
    Ok(wide)
}

pub(super) fn scalar<C: CurveArithmetic>(bytes: &[u8]) -> Result<NonZeroScalar<C>> {
    let scalar = NonZeroScalar::from_repr(widen::<C>(bytes)?);
    scalar.into_option().ok_or(Error::BAD_PARAMETERS)
}

/// Refuses a point that is off the curve, with which a peer could learn a private key.
pub(super) fn point_at<C: CurveArithmetic>(x: &[u8], y: &[u8]) -> Result<AffinePoint<C>> {
    let point = AffinePoint::<C>::from_coordinates(&widen::<C>(x)?, &widen::<C>(y)?);
    let point = point.into_option().ok_or(Error::BAD_PARAMETERS)?;
    require((!ProjectivePoint::<C>::from(point).is_identity()).into()).map(|()| point)
}

pub(super) fn point<C: CurveArithmetic>(parts: Parts) -> Result<AffinePoint<C>> {
    point_at::<C>(
        parts.get(ATTR_ECC_PUBLIC_VALUE_X)?,
        parts.get(ATTR_ECC_PUBLIC_VALUE_Y)?,
    )
}

/// Draws bytes until they are a scalar.
fn draw<C: CurveArithmetic>(
    mut bytes: impl FnMut(usize) -> Result<Bytes>,
) -> Result<NonZeroScalar<C>> {
    let bits = Scalar::<C>::NUM_BITS;
    loop {
        let mut candidate = bytes(bits.div_ceil(8) as usize)?;
        candidate[0] &= 0xff >> (bits.next_multiple_of(8) - bits);
        if let Ok(scalar) = scalar(&candidate) {
            return Ok(scalar);
        }
    }
}

pub(super) fn measure<C: CurveArithmetic>(key: Parts) -> Result<u32> {
    // TAs that only sign or derive often make up a pair's point.
    match key.find(ATTR_ECC_PRIVATE_VALUE) {
        Some(private) => _ = scalar::<C>(private)?,
        None => _ = point::<C>(key)?,
    }
    Ok(Scalar::<C>::NUM_BITS)
}

/// The parts of a new pair, but for the curve's name.
pub(super) fn generate<C: CurveArithmetic>(random: Random) -> Result<Vec<Attribute>> {
    let multiply = |private: &_| ProjectivePoint::<C>::mul_by_generator(private).to_affine();
    generate_with::<C>(multiply, random)
}

fn generate_with<C: CurveArithmetic>(
    multiply_base: impl Fn(&Scalar<C>) -> AffinePoint<C>,
    random: Random,
) -> Result<Vec<Attribute>> {
    let private = draw::<C>(|length| random_bytes(length, random))?;
    let public = multiply_base(&private);
    Ok(alloc::vec![
        Attribute::new(ATTR_ECC_PUBLIC_VALUE_X, &public.x()),
        Attribute::new(ATTR_ECC_PUBLIC_VALUE_Y, &public.y()),
        Attribute::new(ATTR_ECC_PRIVATE_VALUE, &private.to_repr()),
    ])
}

/// The costly steps on one curve. Those of most curves are RustCrypto's.
trait Arithmetic {
    type Curve: EcdsaCurve + CurveArithmetic;

    fn multiply_base(scalar: &Scalar<Self::Curve>) -> AffinePoint<Self::Curve> {
        ProjectivePoint::<Self::Curve>::mul_by_generator(scalar).to_affine()
    }

    fn multiply(
        point: &AffinePoint<Self::Curve>,
        scalar: &Scalar<Self::Curve>,
    ) -> AffinePoint<Self::Curve> {
        (ProjectivePoint::<Self::Curve>::from(*point) * scalar).to_affine()
    }

    fn sign_digest(
        private: &NonZeroScalar<Self::Curve>,
        nonce: &NonZeroScalar<Self::Curve>,
        digest: &[u8],
    ) -> Option<Signature<Self::Curve>> {
        Some(hazmat::sign_prehashed(private, nonce, digest).ok()?.0)
    }

    fn is_signed(
        public: &AffinePoint<Self::Curve>,
        digest: &[u8],
        signature: &Signature<Self::Curve>,
    ) -> bool {
        hazmat::verify_prehashed::<Self::Curve>(&(*public).into(), digest, signature).is_ok()
    }
}

impl Arithmetic for p192::NistP192 {
    type Curve = Self;
}

impl Arithmetic for p224::NistP224 {
    type Curve = Self;
}

impl Arithmetic for p384::NistP384 {
    type Curve = Self;
}

impl Arithmetic for p521::NistP521 {
    type Curve = Self;
}

/// P-256 on the back end.
struct P256;

impl Arithmetic for P256 {
    type Curve = p256::NistP256;

    fn multiply_base(scalar: &p256::Scalar) -> p256::AffinePoint {
        backend::p256_multiply_base(scalar)
    }

    fn multiply(point: &p256::AffinePoint, scalar: &p256::Scalar) -> p256::AffinePoint {
        backend::p256_multiply(point, scalar)
    }

    fn sign_digest(
        private: &p256::NonZeroScalar,
        nonce: &p256::NonZeroScalar,
        digest: &[u8],
    ) -> Option<Signature<Self::Curve>> {
        nist_p256::sign(private, nonce, digest)
    }

    fn is_signed(
        public: &p256::AffinePoint,
        digest: &[u8],
        signature: &Signature<Self::Curve>,
    ) -> bool {
        nist_p256::is_signed(public, digest, signature)
    }
}

impl<C: EcdsaCurve + CurveArithmetic, A: Arithmetic<Curve = C>> Curve for A {
    fn measure(&self, key: Parts) -> Result<u32> {
        measure::<C>(key)
    }

    fn generate(&self, parameters: Parts, random: Random) -> Result<Vec<Attribute>> {
        let name = Attribute::new(ATTR_ECC_CURVE, parameters.get(ATTR_ECC_CURVE)?);
        let parts = generate_with::<C>(A::multiply_base, random)?;
        Ok([name].into_iter().chain(parts).collect())
    }

    fn sign(&self, key: Parts, digest: &[u8], random: Random) -> Result<Bytes> {
        let private = key.get(ATTR_ECC_PRIVATE_VALUE)?;
        // A nonce that depends on the key and the digest too is safe even if the seed repeats.
        let nonce = draw::<C>(|length| {
            kdf::hkdf(
                algorithm::SHA512,
                private,
                &random_bytes(32, random)?,
                digest,
                length,
            )
        })?;
        let signature = A::sign_digest(&scalar(private)?, &nonce, digest).ok_or(Error::GENERIC)?;
        let (r, s) = signature.split_bytes();
        Ok([&r[..], &s].concat().into())
    }

    fn verify(&self, key: Parts, digest: &[u8], signature: &[u8]) -> Result {
        let signature = Signature::<C>::from_slice(signature).or(Err(Error::SIGNATURE_INVALID))?;
        let is_signed = A::is_signed(&point::<C>(key)?, digest, &signature);
        is_signed.then_some(()).ok_or(Error::SIGNATURE_INVALID)
    }

    fn exchange(&self, key: Parts, peer: Parts) -> Result<Bytes> {
        let (peer, private) = (
            point::<C>(peer)?,
            scalar::<C>(key.get(ATTR_ECC_PRIVATE_VALUE)?)?,
        );
        Ok(A::multiply(&peer, &private).x().to_vec().into())
    }
}
