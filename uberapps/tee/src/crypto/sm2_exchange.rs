//! SM2's key exchange, from GB/T 32918.3, on the `sm2` crate's arithmetic.

use primeorder::PrimeCurveParams;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result, algorithm};
use sm2::elliptic_curve::ff::PrimeField;
use sm2::elliptic_curve::group::Group;
use sm2::elliptic_curve::point::AffineCoordinates;
use sm2::{AffinePoint, Scalar, Sm2};
use subtle::ConstantTimeEq;

use super::bytes::Bytes;
use super::hash::Hash;
use super::{kdf, nist};
use crate::attribute::Parts;

/// Each coordinate has one number from GlobalPlatform and one from OP-TEE.
const EPHEMERAL: [[u32; 2]; 2] = [
    [
        ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_X,
        ATTR_SM2_LEGACY_EPHEMERAL_X,
    ],
    [
        ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_Y,
        ATTR_SM2_LEGACY_EPHEMERAL_Y,
    ],
];
const OTHER_PARAMETERS: [u32; 7] = [
    ATTR_ECC_PUBLIC_VALUE_X,
    ATTR_ECC_PUBLIC_VALUE_Y,
    ATTR_SM2_KEP_USER,
    ATTR_SM2_ID_INITIATOR,
    ATTR_SM2_ID_RESPONDER,
    ATTR_SM2_KEP_CONFIRMATION_IN,
    ATTR_SM2_KEP_CONFIRMATION_OUT,
];
/// The byte that starts each side's confirmation.
const FROM_RESPONDER: u8 = 2;
const FROM_INITIATOR: u8 = 3;

/// The outcome for one side.
pub struct Agreement {
    pub secret: Bytes,
    /// What shows the peer that this side has it.
    pub confirmation: Bytes,
}

/// One side's public keys.
struct Party {
    lasting: AffinePoint,
    ephemeral: AffinePoint,
}

impl Party {
    /// The standard's x-bar.
    fn weight(&self) -> Scalar {
        let low = u128::from_be_bytes(self.ephemeral.x().as_chunks().0[1]);
        Scalar::from_u128(low | 1 << 127)
    }

    /// The standard's Z.
    fn identity(&self, sm3: &Hash, name: &[u8]) -> Result<Bytes> {
        let bits = u16::try_from(8 * name.len()).or(Err(Error::BAD_PARAMETERS))?;
        let (a, b) = (Sm2::EQUATION_A.to_repr(), Sm2::EQUATION_B.to_repr());
        let points = [AffinePoint::GENERATOR, self.lasting].map(coordinates);
        Ok(sm3.of(&[&bits.to_be_bytes(), name, &a, &b, points.as_flattened()]))
    }
}

fn coordinates(point: AffinePoint) -> [u8; 64] {
    let both = [point.x(), point.y()];
    core::array::from_fn(|index| both[index / 32][index % 32])
}

/// Agrees on `length` bytes. Gives `BAD_STATE`, as OP-TEE does, if the peer's confirmation is wrong.
pub fn agree(key: Parts, ephemeral: Parts, parameters: Parts, length: usize) -> Result<Agreement> {
    parameters.allow(&[&OTHER_PARAMETERS[..], EPHEMERAL.as_flattened()].concat())?;
    let [x, y] = EPHEMERAL.map(|[new, old]| parameters.get(new).or(parameters.get(old)));
    let peer = Party {
        lasting: nist::point::<Sm2>(parameters)?,
        ephemeral: nist::point_at::<Sm2>(x?, y?)?,
    };
    let own = Party {
        lasting: nist::point::<Sm2>(key)?,
        ephemeral: nist::point::<Sm2>(ephemeral)?,
    };
    let (initiator, responder, sent, expected) = match parameters.value(ATTR_SM2_KEP_USER) {
        Some(0) => (&own, &peer, FROM_INITIATOR, FROM_RESPONDER),
        Some(_) => (&peer, &own, FROM_RESPONDER, FROM_INITIATOR),
        None => return Err(Error::BAD_PARAMETERS),
    };

    let private = |key: Parts| nist::scalar::<Sm2>(key.get(ATTR_ECC_PRIVATE_VALUE)?);
    let multiplier = *private(key)? + own.weight() * *private(ephemeral)?;
    let shared = (peer.ephemeral * peer.weight() + peer.lasting) * multiplier;
    if shared.is_identity().into() {
        return Err(Error::BAD_STATE);
    }
    let shared = coordinates(shared.to_affine());
    let (x, y) = shared.split_at(32);

    let sm3 = Hash::new(algorithm::SM3, &[])?;
    let za = initiator.identity(&sm3, parameters.get(ATTR_SM2_ID_INITIATOR)?)?;
    let zb = responder.identity(&sm3, parameters.get(ATTR_SM2_ID_RESPONDER)?)?;
    let ephemerals = [initiator.ephemeral, responder.ephemeral].map(coordinates);
    let transcript = sm3.of(&[x, &za, &zb, ephemerals.as_flattened()]);
    let confirmation = |side| sm3.of(&[&[side], y, &transcript]);
    if let Some(given) = parameters.find(ATTR_SM2_KEP_CONFIRMATION_IN) {
        let given = given.get(..sm3.size()).ok_or(Error::BAD_PARAMETERS)?;
        if confirmation(expected).ct_ne(given).into() {
            return Err(Error::BAD_STATE);
        }
    }
    Ok(Agreement {
        secret: kdf::x963(&sm3, &[&shared[..], &za, &zb].concat(), length)?,
        confirmation: confirmation(sent),
    })
}
