//! An endorsement key's public half, as `tpm2_createek -u` writes it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use der::Decode;
use der::asn1::{Any, BitString, ObjectIdentifier};
use der::oid::db::rfc5912::{ID_EC_PUBLIC_KEY, RSA_ENCRYPTION, SECP_256_R_1, SECP_384_R_1};
use der::referenced::OwnedToRef;
use ravelin_tool_host::files;
use ravelin_tpm::{Curve, PublicArea, PublicKey};
use rsa::pkcs8::EncodePublicKey;
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, RsaPublicKey};
use x509_cert::ext::pkix::KeyUsages;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned as KeyInfo};

use crate::pem::first_pem;

const MAKE_ONE: &str = "give the file that `tpm2_createek -c ek.ctx -u ek.pub` writes";
const CURVES: [(Curve, ObjectIdentifier); 2] =
    [(Curve::P256, SECP_256_R_1), (Curve::P384, SECP_384_R_1)];

/// A key that a TPM's endorsement hierarchy can have made.
pub struct EndorsementKey {
    pub(super) info: KeyInfo,
    /// Its algorithm and size.
    pub kind: &'static str,
    /// The NV index in which clients look for its certificate.
    pub index: u32,
}

impl EndorsementKey {
    /// Reads a `TPM2B_PUBLIC`, or a public key in PEM or DER.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_at_most(path, 64 << 10)?)
            .with_context(|| format!("cannot certify {}", path.display()))
    }

    fn parse(file: &[u8]) -> Result<Self> {
        let info = match PublicArea::parse(file) {
            Some(area) => {
                ensure!(
                    area.is_endorsement_key(),
                    "its attributes are not an endorsement key's: {MAKE_ONE}"
                );
                key_info(area.key().context(MAKE_ONE)?)?
            }
            None => KeyInfo::from_der(&first_pem(file).unwrap_or_else(|| file.into()))
                .ok()
                .with_context(|| format!("it is not a TPM's public key: {MAKE_ONE}"))?,
        };
        let (kind, index) = match info.algorithm.owned_to_ref().oids() {
            Ok((RSA_ENCRYPTION, _)) => {
                let key = RsaPublicKey::try_from(info.owned_to_ref());
                match key.ok().context("its RSA key is damaged")?.n().bits() {
                    2048 => ("RSA-2048", 0x01c0_0002),
                    3072 => ("RSA-3072", 0x01c0_001c),
                    bits => bail!("it has {bits} bits, and not 2048 or 3072: {MAKE_ONE}"),
                }
            }
            Ok((ID_EC_PUBLIC_KEY, Some(oid @ (SECP_256_R_1 | SECP_384_R_1)))) => {
                let curve = if oid == SECP_256_R_1 {
                    Curve::P256
                } else {
                    Curve::P384
                };
                ensure!(
                    curve.has_point(info.subject_public_key.raw_bytes()),
                    "its point is damaged, or is compressed: {MAKE_ONE}"
                );
                match curve {
                    Curve::P256 => ("P-256", 0x01c0_000a),
                    Curve::P384 => ("P-384", 0x01c0_0016),
                }
            }
            _ => bail!("it is not an RSA, P-256 or P-384 key: {MAKE_ONE}"),
        };
        Ok(Self { info, kind, index })
    }

    pub(super) fn usage(&self) -> KeyUsages {
        match self.info.algorithm.oid {
            RSA_ENCRYPTION => KeyUsages::KeyEncipherment,
            _ => KeyUsages::KeyAgreement,
        }
    }
}

fn key_info(key: PublicKey) -> Result<KeyInfo> {
    Ok(match key {
        PublicKey::Rsa(key) => {
            let modulus = BigUint::from_bytes_be(key.modulus);
            let key = RsaPublicKey::new(modulus, key.exponent.into());
            let key = key.ok().context("its RSA key is damaged")?;
            KeyInfo::from_der(key.to_public_key_der()?.as_bytes())?
        }
        PublicKey::Ecc(curve, point) => {
            let oid = CURVES.iter().find(|(each, _)| *each == curve);
            KeyInfo {
                algorithm: AlgorithmIdentifierOwned {
                    oid: ID_EC_PUBLIC_KEY,
                    parameters: oid.map(|(_, oid)| Any::from(oid)),
                },
                subject_public_key: BitString::new(0, [&[4], &point.x[..], &point.y].concat())?,
            }
        }
    })
}
