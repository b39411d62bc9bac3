//! A key's public area, for programs outside the TPM.

use crate::algorithm::Curve;
use crate::object::rsa_key;
use crate::platform::{Point, RsaKey};
use crate::public::{Attributes, Kind, Public};
use crate::software::ecc;
use crate::wire::Reader;

/// An object's `TPM2B_PUBLIC`. Nothing in one shows that a TPM made it.
pub struct PublicArea(Public);

/// The public half of an asymmetric key, as its area gives it.
pub enum PublicKey<'a> {
    /// With no prime.
    Rsa(RsaKey<'a>),
    /// Its point may be off the curve, or of another size.
    Ecc(Curve, &'a Point),
}

impl PublicArea {
    /// Gives `None` unless `bytes` are exactly one area, with algorithms that this TPM has.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let public = Public::read(&mut reader).ok()?;
        reader.0.is_empty().then_some(Self(public))
    }

    /// Whether it has what all the TCG's templates for an endorsement key do. A storage key lacks
    /// their policy.
    pub fn is_endorsement_key(&self) -> bool {
        use Attributes as A;
        let needed =
            A::FIXED_TPM | A::FIXED_PARENT | A::SENSITIVE_DATA_ORIGIN | A::ADMIN_WITH_POLICY;
        self.0.is_asymmetric_storage() && self.0.is(needed) && !self.0.policy.is_empty()
    }

    /// Its key, unless it is symmetric.
    pub fn key(&self) -> Option<PublicKey<'_>> {
        match self.0.kind {
            Kind::Ecc { curve, .. } => Some(PublicKey::Ecc(curve, &self.0.point)),
            _ => rsa_key(&self.0, &[]).map(PublicKey::Rsa),
        }
    }
}

impl Curve {
    /// Whether `bytes` are a point on the curve, in SEC 1's uncompressed form.
    pub fn has_point(self, bytes: &[u8]) -> bool {
        let both = bytes.strip_prefix(&[4]);
        let Some((x, y)) = both.and_then(|both| both.split_at_checked(self.size())) else {
            return false;
        };
        let (x, y) = (x.to_vec().into(), y.to_vec().into());
        ecc::check(self, &Point { x, y }).is_ok()
    }
}
