//! The parts of a key, and the parameters of an operation.

use alloc::vec::Vec;

use ravelin_optee_abi::{Error, Result};
use zerocopy::IntoBytes;
use zerocopy::little_endian::U32;
use zeroize::Zeroizing;

/// One part of a key.
#[derive(Clone)]
pub struct Attribute {
    /// Which part it is.
    pub id: u32,
    /// Its bytes. A value attribute has two little-endian `u32`.
    pub bytes: Zeroizing<Vec<u8>>,
}

impl Attribute {
    /// One that holds a copy of these bytes.
    pub fn new(id: u32, bytes: &[u8]) -> Self {
        let bytes = bytes.to_vec().into();
        Self { id, bytes }
    }

    /// One that holds a number.
    pub fn value(id: u32, value: u32) -> Self {
        Self::new(id, [U32::new(value), U32::ZERO].as_bytes())
    }
}

/// The parts of a key, or the parameters of an operation.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a>(pub &'a [Attribute]);

impl<'a> Parts<'a> {
    pub fn find(self, id: u32) -> Option<&'a [u8]> {
        Some(&self.0.iter().find(|part| part.id == id)?.bytes)
    }

    pub fn get(self, id: u32) -> Result<&'a [u8]> {
        self.find(id).ok_or(Error::BAD_PARAMETERS)
    }

    /// The first number of a value attribute.
    pub fn value(self, id: u32) -> Option<u32> {
        Some(u32::from_le_bytes(*self.find(id)?.first_chunk()?))
    }

    /// Refuses any attribute but these, since passing over one would give another result.
    pub fn allow(self, ids: &[u32]) -> Result<Self> {
        let are_known = self.0.iter().all(|part| ids.contains(&part.id));
        are_known.then_some(self).ok_or(Error::BAD_PARAMETERS)
    }
}
