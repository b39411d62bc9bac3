//! Primes, and the parts of an RSA key. `crypto-bigint` takes a time that depends only on lengths.

use alloc::vec::Vec;

use crypto_bigint::{BoxedUint, ConcatenatingMul, Limb, NonZero, Odd, Resize, U64};
use crypto_primes::hazmat::MillerRabin;
use zeroize::Zeroizing;

use super::Result;
use crate::Secret;
use crate::platform::CryptoError::Rejected;
use crate::platform::{RsaKey, RsaPrivate};

type Number = Zeroizing<BoxedUint>;

/// Dividing by all of these takes a twentieth of the time of a round of Miller-Rabin, and finds a
/// factor of six odd numbers in seven.
static SMALL_PRIMES: [u16; 512] = {
    let (mut primes, mut found, mut next) = ([2; 512], 1, 3);
    while found < primes.len() {
        let mut index = 0;
        while next % primes[index] != 0 && primes[index] * primes[index] < next {
            index += 1;
        }
        if next % primes[index] != 0 {
            primes[found] = next;
            found += 1;
        }
        next += 2;
    }
    primes
};

/// With the first five primes as bases, Miller-Rabin is exact up to 40 bits. FIPS 186-5 asks for
/// as many rounds for a random prime of 1024 bits.
const ROUNDS: usize = 5;

/// Not Baillie-PSW, because `crypto-primes`' Lucas test branches on each bit of the number.
pub(crate) fn is_prime(bytes: &[u8]) -> Result<bool> {
    let candidate = number(bytes)?;
    for &prime in &SMALL_PRIMES {
        if candidate.rem_limb(limb(prime.into())?) == Limb::ZERO {
            return Ok(*candidate == BoxedUint::from(prime));
        }
    }
    if candidate.is_one().to_bool() {
        return Ok(false);
    }
    let test = MillerRabin::new(odd(&candidate)?);
    let base = |&base| BoxedUint::from(base).resize_unchecked(candidate.bits_precision());
    let mut bases = SMALL_PRIMES[..ROUNDS].iter().map(base);
    Ok(bases.all(|base| test.test(&base).is_probably_prime()))
}

pub(crate) fn modulus(p: &[u8], q: &[u8]) -> Result<Vec<u8>> {
    let product = number(p)?.concatenating_mul(&*number(q)?);
    Ok(product.to_be_bytes_trimmed_vartime().into())
}

impl RsaKey<'_> {
    /// Works out the rest of a private key. Rejects a key whose prime is no proper factor of its
    /// modulus, or for which some part does not exist. It does not test that the factors are prime.
    pub fn private(&self) -> Result<RsaPrivate> {
        let (n, p) = (number(self.modulus)?, trimmed(number(self.prime)?));
        let (q, remainder) = n.div_rem(odd(&p)?.as_nz_ref());
        let q = trimmed(q.into());
        if !remainder.is_zero().to_bool() || self.exponent < 3 {
            return Err(Rejected);
        }
        let less_one = |number: &Number| Number::new(number.wrapping_sub(BoxedUint::one()));
        let (p_less_one, q_less_one) = (less_one(&p), less_one(&q));
        let totient = Number::new(p_less_one.concatenating_mul(&*q_less_one));
        let (odd_p, _) = (Zeroizing::new(odd(&p)?), odd(&n)?);
        let q_inverse = Number::new(q.rem(odd_p.as_nz_ref())).invert_odd_mod(&odd_p);
        let q_inverse = Number::new(q_inverse.into_option().ok_or(Rejected)?);
        Ok(RsaPrivate {
            d: bytes(&*inverse(self.exponent, &totient)?, &n),
            dp: bytes(&*inverse(self.exponent, &p_less_one)?, &p),
            dq: bytes(&*inverse(self.exponent, &q_less_one)?, &q),
            q_inverse: bytes(&q_inverse, &p),
            p: bytes(&p, &p),
            q: bytes(&q, &q),
        })
    }
}

/// The inverse of a small number, which is `(k * modulus + 1) / small` for the `k` that makes that
/// whole. This is far quicker than Euclid's algorithm at the modulus's size.
fn inverse(small: u32, modulus: &BoxedUint) -> Result<Number> {
    let odd_small = Odd::new(U64::from(small)).into_option().ok_or(Rejected)?;
    let remainder = U64::from(modulus.rem_limb(limb(small)?));
    let minus_k = remainder.invert_odd_mod(&odd_small).into_option();
    let k = odd_small.wrapping_sub(&minus_k.ok_or(Rejected)?);
    let product = Number::new(modulus.concatenating_mul(&BoxedUint::from(k)));
    let multiple = Number::new(product.wrapping_add(BoxedUint::one()));
    Ok(multiple.div_rem_limb(limb(small)?).0.into())
}

/// With a precision that follows from its length alone.
fn number(bytes: &[u8]) -> Result<Number> {
    let bits = u16::try_from(8 * bytes.len().max(1)).or(Err(Rejected))?;
    let number = BoxedUint::from_be_slice(bytes, bits.into());
    number.map(Number::new).or(Err(Rejected))
}

/// A factor's length is no secret.
fn trimmed(number: Number) -> Number {
    (&*number)
        .resize_unchecked(number.bit_width().max(1))
        .into()
}

fn limb(number: u32) -> Result<NonZero<Limb>> {
    NonZero::new(number.into()).into_option().ok_or(Rejected)
}

fn odd(number: &BoxedUint) -> Result<Odd<BoxedUint>> {
    Odd::new(number.clone()).into_option().ok_or(Rejected)
}

/// A number below `limit`, in as many bytes as that needs.
fn bytes(number: &BoxedUint, limit: &BoxedUint) -> Secret {
    let all = Zeroizing::new(number.to_be_bytes());
    let length = limit.bit_width().div_ceil(8) as usize;
    all[all.len().saturating_sub(length)..].to_vec().into()
}
