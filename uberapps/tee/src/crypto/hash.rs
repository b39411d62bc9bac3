//! Digests and MACs.

use alloc::boxed::Box;

use hmac::Hmac;
use ravelin_optee_abi::{Error, Result, algorithm};
use sha1::Sha1;
use sha2::digest::{FixedOutput, KeyInit, Update};
use sha2::{Sha224, Sha256, Sha384, Sha512};

/// A digest or a MAC in progress.
pub struct Hash(Box<dyn Engine>);

trait Engine: Send {
    fn absorb(&mut self, bytes: &[u8]);
    fn size(&self) -> usize;
    fn result(&self, into: &mut [u8]);
    fn duplicate(&self) -> Box<dyn Engine>;
}

impl<T: Update + FixedOutput + Clone + Send + 'static> Engine for T {
    fn absorb(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }

    fn size(&self) -> usize {
        T::output_size()
    }

    fn result(&self, into: &mut [u8]) {
        into.copy_from_slice(&self.clone().finalize_fixed());
    }

    fn duplicate(&self) -> Box<dyn Engine> {
        Box::new(self.clone())
    }
}

fn keyed<T: Engine + KeyInit + 'static>(key: &[u8]) -> Result<Box<dyn Engine>> {
    Ok(Box::new(
        T::new_from_slice(key).or(Err(Error::BAD_PARAMETERS))?,
    ))
}

impl Hash {
    /// The longest result.
    pub const MAX_SIZE: usize = 64;

    pub(super) fn new(algorithm: u32, key: &[u8]) -> Result<Self> {
        Ok(Self(match algorithm {
            algorithm::SHA1 => Box::new(Sha1::default()),
            algorithm::SHA224 => Box::new(Sha224::default()),
            algorithm::SHA256 => Box::new(Sha256::default()),
            algorithm::SHA384 => Box::new(Sha384::default()),
            algorithm::SHA512 => Box::new(Sha512::default()),
            algorithm::HMAC_SHA1 => keyed::<Hmac<Sha1>>(key)?,
            algorithm::HMAC_SHA224 => keyed::<Hmac<Sha224>>(key)?,
            algorithm::HMAC_SHA256 => keyed::<Hmac<Sha256>>(key)?,
            algorithm::HMAC_SHA384 => keyed::<Hmac<Sha384>>(key)?,
            algorithm::HMAC_SHA512 => keyed::<Hmac<Sha512>>(key)?,
            _ => return Err(Error::BAD_PARAMETERS),
        }))
    }

    /// Adds to the message.
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.absorb(bytes);
    }

    /// The length of the result.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The result for the message so far.
    pub fn finish<'a>(&self, room: &'a mut [u8; Self::MAX_SIZE]) -> &'a [u8] {
        let result = &mut room[..self.size()];
        self.0.result(result);
        result
    }
}

impl Clone for Hash {
    fn clone(&self) -> Self {
        Self(self.0.duplicate())
    }
}
