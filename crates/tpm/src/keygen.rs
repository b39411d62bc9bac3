//! Makes an object from a 32-byte secret: a random one, or for a primary object a derived one.
//!
//! Primary keys are never stored, so **nothing here may change what a secret gives**. The README
//! states the derivation, and `tests/fixtures/primaries-1.bin` holds its results.

use crate::Secret;
use crate::code::{Code, Result};
use crate::hash::Hash;
use crate::object::{DEFAULT_EXPONENT, Sensitive, is_symmetric_key};
use crate::platform::Crypto;
use crate::public::{Attributes, Kind, Public};

/// Far more candidates than any key needs, so that a broken back end cannot hang the TPM.
const MOST_DRAWS: u32 = 100_000;

/// The secret of the primary object that `template` and `data` describe.
pub(crate) fn primary_secret(seed: &[u8], template: &Public, data: &[u8]) -> Secret {
    let template = Hash::Sha256.digest(&[&template.to_bytes()]);
    Hash::Sha256.kdfa(seed, b"PRIMARY\0", [&template, data], 32)
}

/// Fills in the template's `unique`. `salt` changes the object's seed, but not its key.
pub(crate) fn generate(
    crypto: &mut dyn Crypto,
    public: &mut Public,
    secret: &[u8],
    salt: &[u8],
    (auth, data): (&[u8], &[u8]),
) -> Result<Sensitive> {
    let hash = public.hash.ok_or(Code::HASH)?;
    let draw =
        |number: u32, size| Hash::Sha256.kdfa(secret, b"KEY\0", [&number.to_be_bytes(), &[]], size);
    let draws = |size| (0..MOST_DRAWS).map(move |number| draw(number, size));
    let value = match public.kind {
        Kind::Rsa { size, exponent } => {
            let exponent = match exponent {
                0 => DEFAULT_EXPONENT,
                DEFAULT_EXPONENT.. if crypto.is_prime(&exponent.to_be_bytes())? => exponent,
                _ => return Err(Code::RANGE),
            };
            let mut candidates = draws(size / 2);
            let p = next_prime(crypto, &mut candidates, exponent)?;
            let q = next_prime(crypto, &mut candidates, exponent)?;
            public.unique = crypto.rsa_modulus(&p, &q)?;
            p
        }
        Kind::Ecc { curve, .. } => {
            let scalar = draws(curve.size()).find_map(|candidate| curve.scalar(&candidate));
            let scalar = scalar.ok_or(Code::FAILURE)?;
            public.point = crypto.ecc_multiply(curve, &scalar, None)?;
            scalar
        }
        _ if public.is(Attributes::SENSITIVE_DATA_ORIGIN) => match public.cipher {
            Some(cipher) => draw(0, cipher.key_size),
            None => draw(0, public.scheme.hash().unwrap_or(hash).size()),
        },
        _ if is_symmetric_key(public, data) => data.to_vec().into(),
        Kind::Cipher => return Err(Code::KEY_SIZE),
        Kind::KeyedHash => return Err(Code::SIZE),
    };
    let needs_seed = public.is_storage() || !public.kind.is_asymmetric();
    let seed_size = if needs_seed { hash.size() } else { 0 };
    let sensitive = Sensitive {
        kind: public.kind.id(),
        auth: auth.to_vec().into(),
        seed: Hash::Sha256.kdfa(secret, b"SEED\0", [salt, &[]], seed_size),
        value,
    };
    if !public.kind.is_asymmetric() {
        public.unique = sensitive.unique(public, hash);
    }
    Ok(sensitive)
}

/// With the top two bits set in each of two primes, their product has all of its bits.
fn next_prime(
    crypto: &mut dyn Crypto,
    candidates: &mut impl Iterator<Item = Secret>,
    exponent: u32,
) -> Result<Secret> {
    for mut candidate in candidates {
        let last = candidate.len() - 1;
        candidate[0] |= 0xc0;
        candidate[last] |= 1;
        let remainder = |rest: u64, &byte| (rest << 8 | u64::from(byte)) % u64::from(exponent);
        // The exponent is prime, so it has an inverse unless it divides the candidate less one.
        if crypto.is_prime(&candidate)? && candidate.iter().fold(0, remainder) != 1 {
            return Ok(candidate);
        }
    }
    Err(Code::FAILURE)
}
