//! RSA without its padding.
//!
//! The `rsa` crate cannot hold every key that a TA may bring, such as one with a small exponent and
//! no factors, and fixes its digests at compile time. This needs only modular arithmetic.

use alloc::vec::Vec;
use core::num::NonZeroU32;

use crypto_bigint::modular::BoxedMontyForm;
use crypto_bigint::{BoxedUint, ConcatenatingMul, Integer, NonZero, Resize};
use crypto_primes::hazmat::SmallFactorsSieve;
use crypto_primes::{Flavor, is_prime};
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};

use super::bytes::{Bytes, Random, random_bytes, require};
use super::modular::{self, Modulus, number, trimmed};
use crate::attribute::{Attribute, Parts};

const DEFAULT_EXPONENT: &[u8] = &[1, 0, 1];
/// The bits in a new key's public exponent, from NIST SP 800-56B.
const EXPONENT_BITS: core::ops::RangeInclusive<u32> = 17..=256;

pub struct Rsa<'a> {
    modulus: Modulus,
    exponent: BoxedUint,
    key: Parts<'a>,
}

impl<'a> Rsa<'a> {
    pub fn new(key: Parts<'a>) -> Result<Self> {
        let modulus = Modulus::public(key.get(ATTR_RSA_MODULUS)?)?;
        let exponent = modulus.below(key.get(ATTR_RSA_PUBLIC_EXPONENT)?)?;
        require(exponent.is_odd().to_bool() && exponent.bit_width() > 1)?;
        Ok(Self {
            modulus,
            exponent,
            key,
        })
    }

    pub fn bits(&self) -> u32 {
        self.modulus.bits()
    }

    /// The bytes in a block.
    pub fn length(&self) -> usize {
        self.modulus.length()
    }

    fn raise(&self, base: &BoxedMontyForm) -> Result<BoxedMontyForm> {
        modular::public_power(base, &self.exponent)
    }

    pub fn public(&self, block: &[u8]) -> Result<Bytes> {
        Ok(self
            .modulus
            .bytes(&self.raise(&self.modulus.residue(block)?)?))
    }

    /// The private key only ever meets a random number, and a wrong result never leaves: from a
    /// fault or a mismatched key, it would give away a factor.
    pub fn private(&self, block: &[u8], random: Random) -> Result<Bytes> {
        let input = self.modulus.residue(block)?;
        let blind = self.modulus.random(random)?;
        let unblind = modular::inverse(&blind)?;
        let output = self.root(&(&input * self.raise(&blind)?))? * unblind;
        require(self.raise(&output)? == input)?;
        Ok(self.modulus.bytes(&output))
    }

    fn root(&self, input: &BoxedMontyForm) -> Result<BoxedMontyForm> {
        let part = |id| self.key.get(id);
        // Some TAs pass empty factors for a key that has none.
        if self
            .key
            .find(ATTR_RSA_PRIME1)
            .is_none_or(|prime| trimmed(prime).is_empty())
        {
            return modular::power(
                input,
                &self.modulus.below(part(ATTR_RSA_PRIVATE_EXPONENT)?)?,
            );
        }
        let input = input.retrieve();
        let half = |prime, exponent| -> Result<_> {
            let prime = Modulus::secret(part(prime)?)?;
            let root = modular::power(&prime.reduce(&input), &prime.below(part(exponent)?)?)?;
            Ok((prime, root))
        };
        let (p, mod_p) = half(ATTR_RSA_PRIME1, ATTR_RSA_EXPONENT1)?;
        let (q, mod_q) = half(ATTR_RSA_PRIME2, ATTR_RSA_EXPONENT2)?;
        // Garner's formula.
        let mod_q = mod_q.retrieve();
        let multiple = (mod_p - p.reduce(&mod_q)) * p.residue(part(ATTR_RSA_COEFFICIENT)?)?;
        let whole = |number| self.modulus.reduce(number);
        Ok(whole(&multiple.retrieve()) * whole(q.get()) + whole(&mod_q))
    }
}

/// The parts of a new key of `bits` bits, which is at least 256.
pub fn generate(bits: u32, parameters: Parts, random: Random) -> Result<Vec<Attribute>> {
    let parameters = parameters.allow(&[ATTR_RSA_PUBLIC_EXPONENT])?;
    let public = trimmed(
        parameters
            .find(ATTR_RSA_PUBLIC_EXPONENT)
            .unwrap_or(DEFAULT_EXPONENT),
    );
    let e = number(public)?;
    require(
        e.is_odd().to_bool() && EXPONENT_BITS.contains(&e.bit_width()) && e.bit_width() < bits,
    )?;

    let (p, dp) = prime(bits.div_ceil(2), &e, random)?;
    let (q, dq) = prime(bits / 2, &e, random)?;
    let totient = less_one(&p).concatenating_mul(&less_one(&q));
    // Each exists unless the random numbers repeat.
    let d = inverse(&e, totient).ok_or(Error::GENERIC)?;
    let coefficient = inverse(&q, p.clone()).ok_or(Error::GENERIC)?;

    let part = |id, number: &BoxedUint, bits: u32| Attribute {
        id,
        bytes: modular::bytes(number, bits.div_ceil(8) as usize),
    };
    Ok(alloc::vec![
        part(ATTR_RSA_MODULUS, &p.concatenating_mul(&q), bits),
        Attribute::new(ATTR_RSA_PUBLIC_EXPONENT, public),
        part(ATTR_RSA_PRIVATE_EXPONENT, &d, bits),
        part(ATTR_RSA_PRIME1, &p, p.bit_width()),
        part(ATTR_RSA_PRIME2, &q, q.bit_width()),
        part(ATTR_RSA_EXPONENT1, &dp, p.bit_width()),
        part(ATTR_RSA_EXPONENT2, &dq, q.bit_width()),
        part(ATTR_RSA_COEFFICIENT, &coefficient, p.bit_width()),
    ])
}

fn less_one(number: &BoxedUint) -> BoxedUint {
    number.wrapping_sub(BoxedUint::one())
}

fn inverse(number: &BoxedUint, modulus: BoxedUint) -> Option<BoxedUint> {
    let modulus = NonZero::new(modulus).into_option()?;
    number.rem(&modulus).invert_mod(&modulus).into_option()
}

/// A prime that suits the public exponent, and its private exponent. Its top two bits are set, so
/// that a product of two has all of its bits.
fn prime(bits: u32, e: &BoxedUint, random: Random) -> Result<(BoxedUint, BoxedUint)> {
    let size = NonZeroU32::new(bits).ok_or(Error::BAD_PARAMETERS)?;
    loop {
        let mut start = random_bytes(bits.div_ceil(8) as usize, random)?;
        start[0] |= 0xc0;
        let start = number(&start)?
            .shr(bits.next_multiple_of(8) - bits)
            .resize_unchecked(bits);
        let mut candidates = SmallFactorsSieve::new(start, size, false).or(Err(Error::GENERIC))?;
        if let Some(prime) = candidates.find(|candidate| is_prime(Flavor::Any, candidate))
            && let Some(exponent) = inverse(e, less_one(&prime))
        {
            return Ok((prime, exponent));
        }
    }
}
