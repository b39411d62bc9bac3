//! The secret nonces of operations in two steps: ECDAA, and two-phase key exchange.
//!
//! Two signatures with one nonce would give away the key. So a nonce comes from a random seed that
//! is never stored or saved, and the only way to get it again removes that seed.

use alloc::collections::BTreeMap;

use crate::Secret;
use crate::algorithm::Curve;
use crate::code::{Code, Result};
use crate::hash::Hash;
use crate::platform::Crypto;
use crate::wrap::random;

/// A nonce lasts until this many more have been made.
pub(crate) const MOST_NONCES: u16 = 128;

#[derive(Default)]
pub(crate) struct Nonces {
    next: u16,
    seeds: BTreeMap<u16, Secret>,
}

/// What a nonce is for. Under other terms, its counter gives an unrelated one.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub curve: Curve,
    /// The name of the key that will sign, or none in a key exchange.
    pub signer: Option<&'a [u8]>,
}

impl Terms<'_> {
    fn nonce(self, seed: &[u8]) -> Result<Secret> {
        let label: &[u8] = self.signer.map_or(b"EXCHANGE\0", |_| b"COMMIT\0");
        let name = self.signer.unwrap_or_default();
        // The chance that all are out of range is 2^-128.
        let draws = (0..4).map(|n| Hash::Sha256.kdfa(seed, label, [name, &[n]], self.curve.size()));
        let mut scalars = draws.filter_map(|draw| self.curve.scalar(&draw));
        scalars.next().ok_or(Code::FAILURE)
    }
}

impl Nonces {
    /// Gives a new nonce, and the counter that names it.
    pub fn make(&mut self, crypto: &mut dyn Crypto, terms: Terms) -> Result<(Secret, u16)> {
        let (seed, counter) = (random(crypto, 32)?, self.next);
        let nonce = terms.nonce(&seed)?;
        self.seeds.remove(&counter.wrapping_sub(MOST_NONCES));
        self.seeds.insert(counter, seed);
        self.next = counter.wrapping_add(1);
        Ok((nonce, counter))
    }

    /// Gives a nonce for the last time.
    pub fn take(&mut self, counter: u16, terms: Terms) -> Result<Secret> {
        terms.nonce(&self.seeds.remove(&counter).ok_or(Code::VALUE)?)
    }
}
