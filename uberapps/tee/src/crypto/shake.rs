//! SHAKE, from FIPS 202: digests of any length.

use alloc::boxed::Box;

use ravelin_optee_abi::{Error, Result, algorithm};
use sha3::digest::{ExtendableOutput, Update, XofReader};
use sha3::{Shake128, Shake128Reader, Shake256, Shake256Reader};

/// A SHAKE digest in progress. It takes its whole message before it gives any output.
#[derive(Clone)]
pub struct Shake(Box<Sponge>);

#[derive(Clone)]
enum Sponge {
    Absorbing128(Shake128),
    Absorbing256(Shake256),
    Squeezing128(Shake128Reader),
    Squeezing256(Shake256Reader),
}

impl Shake {
    /// `None` for any other algorithm.
    #[inline(never)]
    pub(crate) fn new(algorithm: u32) -> Option<Self> {
        Some(Self(Box::new(match algorithm {
            algorithm::SHAKE128 => Sponge::Absorbing128(Shake128::default()),
            algorithm::SHAKE256 => Sponge::Absorbing256(Shake256::default()),
            _ => return None,
        })))
    }

    /// Adds to the message.
    pub fn update(&mut self, bytes: &[u8]) -> Result {
        match &mut *self.0 {
            Sponge::Absorbing128(sponge) => sponge.update(bytes),
            Sponge::Absorbing256(sponge) => sponge.update(bytes),
            _ => return Err(Error::BAD_STATE),
        }
        Ok(())
    }

    /// Gives the next bytes of the output.
    #[inline(never)]
    pub fn read(&mut self, into: &mut [u8]) {
        loop {
            *self.0 = match &mut *self.0 {
                Sponge::Absorbing128(sponge) => Sponge::Squeezing128(sponge.clone().finalize_xof()),
                Sponge::Absorbing256(sponge) => Sponge::Squeezing256(sponge.clone().finalize_xof()),
                Sponge::Squeezing128(reader) => return reader.read(into),
                Sponge::Squeezing256(reader) => return reader.read(into),
            };
        }
    }
}
