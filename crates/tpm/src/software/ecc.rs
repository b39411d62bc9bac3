//! Arithmetic on the NIST curves.

use p256::elliptic_curve::group::{Curve as _, Group};
use p256::elliptic_curve::point::AffineCoordinates;
use p256::elliptic_curve::{
    AffinePoint, CurveArithmetic, FieldBytes, NonZeroScalar, ProjectivePoint,
};
use zeroize::Zeroizing;

use super::Result;
use crate::algorithm::Curve;
use crate::platform::CryptoError::Rejected;
use crate::platform::Point;

/// Evaluates `$body` with `$type` as the curve's type.
macro_rules! on_curve {
    ($curve:expr, $type:ident => $body:expr) => {
        match $curve {
            Curve::P256 => {
                type $type = p256::NistP256;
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
    on_curve!(curve, C => {
        let base = base.map_or(Ok(ProjectivePoint::<C>::generator()), point::<C>)?;
        Ok(coordinates::<C>(base * **scalar::<C>(by)?))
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
