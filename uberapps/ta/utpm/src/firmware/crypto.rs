//! The TPM 2.0's random numbers, RSA and ECDSA, from the TEE. GlobalPlatform's API lacks the rest,
//! such as CFB and the product of a point, so `ravelin-tpm` provides that.

use alloc::vec;
use alloc::vec::Vec;

use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_ta::asymmetric::Attribute::{self, Bytes, Value};
use ravelin_ta::asymmetric::Operation;
use ravelin_ta::{Error, system};
use ravelin_tpm::{Crypto, CryptoError, Curve, Hash, Padding, Point, RsaKey, RsaScheme, Secret};

use crate::tpm2::Tee;

type Result<T> = core::result::Result<T, CryptoError>;

fn blame(error: Error) -> CryptoError {
    match error {
        Error::BAD_PARAMETERS | Error::SIGNATURE_INVALID => CryptoError::Rejected,
        _ => CryptoError::Failed,
    }
}

/// `algorithm`, which uses SHA-256, with another hash in each of the digits that `fields` marks.
fn with_hash(algorithm: u32, fields: u32, hash: Hash) -> u32 {
    let hash = match hash {
        Hash::Sha1 => SHA1,
        Hash::Sha256 => SHA256,
        Hash::Sha384 => SHA384,
        Hash::Sha512 => SHA512,
    };
    algorithm & !(0xf * fields) | ((hash & 0xf) * fields)
}

const MESSAGE_HASH: u32 = 1 << 12;
const MASK_HASH: u32 = 1 << 20;

fn rsa(algorithm: u32, mode: u32, key: RsaKey) -> Result<Operation> {
    let (exponent, bits) = (key.exponent.to_be_bytes(), 8 * key.modulus.len() as u32);
    let public = [
        Bytes(ATTR_RSA_MODULUS, key.modulus),
        Bytes(ATTR_RSA_PUBLIC_EXPONENT, &exponent),
    ];
    if matches!(mode, MODE_ENCRYPT | MODE_VERIFY) {
        return Operation::new(algorithm, mode, TYPE_RSA_PUBLIC_KEY, bits, &public).map_err(blame);
    }
    let private = key.private()?;
    let private = [
        Bytes(ATTR_RSA_PRIVATE_EXPONENT, &private.d),
        Bytes(ATTR_RSA_PRIME1, &private.p),
        Bytes(ATTR_RSA_PRIME2, &private.q),
        Bytes(ATTR_RSA_EXPONENT1, &private.dp),
        Bytes(ATTR_RSA_EXPONENT2, &private.dq),
        Bytes(ATTR_RSA_COEFFICIENT, &private.q_inverse),
    ];
    let pair = [&public[..], &private].concat();
    Operation::new(algorithm, mode, TYPE_RSA_KEYPAIR, bits, &pair).map_err(blame)
}

fn run(operation: &Operation, with: &[Attribute], input: &[u8], room: usize) -> Result<Secret> {
    let mut output = Secret::new(vec![0; room]);
    let length = operation.run(with, input, &mut output).map_err(blame)?;
    output.truncate(length);
    Ok(output)
}

fn rsa_cipher(mode: u32, key: RsaKey, padding: Padding, input: &[u8]) -> Result<Secret> {
    let (algorithm, label) = match padding {
        Padding::None => (RSA_NOPAD, None),
        Padding::Pkcs1 => (RSAES_PKCS1_V1_5, None),
        Padding::Oaep(hash, label) => (
            with_hash(RSAES_PKCS1_OAEP_MGF1_SHA256, MASK_HASH, hash),
            Some(Bytes(ATTR_RSA_OAEP_LABEL, label)),
        ),
    };
    let size = key.modulus.len();
    let mut output = run(&rsa(algorithm, mode, key)?, label.as_slice(), input, size)?;
    if algorithm == RSA_NOPAD {
        // The TEE drops a raw result's leading zeros, as OP-TEE does.
        let lacking = size - output.len();
        output.resize(size, 0);
        output.rotate_right(lacking);
    }
    Ok(output)
}

fn rsa_signature(scheme: RsaScheme, hash: Hash) -> u32 {
    match scheme {
        RsaScheme::Pkcs1 => with_hash(RSASSA_PKCS1_V1_5_SHA256, MESSAGE_HASH, hash),
        RsaScheme::Pss => with_hash(RSASSA_PKCS1_PSS_MGF1_SHA256, MESSAGE_HASH | MASK_HASH, hash),
    }
}

/// The parameters for PSS's usual salt, and for its longest. PKCS #1 v1.5 has none.
fn salts(key: RsaKey, scheme: RsaScheme, hash: Hash) -> [Option<Attribute<'static>>; 2] {
    let longest = key.modulus.len() - hash.size() - 2;
    let salt = |length| Value(ATTR_RSA_PSS_SALT_LENGTH, length as u32);
    [hash.size().min(longest), longest].map(|it| (scheme == RsaScheme::Pss).then(|| salt(it)))
}

/// An operation with a key on this curve, and `digest` at no less than the curve's size, which the
/// TEE wants.
fn ecdsa(
    mode: u32,
    curve: Curve,
    key: &[Attribute],
    digest: &[u8],
) -> Result<(Operation, Vec<u8>)> {
    let (number, bits) = match curve {
        Curve::P256 => (ECC_CURVE_NIST_P256, 256),
        Curve::P384 => (ECC_CURVE_NIST_P384, 384),
    };
    let kind = match mode {
        MODE_SIGN => TYPE_ECDSA_KEYPAIR,
        _ => TYPE_ECDSA_PUBLIC_KEY,
    };
    let key = [&[Value(ATTR_ECC_CURVE, number)], key].concat();
    let operation = Operation::new(ECDSA_SHA256, mode, kind, bits, &key).map_err(blame)?;
    let zeros = vec![0; (bits as usize / 8).saturating_sub(digest.len())];
    Ok((operation, [&zeros, digest].concat()))
}

impl Crypto for Tee {
    fn random(&mut self, bytes: &mut [u8]) -> Result<()> {
        system::random(bytes).or(Err(CryptoError::Failed))
    }

    fn rsa_encrypt(&mut self, key: RsaKey, padding: Padding, message: &[u8]) -> Result<Vec<u8>> {
        rsa_cipher(MODE_ENCRYPT, key, padding, message).map(|block| block.to_vec())
    }

    fn rsa_decrypt(&mut self, key: RsaKey, padding: Padding, block: &[u8]) -> Result<Secret> {
        rsa_cipher(MODE_DECRYPT, key, padding, block)
    }

    fn rsa_sign(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
    ) -> Result<Vec<u8>> {
        let operation = rsa(rsa_signature(scheme, hash), MODE_SIGN, key)?;
        let [salt, _] = salts(key, scheme, hash);
        Ok(run(&operation, salt.as_slice(), digest, key.modulus.len())?.to_vec())
    }

    fn rsa_verify(
        &mut self,
        key: RsaKey,
        scheme: RsaScheme,
        hash: Hash,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let operation = rsa(rsa_signature(scheme, hash), MODE_VERIFY, key)?;
        let verify = |salt: Option<_>| operation.verify(salt.as_slice(), digest, signature);
        let [usual, longest] = salts(key, scheme, hash);
        verify(usual).or_else(|_| verify(longest)).map_err(blame)
    }

    fn ecdsa_sign(&mut self, curve: Curve, scalar: &[u8], digest: &[u8]) -> Result<Vec<u8>> {
        // Signing does not use the public point, and the TEE does not check a pair's.
        let key = [
            Bytes(ATTR_ECC_PRIVATE_VALUE, scalar),
            Bytes(ATTR_ECC_PUBLIC_VALUE_X, &[0]),
            Bytes(ATTR_ECC_PUBLIC_VALUE_Y, &[0]),
        ];
        let (operation, digest) = ecdsa(MODE_SIGN, curve, &key, digest)?;
        Ok(run(&operation, &[], &digest, 2 * scalar.len())?.to_vec())
    }

    fn ecdsa_verify(
        &mut self,
        curve: Curve,
        key: &Point,
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let key = [
            Bytes(ATTR_ECC_PUBLIC_VALUE_X, &key.x),
            Bytes(ATTR_ECC_PUBLIC_VALUE_Y, &key.y),
        ];
        let (operation, digest) = ecdsa(MODE_VERIFY, curve, &key, digest)?;
        operation.verify(&[], &digest, signature).map_err(blame)
    }
}
