//! The files of a key: its public half, a certificate request, and what OpenSSL takes as the key.

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, UintRef};
use der::pem::LineEnding;
use der::{Decode, Encode, Tag, TagNumber};
use ravelin_utpm::keys::token_label;
use ravelin_utpm::pkcs11::Point;
use ravelin_utpm::pkcs11::attribute::P256;
use ravelin_utpm::{Digest, sha256};

use super::keyring::{Key, Signature};
use super::{Subject, User};

const EC_PUBLIC_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.2.1");
const ECDSA_WITH_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
/// These two are `pkcs11-provider`'s.
const URI_LABEL: &str = "PKCS#11 PROVIDER URI";
const URI_DESCRIPTION: &str = "PKCS#11 Provider URI v1.0";
const URI_START: &str = "pkcs11:token=";

pub fn encode(value: der::Result<impl Encode>) -> Vec<u8> {
    (value.and_then(|value| value.to_der())).expect("DER takes values of up to 256 MiB")
}

pub fn tagged(tag: Tag, contents: &[&[u8]]) -> Vec<u8> {
    encode(AnyRef::new(tag, &contents.concat()))
}

pub fn sequence(elements: &[&[u8]]) -> Vec<u8> {
    tagged(Tag::Sequence, elements)
}

pub fn pem(label: &str, der: &[u8]) -> String {
    der::pem::encode_string(label, LineEnding::LF, der).expect("each label here is a valid one")
}

/// RFC 5480's SubjectPublicKeyInfo.
pub fn public_key(point: &Point) -> Vec<u8> {
    let algorithm = sequence(&[&encode(Ok(EC_PUBLIC_KEY)), P256]);
    sequence(&[&algorithm, &encode(BitStringRef::from_bytes(point))])
}

/// RFC 2986's CertificationRequest, as PEM.
pub fn certificate_request<E>(
    subject: &Subject,
    point: &Point,
    sign: impl FnOnce(&Digest) -> Result<Signature, E>,
) -> Result<String, E> {
    const ATTRIBUTES: Tag = Tag::ContextSpecific {
        constructed: true,
        number: TagNumber::N0,
    };
    let (version, attributes) = (encode(Ok(0_u8)), tagged(ATTRIBUTES, &[]));
    let info = sequence(&[&version, subject.der(), &public_key(point), &attributes]);
    let [r, s] = sign(&sha256(&[&info]))?.map(|number| encode(UintRef::new(&number)));
    let request = sequence(&[
        &info,
        &sequence(&[&encode(Ok(ECDSA_WITH_SHA256))]),
        &encode(BitStringRef::from_bytes(&sequence(&[&r, &s]))),
    ]);
    Ok(pem("CERTIFICATE REQUEST", &request))
}

/// The key's URI, as PEM. A token's serial number is its slot, which another token cannot imitate.
pub fn key_file(key: &Key) -> String {
    let (token, slot) = (token_label(key.user().0), key.token.slot.get());
    let id = String::from_iter(key.id.iter().map(|byte| format!("%{byte:02X}")));
    let name = &key.name;
    let uri = format!("{URI_START}{token};serial={slot:016};object={name};id={id};type=private");
    let description = tagged(Tag::VisibleString, &[URI_DESCRIPTION.as_bytes()]);
    let uri = tagged(Tag::Utf8String, &[uri.as_bytes()]);
    pem(URI_LABEL, &sequence(&[&description, &uri]))
}

/// Whose key it names, if it is from [`key_file`].
pub fn user_of_key_file(file: &[u8]) -> Option<User> {
    let (label, der) = der::pem::decode_vec(file).ok()?;
    let [_, uri] = <[AnyRef; 2]>::from_der(&der).ok()?;
    let uri = str::from_utf8(uri.value()).ok()?;
    let (token, _) = uri.strip_prefix(URI_START)?.split_once(';')?;
    let user = token.rsplit('-').next()?.parse().ok()?;
    (label == URI_LABEL && token == token_label(user)).then_some(User(user))
}

#[cfg(test)]
mod tests {
    use ravelin_utpm::keys::Token;

    use super::*;

    #[test]
    fn key_file_of_format_1_is_written_and_read() {
        const FILE: &str = include_str!("../../tests/fixtures/uri-1.key");
        let token = Token {
            slot: 2.into(),
            user: 1000.into(),
        };
        let key = Key {
            name: "pump".into(),
            token,
            id: vec![0xab; 32],
            point: [4; 65],
        };
        assert_eq!(key_file(&key), FILE);
        assert_eq!(user_of_key_file(FILE.as_bytes()), Some(User(1000)));
        let other = FILE.replace(URI_LABEL, "PRIVATE KEY");
        assert_eq!(user_of_key_file(other.as_bytes()), None);
    }
}
