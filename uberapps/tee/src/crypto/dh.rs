//! Diffie-Hellman, from PKCS #3, over the group that a TA gives.

use alloc::vec::Vec;

use crypto_bigint::BoxedUint;
use crypto_bigint::modular::BoxedMontyForm;
use ravelin_optee_abi::Result;
use ravelin_optee_abi::object::*;

use super::bytes::{Bytes, Random, random_bytes, require};
use super::modular::{Modulus, number, power, trimmed};
use crate::attribute::{Attribute, Parts};

pub struct Dh<'a> {
    p: Modulus,
    g: BoxedMontyForm,
    /// What the TA says is the order of `g`.
    q: Option<BoxedUint>,
    key: Parts<'a>,
}

fn is_above_one(number: &BoxedUint) -> bool {
    number.bit_width() > 1
}

/// Refuses 0, 1 and p - 1, whose powers anyone can guess.
fn element(p: &Modulus, bytes: &[u8]) -> Result<BoxedMontyForm> {
    let element = p.residue(bytes)?;
    require(is_above_one(&element.square().retrieve())).map(|()| element)
}

impl<'a> Dh<'a> {
    pub fn new(key: Parts<'a>) -> Result<Self> {
        let p = Modulus::public(key.get(ATTR_DH_PRIME)?)?;
        let g = element(&p, key.get(ATTR_DH_BASE)?)?;
        let q = key.find(ATTR_DH_SUBPRIME).map(|q| p.below(q)).transpose()?;
        Ok(Self { p, g, q, key })
    }

    /// Checks the private value, and gives the group's size in bits.
    pub fn measure(&self) -> Result<u32> {
        let x = self.p.below(self.key.get(ATTR_DH_PRIVATE_VALUE)?)?;
        require(is_above_one(&x)).map(|()| self.p.bits())
    }

    /// The group's parts, and those of a new key in it.
    pub fn generate(&self, size: u32, random: Random) -> Result<Vec<Attribute>> {
        let group = [ATTR_DH_PRIME, ATTR_DH_BASE, ATTR_DH_SUBPRIME];
        self.key.allow(&[&group[..], &[ATTR_DH_X_BITS]].concat())?;
        let bound = self.q.as_ref().unwrap_or(self.p.get());
        let most = bound.bit_width();
        let wanted = self.key.value(ATTR_DH_X_BITS).filter(|&bits| bits != 0);
        let wanted = wanted.unwrap_or(most);
        let bits = wanted.min(most);
        // With eight bits or more, about half of the draws succeed, or more.
        require(bits >= 8 && wanted <= most.next_multiple_of(8))?;
        require(size.div_ceil(8) as usize == self.p.length())?;
        let x = loop {
            let mut x = random_bytes(bits.div_ceil(8) as usize, random)?;
            x[0] &= 0xff >> (bits.next_multiple_of(8) - bits);
            if (self.p.below(&x)).is_ok_and(|x| is_above_one(&x) && x < *bound) {
                break x;
            }
        };
        let y = self.p.bytes(&power(&self.g, &number(&x)?)?);
        let given = self.key.0.iter().filter(|part| group.contains(&part.id));
        let made = [
            Attribute::new(ATTR_DH_PUBLIC_VALUE, &y),
            Attribute::new(ATTR_DH_PRIVATE_VALUE, &x),
            Attribute::value(ATTR_DH_X_BITS, bits),
        ];
        Ok(given.cloned().chain(made).collect())
    }

    pub fn exchange(&self, peer: Parts) -> Result<Bytes> {
        peer.allow(&[ATTR_DH_PUBLIC_VALUE])?;
        let y = element(&self.p, peer.get(ATTR_DH_PUBLIC_VALUE)?)?;
        if let Some(q) = &self.q {
            // With a value from outside the subgroup, a peer could learn bits of the private one.
            // OP-TEE uses `q` only as a bound, so a TA's may not be the order at all.
            let is_inside = |element| power(element, q).map(|one| !is_above_one(&one.retrieve()));
            require(is_inside(&y)? || !is_inside(&self.g)?)?;
        }
        let shared = power(&y, &number(self.key.get(ATTR_DH_PRIVATE_VALUE)?)?)?;
        require(is_above_one(&shared.retrieve()))?;
        // OP-TEE drops the leading zeros, so a TA's peers expect that.
        Ok(trimmed(&self.p.bytes(&shared)).to_vec().into())
    }
}
