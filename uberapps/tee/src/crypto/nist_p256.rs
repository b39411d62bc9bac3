//! ECDSA's two equations (FIPS 186-5, section 6.4) on the back end's P-256. The `ecdsa` crate can
//! use only RustCrypto's own arithmetic.

use crypto_bigint::BoxedUint;
use ecdsa::Signature;
use p256::elliptic_curve::Curve;
use p256::elliptic_curve::ops::Reduce;
use p256::elliptic_curve::point::AffineCoordinates;
use p256::{AffinePoint, FieldBytes, NistP256, ProjectivePoint, Scalar, U256};

use super::backend;

/// The leftmost 256 bits, modulo the group's order.
fn reduce(bytes: &[u8]) -> Scalar {
    let (leftmost, mut wide) = (&bytes[..bytes.len().min(32)], FieldBytes::default());
    wide[32 - leftmost.len()..].copy_from_slice(leftmost);
    Scalar::reduce(&wide)
}

fn invert(scalar: &Scalar) -> Scalar {
    let number = BoxedUint::from(U256::from(scalar));
    reduce(&backend::invert(&number, &NistP256::ORDER.into()).to_be_bytes())
}

/// `None` if half of the signature would be zero.
pub fn sign(private: &Scalar, nonce: &Scalar, digest: &[u8]) -> Option<Signature<NistP256>> {
    let r = reduce(&backend::p256_multiply_base(nonce).x());
    Signature::from_scalars(r, invert(nonce) * (reduce(digest) + r * private)).ok()
}

pub fn is_signed(public: &AffinePoint, digest: &[u8], signature: &Signature<NistP256>) -> bool {
    let (r, s) = signature.split_scalars();
    let w = invert(&s);
    let sum = ProjectivePoint::from(backend::p256_multiply_base(&(reduce(digest) * w)))
        + backend::p256_multiply(public, &(*r * w));
    // The identity's x is zero, which `r` never is.
    reduce(&sum.to_affine().x()) == *r
}
