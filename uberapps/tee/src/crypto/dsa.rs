//! DSA, from FIPS 186-4, over the group that a TA gives.

use alloc::vec::Vec;

use crypto_bigint::modular::BoxedMontyForm;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Result, algorithm};

use super::bytes::{Bytes, Random, random_bytes, require};
use super::kdf;
use super::modular::{Modulus, inverse, number, power};
use crate::attribute::{Attribute, Parts};

pub struct Dsa<'a> {
    p: Modulus,
    q: Modulus,
    g: BoxedMontyForm,
    key: Parts<'a>,
}

impl<'a> Dsa<'a> {
    pub fn new(key: Parts<'a>) -> Result<Self> {
        let p = Modulus::public(key.get(ATTR_DSA_PRIME)?)?;
        let q = Modulus::public(key.get(ATTR_DSA_SUBPRIME)?)?;
        require([160, 224, 256].contains(&q.bits()))?;
        let g = p.residue(key.get(ATTR_DSA_BASE)?)?;
        Ok(Self { p, q, g, key })
    }

    pub fn bits(&self) -> u32 {
        self.p.bits()
    }

    /// The group's parts, and those of a new key in it.
    pub fn generate(&self, random: Random) -> Result<Vec<Attribute>> {
        let x = self.q.random(random)?;
        let y = power(&self.g, &x.retrieve())?;
        let group = [ATTR_DSA_PRIME, ATTR_DSA_SUBPRIME, ATTR_DSA_BASE];
        let mut parts = self.key.allow(&group)?.0.to_vec();
        parts.push(Attribute::new(ATTR_DSA_PUBLIC_VALUE, &self.p.bytes(&y)));
        parts.push(Attribute::new(ATTR_DSA_PRIVATE_VALUE, &self.q.bytes(&x)));
        Ok(parts)
    }

    fn digest(&self, digest: &[u8]) -> Result<BoxedMontyForm> {
        let leftmost = &digest[..digest.len().min(self.q.length())];
        Ok(self.q.reduce(&number(leftmost)?))
    }

    pub fn sign(&self, digest: &[u8], random: Random) -> Result<Bytes> {
        let private = self.key.get(ATTR_DSA_PRIVATE_VALUE)?;
        let x = self.q.residue(private)?;
        // A nonce that depends on the key and the digest too is safe even if the seed repeats.
        let k = self.q.random(&mut |bytes| {
            let salt = random_bytes(32, random)?;
            bytes.copy_from_slice(&kdf::hkdf(
                algorithm::SHA512,
                private,
                &salt,
                digest,
                bytes.len(),
            )?);
            Ok(())
        })?;
        let r = self.q.reduce(&power(&self.g, &k.retrieve())?.retrieve());
        let s = inverse(&k)? * (self.digest(digest)? + x * &r);
        // Only a false group makes a zero likely, and then trying again might never end.
        inverse(&(&r * &s))?;
        Ok([&self.q.bytes(&r)[..], &self.q.bytes(&s)].concat().into())
    }

    pub fn verify(&self, digest: &[u8], signature: &[u8]) -> Result<bool> {
        require(signature.len() == 2 * self.q.length())?;
        let (r, s) = signature.split_at(self.q.length());
        let (r, w) = (self.q.residue(r)?, inverse(&self.q.residue(s)?)?);
        inverse(&r)?;
        let y = self.p.residue(self.key.get(ATTR_DSA_PUBLIC_VALUE)?)?;
        let v = power(&self.g, &(self.digest(digest)? * &w).retrieve())?
            * power(&y, &(&r * w).retrieve())?;
        Ok(self.q.reduce(&v.retrieve()) == r)
    }
}
