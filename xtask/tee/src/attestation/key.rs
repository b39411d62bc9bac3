//! The key that a quote must vouch for.

use std::path::Path;

use anyhow::{Context, Result, bail};
use der::asn1::AnyRef;
use der::{Decode, Encode};
use ravelin_tool_host::files;
use ravelin_utpm::pkcs11::Point;

use crate::pem::first_pem;

/// How the DER of every P-256 public key starts.
const P256_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
    \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// The DER of a key's SubjectPublicKeyInfo.
pub fn public_key_der(key: &Point) -> Vec<u8> {
    [P256_PREFIX, key].concat()
}

/// Reads a public key, or that of a certificate request or of a chain's first certificate.
pub fn read_key(path: &Path) -> Result<Point> {
    parse(&files::read_at_most(path, 1 << 20)?)
        .with_context(|| format!("cannot use {} as --key", path.display()))
}

fn parse(file: &[u8]) -> Result<Point> {
    let der = first_pem(file).unwrap_or_else(|| file.into());
    let Some(key) = subject_key(&der) else {
        bail!("it is not a public key, a certificate request or a certificate: give NAME.pub");
    };
    let point = key
        .strip_prefix(P256_PREFIX)
        .and_then(|it| it.try_into().ok());
    point.context("its key is not a P-256 key, so `ravelin key` did not make it")
}

/// The three are told apart by their numbers of fields.
fn subject_key(der: &[u8]) -> Option<Vec<u8>> {
    let signed = match Vec::<AnyRef>::from_der(der).ok()?[..] {
        [_algorithm, _key] => return Some(der.into()),
        [signed, _algorithm, _signature] => signed.decode_as::<Vec<AnyRef>>().ok()?,
        _ => return None,
    };
    let key = match signed[..] {
        // A request, a certificate of version 1, and one that starts with its version.
        [_, _, key, _] | [_, _, _, _, _, key] | [_, _, _, _, _, _, key, ..] => key,
        _ => return None,
    };
    key.to_der().ok()
}
