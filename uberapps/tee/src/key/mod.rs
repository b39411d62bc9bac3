//! The typed part of an object: its key material and what that may be used for.

mod types;

use alloc::vec::Vec;

use ravelin_optee_abi::object::{
    ATTR_FLAG_PUBLIC, ATTR_SECRET_VALUE, TYPE_DATA, TYPE_FLAG_PAIR, TYPE_GENERIC_SECRET,
    USAGE_DEFAULT,
};
use ravelin_optee_abi::{Error, Result};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};
use zeroize::Zeroizing;

use self::types::Type;
pub use crate::attribute::Attribute;
use crate::attribute::Parts;
use crate::crypto::{self, Random};

/// The most bytes in one attribute.
pub const MAX_ATTRIBUTE_SIZE: usize = 1024;
/// The most attributes in one call.
pub const MAX_ATTRIBUTES: usize = 16;
/// Where an encoded key holds its usage, as a little-endian `u32`.
pub const USAGE_OFFSET: usize = core::mem::offset_of!(Record, usage);

const FORMAT: u32 = 1;

/// A key, or the room for one.
#[derive(Clone)]
pub struct Key {
    /// Its type.
    pub kind: u32,
    /// Its size in bits.
    pub size: u32,
    /// The largest size that it can take.
    pub max_size: u32,
    /// What it may be used for.
    pub usage: u32,
    /// `None` until it is initialised.
    attributes: Option<Vec<Attribute>>,
}

/// The start of a persistent object. Each attribute follows as its id, its length and its bytes.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Record {
    format: U32,
    length: U32,
    kind: U32,
    size: U32,
    max_size: U32,
    usage: U32,
}

impl Key {
    /// Room for a key of this type.
    pub fn new(kind: u32, max_size: u32) -> Result<Self> {
        Type::of(kind)?.check_size(max_size)?;
        Ok(Self {
            kind,
            size: 0,
            max_size,
            usage: USAGE_DEFAULT,
            attributes: None,
        })
    }

    /// The key of an object that holds only data.
    pub fn none() -> Self {
        Self {
            kind: TYPE_DATA,
            size: 0,
            max_size: 0,
            usage: USAGE_DEFAULT,
            attributes: Some(Vec::new()),
        }
    }

    /// Whether it holds a key.
    pub fn is_initialised(&self) -> bool {
        self.attributes.is_some()
    }

    /// Wipes it.
    pub fn reset(&mut self) {
        (self.attributes, self.size, self.usage) = (None, 0, USAGE_DEFAULT);
    }

    pub(crate) fn parts(&self) -> Result<Parts<'_>> {
        let attributes = self.attributes.as_deref();
        attributes.map(Parts).ok_or(Error::BAD_PARAMETERS)
    }

    /// The bytes of an attribute.
    pub fn attribute(&self, id: u32) -> Result<&[u8]> {
        self.parts()?.find(id).ok_or(Error::ITEM_NOT_FOUND)
    }

    /// Initialises it from its parts.
    pub fn populate(&mut self, attributes: Vec<Attribute>) -> Result {
        if self.is_initialised() {
            return Err(Error::BAD_PARAMETERS);
        }
        if self.kind == TYPE_DATA {
            return Err(Error::NOT_IMPLEMENTED);
        }
        let kind = Type::of(self.kind)?;
        let size = kind.measure(Parts(&attributes), self.max_size)?;
        if size > self.max_size {
            return Err(Error::BAD_STATE);
        }
        kind.check_size(size).or(Err(Error::BAD_PARAMETERS))?;
        (self.size, self.attributes) = (size, Some(attributes));
        Ok(())
    }

    /// Initialises it with a new key of `size` bits.
    pub fn generate(&mut self, size: u32, parameters: &[Attribute], random: Random) -> Result {
        let kind = Type::of(self.kind)?;
        kind.check_size(size)?;
        if self.is_initialised() {
            return Err(Error::BAD_PARAMETERS);
        }
        if size > self.max_size {
            return Err(Error::BAD_STATE);
        }
        self.populate(match kind.secret(size) {
            Some((id, length)) => {
                let bytes = crypto::random_bytes(length, random)?;
                alloc::vec![Attribute { id, bytes }]
            }
            None => crypto::generate_pair(self.kind, size, Parts(parameters), random)?,
        })
    }

    /// Initialises a generic secret with a derived one. As on OP-TEE, it grows to fit.
    pub fn receive(&mut self, secret: &[u8]) -> Result {
        if self.is_initialised() || self.kind != TYPE_GENERIC_SECRET {
            return Err(Error::BAD_PARAMETERS);
        }
        let size = u32::try_from(secret.len() * 8).or(Err(Error::BAD_PARAMETERS))?;
        Type::of(self.kind)?.check_size(size)?;
        self.max_size = self.max_size.max(size);
        self.populate(alloc::vec![Attribute::new(ATTR_SECRET_VALUE, secret)])
    }

    /// Initialises it with a copy of `source`, or of its public half, and takes its restrictions.
    pub fn copy_from(&mut self, source: &Self) -> Result {
        let is_whole = self.kind == source.kind;
        let is_half = self.kind | TYPE_FLAG_PAIR == source.kind;
        if self.is_initialised() || !(is_whole || is_half) || source.size > self.max_size {
            return Err(Error::BAD_PARAMETERS);
        }
        let parts = source.parts()?.0.iter();
        let parts = parts.filter(|part| is_whole || part.id & ATTR_FLAG_PUBLIC != 0);
        self.attributes = Some(parts.cloned().collect());
        (self.size, self.usage) = (source.size, source.usage);
        Ok(())
    }

    /// As it is stored.
    pub fn encode(&self) -> Zeroizing<Vec<u8>> {
        let attributes = || self.attributes.iter().flatten();
        let length =
            size_of::<Record>() + attributes().map(|part| 8 + part.bytes.len()).sum::<usize>();
        let record = Record {
            format: FORMAT.into(),
            length: (length as u32).into(),
            kind: self.kind.into(),
            size: self.size.into(),
            max_size: self.max_size.into(),
            usage: self.usage.into(),
        };
        // Sized at once, so that growing leaves no copy behind.
        let mut encoded = Zeroizing::new(Vec::with_capacity(length));
        encoded.extend_from_slice(record.as_bytes());
        for Attribute { id, bytes } in attributes() {
            encoded.extend_from_slice([U32::new(*id), U32::new(bytes.len() as u32)].as_bytes());
            encoded.extend_from_slice(bytes);
        }
        encoded
    }

    /// The length of the encoded key that starts with these bytes.
    pub fn encoded_length(start: &[u8]) -> Option<usize> {
        let (record, _) = Record::ref_from_prefix(start).ok()?;
        let length = record.length.get() as usize;
        let most = size_of::<Record>() + MAX_ATTRIBUTES * (8 + MAX_ATTRIBUTE_SIZE);
        (record.format == FORMAT && length <= most).then_some(length)
    }

    /// Undoes [`encode`](Self::encode). Bytes after the key are ignored.
    pub fn decode(encoded: &[u8]) -> Option<Self> {
        let encoded = encoded.get(..Self::encoded_length(encoded)?)?;
        let (record, mut rest) = Record::ref_from_prefix(encoded).ok()?;
        let mut attributes = Vec::new();
        while !rest.is_empty() {
            let ([id, length], tail) = <[U32; 2]>::read_from_prefix(rest).ok()?;
            let (bytes, tail) = tail.split_at_checked(length.get() as usize)?;
            attributes.push(Attribute {
                id: id.get(),
                bytes: bytes.to_vec().into(),
            });
            rest = tail;
        }
        Some(Self {
            kind: record.kind.get(),
            size: record.size.get(),
            max_size: record.max_size.get(),
            usage: record.usage.get(),
            attributes: Some(attributes),
        })
    }
}
