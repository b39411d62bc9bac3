//! The typed part of an object: its key material and what that may be used for.

use alloc::vec::Vec;

use ravelin_optee_abi::object::{self, ATTR_SECRET_VALUE, TYPE_DATA, USAGE_DEFAULT};
use ravelin_optee_abi::{Error, Result};
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};
use zeroize::Zeroizing;

/// The most bytes in one attribute.
pub const MAX_ATTRIBUTE_SIZE: usize = 1024;
/// The most attributes in one call.
pub const MAX_ATTRIBUTES: usize = 16;
/// Where an encoded key holds its usage, as a little-endian `u32`.
pub const USAGE_OFFSET: usize = core::mem::offset_of!(Record, usage);

const FORMAT: u32 = 1;

/// Each type of key, and its sizes in bits: the least, the most, and the step between.
const TYPES: &[(u32, u32, u32, u32)] = &[
    (object::TYPE_DATA, 0, 0, 1),
    (object::TYPE_GENERIC_SECRET, 0, 4096, 8),
    (object::TYPE_AES, 128, 256, 64),
    (object::TYPE_HMAC_SHA1, 64, 1024, 8),
    (object::TYPE_HMAC_SHA224, 64, 1024, 8),
    (object::TYPE_HMAC_SHA256, 64, 1024, 8),
    (object::TYPE_HMAC_SHA384, 64, 1024, 8),
    (object::TYPE_HMAC_SHA512, 64, 1024, 8),
];

/// One part of a key.
#[derive(Clone)]
pub struct Attribute {
    /// Which part it is.
    pub id: u32,
    /// Its bytes. A value attribute has two little-endian `u32`.
    pub bytes: Zeroizing<Vec<u8>>,
}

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
        check_size(kind, max_size)?;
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

    /// The bytes of an attribute.
    pub fn attribute(&self, id: u32) -> Result<&[u8]> {
        let attributes = self.attributes.as_ref().ok_or(Error::BAD_PARAMETERS)?;
        let found = attributes.iter().find(|attribute| attribute.id == id);
        Ok(&found.ok_or(Error::ITEM_NOT_FOUND)?.bytes)
    }

    /// Initialises it from its parts.
    pub fn populate(&mut self, attributes: Vec<Attribute>) -> Result {
        if self.is_initialised() {
            return Err(Error::BAD_PARAMETERS);
        }
        let size = match &attributes[..] {
            _ if self.kind == TYPE_DATA => return Err(Error::NOT_IMPLEMENTED),
            [
                Attribute {
                    id: ATTR_SECRET_VALUE,
                    bytes,
                },
            ] => bytes.len() as u32 * 8,
            _ => return Err(Error::ITEM_NOT_FOUND),
        };
        if size > self.max_size {
            return Err(Error::BAD_STATE);
        }
        check_size(self.kind, size).or(Err(Error::BAD_PARAMETERS))?;
        (self.size, self.attributes) = (size, Some(attributes));
        Ok(())
    }

    /// Initialises it with a new key of `size` bits.
    pub fn generate(
        &mut self,
        size: u32,
        _parameters: &[Attribute],
        random: &mut dyn FnMut(&mut [u8]) -> Result,
    ) -> Result {
        check_size(self.kind, size)?;
        let mut bytes = Zeroizing::new(alloc::vec![0; size as usize / 8]);
        random(&mut bytes)?;
        self.populate(alloc::vec![Attribute {
            id: ATTR_SECRET_VALUE,
            bytes
        }])
    }

    /// Initialises it with a copy of `source`, whose restrictions it takes too.
    pub fn copy_from(&mut self, source: &Self) -> Result {
        let fits = self.kind == source.kind && source.size <= self.max_size;
        if self.is_initialised() || !source.is_initialised() || !fits {
            return Err(Error::BAD_PARAMETERS);
        }
        *self = Self {
            max_size: self.max_size,
            ..source.clone()
        };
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

fn check_size(kind: u32, size: u32) -> Result {
    let allows = |&(known, least, most, step): &(u32, u32, u32, u32)| {
        known == kind && (least..=most).contains(&size) && size.is_multiple_of(step)
    };
    TYPES
        .iter()
        .any(allows)
        .then_some(())
        .ok_or(Error::NOT_SUPPORTED)
}
