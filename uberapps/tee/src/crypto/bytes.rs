//! Buffers for secrets, and the helpers that every algorithm uses.

use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result};
use zeroize::Zeroizing;

/// Bytes that are wiped when they are dropped.
pub type Bytes = Zeroizing<Vec<u8>>;
/// Fills a buffer with random bytes.
pub type Random<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result;
/// Gives an empty vector with room for as many bytes as a TA asks, or fails.
pub type Allocate = fn(usize) -> Result<Vec<u8>>;

pub fn zeros(length: usize) -> Bytes {
    alloc::vec![0; length].into()
}

pub fn random_bytes(length: usize, random: Random) -> Result<Bytes> {
    let mut bytes = zeros(length);
    random(&mut bytes)?;
    Ok(bytes)
}

pub fn require(condition: bool) -> Result {
    condition.then_some(()).ok_or(Error::BAD_PARAMETERS)
}
