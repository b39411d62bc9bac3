//! Episodes on ECDAA and on two-phase key exchange. They check each answer's arithmetic.

use p256::elliptic_curve::point::AffineCoordinates;
use p256::{AffinePoint, ProjectivePoint, Scalar};
use ravelin_tpm::Curve;

use super::*;
use crate::keys::attribute::{DECRYPT, NO_DA, RESTRICTED, SIGN, USER_WITH_AUTH};
use crate::keys::{known_scalar, public_point};

/// The SHA-256 digest of this is the x coordinate of a point on P-256, and this is its y.
const BASENAME: (&[u8], [u8; 32]) = (
    b"basename",
    hex_literal::hex!("ca7c0c9fd3e45158ad340df3b5004a381a1f31ff1d34bc4155064871f7774335"),
);

fn scalar(bytes: &[u8]) -> Scalar {
    let shift_in = |sum, &byte| sum * Scalar::from(256u64) + Scalar::from(u64::from(byte));
    bytes.iter().fold(Scalar::ZERO, shift_in)
}

/// A `TPMS_ECC_POINT`, if it is on P-256.
fn point(bytes: &[u8]) -> Option<ProjectivePoint> {
    let mut fields = Fields(bytes);
    let (x, y) = (
        fields.sized().try_into().ok()?,
        fields.sized().try_into().ok()?,
    );
    Some(AffinePoint::from_coordinates(x, y).into_option()?.into())
}

impl Script<'_> {
    /// A key whose secret is known, and usually has these attributes and this scheme.
    fn ecc_key(&mut self, purpose: u32, scheme: Vec<u16>) -> Option<(u32, Curve)> {
        let others = [
            (SIGN | DECRYPT, vec![alg::NULL]),
            (SIGN, vec![alg::ECDSA, alg::SHA256]),
            (DECRYPT | RESTRICTED, vec![alg::NULL]),
        ];
        let (purpose, scheme) = self.mostly((purpose, scheme), &others);
        let template = Template {
            scheme,
            curve: self.mostly(Curve::P256, &[Curve::P384]),
            ..Template::new(alg::ECC, purpose | USER_WITH_AUTH | NO_DA)
        };
        Some((self.load_known(&template, Same::Code)?, template.curve))
    }

    /// The generator times 0x0303..., or now and then a point that is not on the curve.
    fn peer(&mut self, curve: Curve) -> Bytes {
        let mut point = public_point(curve, &vec![3; curve.size()]);
        point.0[9] ^= u8::from(self.one_in(16));
        point
    }
}

pub fn signatures(script: &mut Script) -> Option<()> {
    let hash = script.hash();
    let (key, curve) = script.ecc_key(SIGN, vec![alg::ECDAA, hash as u16, 7])?;
    let (has_p1, has_p2) = (script.one_in(2), script.one_in(2));
    let p1 = if has_p1 {
        script.peer(curve)
    } else {
        Bytes::new().u32(0)
    };
    let (s2, y2) = if has_p2 {
        (BASENAME.0, &BASENAME.1[..])
    } else {
        Default::default()
    };
    let s2 = script.mostly(s2, &[b"", b"another"]);
    let parameters = Bytes::new().sized(&p1).sized(s2).sized(y2);
    let answer = script.call(cc::COMMIT, &[key], parameters, Same::Command)?;
    let mut fields = Fields(&answer);
    let [k, l, e] = [(); 3].map(|()| fields.sized());
    script.agree(&[k, &[l.len() as u8, e.len() as u8], fields.0].concat());

    let counter = Bytes::new().u16(hash as u16).raw(fields.0);
    let scheme = Bytes::new().u16(alg::ECDAA).raw(&counter);
    let others = [
        vec![alg::NULL],
        vec![alg::ECDAA, hash as u16, 0xfefe],
        vec![alg::ECDAA, 4, 0],
    ];
    let asked = script.mostly(
        scheme.clone(),
        &others.map(|words| Bytes::new().words(&words)),
    );
    let (data, is_fresh) = (script.data(&[8, 0]), *asked == *scheme);
    let mut digest = hash.digest(&[&data]);
    let signing = Bytes::new()
        .sized(&digest)
        .raw(&asked)
        .raw(keys::NULL_TICKET);
    let signature = if script.one_in(2) {
        script.call(cc::SIGN, &[key], signing.clone(), Same::Code)?
    } else {
        let parameters = Bytes::new().sized(&data).raw(&asked);
        let answer = script.plainly(cc::CERTIFY, (&[key, key], 2), parameters, Same::Code)?;
        script.agree_on_statement(&answer, true);
        let mut fields = Fields(&answer);
        let statement = fields.sized();
        // The size of the signer's name.
        script.agree(&statement[6..8]);
        digest = hash.digest(&[statement]);
        if !data.is_empty() {
            digest = hash.digest(&[&data, &digest]);
        }
        fields.0.to_vec()
    };
    script.agree(&signature[..4]);
    let again = script.plainly(cc::SIGN, (&[key], 1), signing, Same::Code);
    assert!(again.is_none(), "a nonce was used twice");
    let parameters = Bytes::new().sized(&digest).raw(&signature);
    script.ask(cc::VERIFY_SIGNATURE, &[key], parameters, Same::Code);

    let mut fields = Fields(&signature[4..]);
    let challenge = scalar(&hash.digest(&[fields.sized(), &digest]));
    let nonce = scalar(fields.sized()) - challenge * scalar(&known_scalar(curve));
    let base = point(&p1).unwrap_or(ProjectivePoint::GENERATOR);
    let p2 = Bytes::new().sized(&Hash::Sha256.digest(&[s2])).sized(y2);
    // Damage may have given `Commit` other points, but not ones that are on the curve.
    for (base, product) in [(Some(base), e), (point(&p2), l)] {
        if let Some((base, product)) = base.zip(point(product)).filter(|_| is_fresh) {
            assert!(base * nonce == product, "an ECDAA signature is wrong");
        }
    }
    Some(())
}

pub fn exchange(script: &mut Script) -> Option<()> {
    let (key, curve) = script.ecc_key(DECRYPT, vec![alg::ECDH, alg::SHA256])?;
    let parameters = Bytes::new().u16(curve as u16);
    let answer = script.ask(cc::EC_EPHEMERAL, &[], parameters, Same::Command)?;
    let mut fields = Fields(&answer);
    let (own, counter) = (fields.sized(), fields.0);
    script.agree(counter);
    let (lasting, ephemeral) = (script.peer(curve), script.peer(curve));
    let scheme = script.mostly(alg::ECDH, &[alg::NULL, alg::ECDSA]);
    let parameters = Bytes::new().sized(&lasting).sized(&ephemeral).u16(scheme);
    let parameters = parameters.raw(script.mostly(counter, &[&[0xfe, 0xfe]]));
    let answer = script.call(cc::ZGEN_2_PHASE, &[key], parameters.clone(), Same::Code)?;
    let mut fields = Fields(&answer);
    script.agree(fields.sized());
    let expected = point(own).map(|own| own * scalar(&[3; 32]));
    assert!(
        point(fields.sized()) == expected,
        "the ephemeral secret is wrong"
    );
    let again = script.plainly(cc::ZGEN_2_PHASE, (&[key], 1), parameters, Same::Command);
    assert!(again.is_none(), "a nonce was used twice");
    Some(())
}
