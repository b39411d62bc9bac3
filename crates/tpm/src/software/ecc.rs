//! Arithmetic on the NIST curves.

use alloc::vec::Vec;
use core::iter::successors;

use crypto_bigint::{BoxedUint, NonZero};
use p256::NistP256;
use p256::elliptic_curve::group::{Curve as _, Group};
use p256::elliptic_curve::point::AffineCoordinates;
use p256::elliptic_curve::{
    AffinePoint, CurveArithmetic, FieldBytes, NonZeroScalar, ProjectivePoint, Scalar,
};
use primeorder::{LookupTable, Radix16Decomposition, Radix16Digits};
use spin::Once;
use zeroize::Zeroizing;

use super::Result;
use crate::Secret;
use crate::algorithm::Curve;
use crate::platform::CryptoError::Rejected;
use crate::platform::Point;

/// Evaluates `$body` with `$type` as the curve's type.
macro_rules! on_curve {
    ($curve:expr, $type:ident => $body:expr) => {
        match $curve {
            Curve::P256 => {
                type $type = NistP256;
                $body
            }
            Curve::P384 => {
                type $type = p384::NistP384;
                $body
            }
        }
    };
}

pub(crate) fn check(curve: Curve, at: &Point) -> Result<()> {
    on_curve!(curve, C => point::<C>(at).map(drop))
}

pub(crate) fn multiply(curve: Curve, by: &[u8], base: Option<&Point>) -> Result<Point> {
    if curve == Curve::P256 && base.is_none() {
        let by = scalar::<NistP256>(by)?;
        return Ok(coordinates::<NistP256>(multiply_p256_generator(&by)));
    }
    on_curve!(curve, C => {
        let base = base.map_or(Ok(ProjectivePoint::<C>::generator()), point::<C>)?;
        Ok(coordinates::<C>(base * **scalar::<C>(by)?))
    })
}

/// Most keys are on P-256, and a primary key is made again at each use. This takes 69 additions
/// and doublings in place of over 300. The table takes 25 KiB, and about 500 to make.
///
/// `p256`'s own table needs `std` or a critical section, and is made on the stack.
fn multiply_p256_generator(by: &p256::Scalar) -> p256::ProjectivePoint {
    /// The small multiples of the generator times each power of 256.
    static TABLES: Once<Vec<LookupTable<p256::ProjectivePoint>>> = Once::new();
    let shifted = |point: p256::ProjectivePoint, bits| (0..bits).fold(point, |at, _| at.double());
    let tables = TABLES.call_once(|| {
        let powers = successors(Some(Group::generator()), |&at| Some(shifted(at, 8)));
        let mut tables = Vec::with_capacity(33);
        tables.extend(powers.take(33).map(LookupTable::new));
        tables
    });
    let digits = Radix16Decomposition::<Radix16Digits<NistP256>>::new(by);
    let sum = |first: usize| -> p256::ProjectivePoint {
        let places = (first..=64).step_by(2);
        places.map(|at| tables[at / 2].select(digits[at])).sum()
    };
    sum(0) + shifted(sum(1), 4)
}

/// A public number modulo the curve's prime.
pub(crate) fn coordinate(curve: Curve, number: &[u8]) -> Result<Secret> {
    let [prime, ..] = curve.parameters();
    let prime = NonZero::new(BoxedUint::from_be_slice_vartime(prime)).into_option();
    let remainder = BoxedUint::from_be_slice_vartime(number).rem(&prime.ok_or(Rejected)?);
    curve.widen(&remainder.to_be_bytes()).ok_or(Rejected)
}

/// `nonce + challenge * key`, modulo the curve's order. The challenge may be of any size.
pub(crate) fn schnorr_response(
    curve: Curve,
    nonce: &[u8],
    challenge: &[u8],
    key: &[u8],
) -> Result<Vec<u8>> {
    on_curve!(curve, C => {
        let small = |number: u64| Scalar::<C>::from(number);
        let shift_in = |sum, &byte: &u8| sum * small(256) + small(byte.into());
        let challenge: Scalar<C> = challenge.iter().fold(small(0), shift_in);
        let response = **scalar::<C>(nonce)? + challenge * **scalar::<C>(key)?;
        Ok(response.to_bytes().to_vec())
    })
}

fn field<C: CurveArithmetic>(bytes: &[u8]) -> Result<FieldBytes<C>> {
    bytes.try_into().or(Err(Rejected))
}

fn scalar<C: CurveArithmetic>(bytes: &[u8]) -> Result<Zeroizing<NonZeroScalar<C>>> {
    let scalar = NonZeroScalar::from_repr(field::<C>(bytes)?).into_option();
    scalar.map(Zeroizing::new).ok_or(Rejected)
}

fn point<C: CurveArithmetic>(point: &Point) -> Result<ProjectivePoint<C>> {
    let point = AffinePoint::<C>::from_coordinates(&field::<C>(&point.x)?, &field::<C>(&point.y)?);
    let point = point.into_option().map(ProjectivePoint::<C>::from);
    point
        .filter(|point| !bool::from(point.is_identity()))
        .ok_or(Rejected)
}

fn coordinates<C: CurveArithmetic>(point: ProjectivePoint<C>) -> Point {
    let point = point.to_affine();
    Point {
        x: point.x().to_vec().into(),
        y: point.y().to_vec().into(),
    }
}
