//! Packs parts into an image.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{borrow::ToOwned, vec};

use zerocopy::{FromZeros, IntoBytes};

use crate::encryption::{self, Cipher};
use crate::layout::{self, ENCRYPTED, Entry, Header, MAGIC, PRODUCTION};
use crate::{ALIGNMENT, EncryptionKey, Error, FORMAT, Kind, MAX_PARTS};

/// A part to put in an image.
#[derive(Clone)]
pub struct NewPart {
    kind: Kind,
    name: String,
    bytes: Vec<u8>,
    load_address: u64,
    memory_size: u64,
    alignment: usize,
    key: Option<EncryptionKey>,
}

impl NewPart {
    /// A part in the clear, with load address 0, that needs no more memory than its bytes.
    pub fn new(kind: Kind, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self {
            kind,
            name: name.to_owned(),
            memory_size: bytes.len() as u64,
            bytes,
            load_address: 0,
            alignment: ALIGNMENT,
            key: None,
        }
    }

    /// Sets where the part belongs in memory.
    pub fn load_at(mut self, address: u64) -> Self {
        self.load_address = address;
        self
    }

    /// Sets how much memory it needs, its zeroed data included.
    pub fn memory_size(mut self, size: u64) -> Self {
        self.memory_size = size;
        self
    }

    /// Aligns its offset to a larger power of two, for a part that runs in place.
    pub fn align(mut self, alignment: usize) -> Self {
        self.alignment = alignment.max(ALIGNMENT);
        self
    }

    /// Encrypts it. The same key and bytes always give the same ciphertext.
    pub fn encrypt(mut self, key: &EncryptionKey) -> Self {
        self.key = Some(*key);
        self
    }

    /// Appends the part to `image`, and describes it.
    fn append_to(&self, image: &mut Vec<u8>) -> Result<Entry, Error> {
        if self.memory_size < self.bytes.len() as u64
            || self.load_address.checked_add(self.memory_size).is_none()
            || !self.alignment.is_power_of_two()
        {
            return Err(Error::BadPlacement(self.kind));
        }
        if self.kind == Kind::KEY_LIST {
            crate::key_list(&self.bytes)?;
        }
        let offset = image.len().next_multiple_of(self.alignment);
        let mut entry = Entry {
            kind: self.kind.0.into(),
            offset: narrow(offset)?.into(),
            size: narrow(self.bytes.len())?.into(),
            load_address: self.load_address.into(),
            memory_size: self.memory_size.into(),
            name: padded(&self.name)?,
            ..Entry::new_zeroed()
        };
        image.resize(offset, 0);
        image.extend_from_slice(&self.bytes);
        if let Some(key) = &self.key {
            entry.flags = ENCRYPTED.into();
            entry.salt = encryption::salt(key, &self.bytes);
            let cipher = Cipher::new(key, &entry.salt);
            entry.key_check = cipher.key_check;
            cipher.apply(&mut image[offset..]);
        }
        entry.digest = crate::digest(&image[offset..]);
        Ok(entry)
    }
}

/// Packs parts into an unsigned image, for [`sign`](crate::sign).
#[derive(Clone)]
pub struct Builder {
    board: String,
    version: u64,
    production: bool,
    parts: Vec<NewPart>,
}

impl Builder {
    /// An image with no parts yet.
    pub fn new(board: &str, version: u64) -> Self {
        Self {
            board: board.to_owned(),
            version,
            production: false,
            parts: Vec::new(),
        }
    }

    /// Marks the image as a production build, or not.
    pub fn production(mut self, production: bool) -> Self {
        self.production = production;
        self
    }

    /// Adds a part after those already there.
    pub fn part(mut self, part: NewPart) -> Self {
        self.parts.push(part);
        self
    }

    /// The image's bytes, unsigned.
    pub fn build(&self) -> Result<Vec<u8>, Error> {
        if self.parts.len() > MAX_PARTS {
            return Err(Error::TooLarge);
        }
        let mut image = vec![0; layout::head_size(self.parts.len())];
        for (index, part) in self.parts.iter().enumerate() {
            let same = |other: &NewPart| other.kind == part.kind && other.name == part.name;
            if self.parts[..index].iter().any(same) {
                return Err(Error::DuplicatePart(part.kind));
            }
            let entry = part.append_to(&mut image)?;
            image[layout::manifest_size(index)..][..size_of::<Entry>()]
                .copy_from_slice(entry.as_bytes());
        }
        image.resize(image.len().next_multiple_of(ALIGNMENT), 0);
        let header = Header {
            magic: MAGIC,
            format: FORMAT.into(),
            part_count: (self.parts.len() as u16).into(),
            flags: if self.production { PRODUCTION } else { 0 }.into(),
            image_size: narrow(image.len())?.into(),
            reserved: 0.into(),
            version: self.version.into(),
            board: padded(&self.board)?,
        };
        image[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        Ok(image)
    }
}

fn narrow(size: usize) -> Result<u32, Error> {
    size.try_into().map_err(|_| Error::TooLarge)
}

fn padded<const N: usize>(name: &str) -> Result<[u8; N], Error> {
    let mut field = [0; N];
    let start = field.get_mut(..name.len()).ok_or(Error::BadName)?;
    start.copy_from_slice(name.as_bytes());
    (layout::text(&field) == Some(name))
        .then_some(field)
        .ok_or(Error::BadName)
}
