//! The fleet's certificates: its own, and one for each TPM's endorsement key.
//!
//! They follow the TCG's EK Credential Profile. Nothing in them depends on the time or on chance,
//! so the same keys always give the same bytes.

mod key;

use std::time::Duration;

use anyhow::{Context, Result};
use der::asn1::{Any, BitString, ObjectIdentifier, OctetString, UtcTime, Utf8StringRef};
use der::oid::AssociatedOid;
use der::oid::db::rfc8410::ID_ED_25519;
use der::pem::LineEnding;
use der::{Decode, DecodePem, Encode, EncodePem, Sequence};
use ed25519_dalek::{Signer, SigningKey};
use ravelin_tool_signing::{Key, fingerprint};
use sha2::{Digest, Sha256};
use x509_cert::attr::Attribute;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    SubjectAltName, SubjectDirectoryAttributes, SubjectKeyIdentifier,
};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned as KeyInfo};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

pub use self::key::EndorsementKey;

const EK_CERTIFICATE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.23.133.8.1");
const TPM_SPECIFICATION: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.23.133.2.16");
/// The TPM's version, model and manufacturer (`RVLN`): text gives a name's parts in reverse. The
/// key outlives updates, so the version is zero.
const TPM: &str = "2.23.133.2.3=id:00000000,2.23.133.2.2=Ravelin,2.23.133.2.1=id:52564C4E";

const ED25519: AlgorithmIdentifierOwned = AlgorithmIdentifierOwned {
    oid: ID_ED_25519,
    parameters: None,
};

#[derive(Sequence)]
struct Specification<'a> {
    family: Utf8StringRef<'a>,
    level: u32,
    revision: u32,
}

/// The owner's key, as an issuer of certificates.
pub struct Authority {
    key: SigningKey,
    name: Name,
    public: KeyInfo,
}

impl Authority {
    /// Fails if `key` has no private half.
    pub fn new(key: &Key) -> Result<Self> {
        let seed = key.seed();
        let seed = seed.context("--key is a public key, and this takes the private one")?;
        Ok(Self {
            key: SigningKey::from_bytes(seed),
            name: format!("CN=Ravelin fleet {}", fingerprint(&key.public())).parse()?,
            public: KeyInfo {
                algorithm: ED25519,
                subject_public_key: BitString::from_bytes(&key.public())?,
            },
        })
    }

    /// Its self-signed certificate, in PEM.
    pub fn certificate(&self) -> Result<String> {
        let constraints = BasicConstraints {
            ca: true,
            path_len_constraint: Some(0),
        };
        let id = OctetString::new(identifier(&self.public))?;
        let extensions = vec![
            critical(&constraints)?,
            critical(&KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign))?,
            extension(&SubjectKeyIdentifier(id))?,
        ];
        let certificate = self.issue(self.name.clone(), &self.public, extensions)?;
        Ok(certificate.to_pem(LineEnding::LF)?)
    }

    /// An endorsement certificate, in DER.
    pub fn certify(&self, key: &EndorsementKey) -> Result<Vec<u8>> {
        let constraints = BasicConstraints {
            ca: false,
            path_len_constraint: None,
        };
        let specification = Any::encode_from(&Specification {
            family: Utf8StringRef::new("2.0")?,
            level: 0,
            revision: 159,
        })?;
        let specification = Attribute {
            oid: TPM_SPECIFICATION,
            values: [specification].try_into()?,
        };
        let extensions = vec![
            critical(&constraints)?,
            critical(&KeyUsage(key.usage().into()))?,
            // It stands in for the subject, which is empty.
            critical(&SubjectAltName(vec![GeneralName::DirectoryName(
                TPM.parse()?,
            )]))?,
            extension(&ExtendedKeyUsage(vec![EK_CERTIFICATE]))?,
            // `x509-cert`'s own type for this has a value where RFC 5280 has a set.
            Extension {
                extn_id: SubjectDirectoryAttributes::OID,
                critical: false,
                extn_value: OctetString::new(vec![specification].to_der()?)?,
            },
            extension(&AuthorityKeyIdentifier {
                key_identifier: Some(OctetString::new(identifier(&self.public))?),
                ..Default::default()
            })?,
        ];
        Ok(self
            .issue(Name::default(), &key.info, extensions)?
            .to_der()?)
    }

    fn issue(
        &self,
        subject: Name,
        key: &KeyInfo,
        extensions: Vec<Extension>,
    ) -> Result<Certificate> {
        let signed = TbsCertificate {
            version: Version::V3,
            serial_number: SerialNumber::new(&identifier(key)[..16])?,
            signature: ED25519,
            issuer: self.name.clone(),
            // A verifier with no clock starts in 1970.
            validity: Validity {
                not_before: UtcTime::from_unix_duration(Duration::ZERO)?.into(),
                not_after: Time::INFINITY,
            },
            subject,
            subject_public_key_info: key.clone(),
            issuer_unique_id: None,
            subject_unique_id: None,
            extensions: Some(extensions),
        };
        Ok(Certificate {
            signature: BitString::from_bytes(&self.key.sign(&signed.to_der()?).to_bytes())?,
            signature_algorithm: ED25519,
            tbs_certificate: signed,
        })
    }
}

/// Whether a file holds one certificate and nothing else.
pub fn is_certificate(file: &[u8]) -> bool {
    Certificate::from_der(file).is_ok() || Certificate::from_pem(file).is_ok()
}

/// RFC 7093's first method.
fn identifier(key: &KeyInfo) -> Vec<u8> {
    Sha256::digest(key.subject_public_key.raw_bytes())[..20].into()
}

fn extension<T: AssociatedOid + Encode>(value: &T) -> Result<Extension> {
    Ok(Extension {
        extn_id: T::OID,
        critical: false,
        extn_value: OctetString::new(value.to_der()?)?,
    })
}

fn critical<T: AssociatedOid + Encode>(value: &T) -> Result<Extension> {
    Ok(Extension {
        critical: true,
        ..extension(value)?
    })
}
