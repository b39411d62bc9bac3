//! The bytes of an image: header, one entry per part, seal, then the parts.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Digest, PublicKey, Signature};

/// The version of the format that this crate reads and writes.
pub const FORMAT: u16 = 1;
/// Each part's offset, and the image's size, is a multiple of this: a card's sector.
pub const ALIGNMENT: usize = 512;
/// The most parts in one image.
pub const MAX_PARTS: usize = 40;
/// The manifest and its signature always lie within this many bytes of the image's start.
pub const MAX_HEAD_SIZE: usize = 8192;

pub(crate) const MAGIC: [u8; 8] = *b"RAVELIN\x1a";
/// Header flag: built with `--production`.
pub(crate) const PRODUCTION: u32 = 1;
/// Entry flag: the stored bytes are ciphertext.
pub(crate) const ENCRYPTED: u16 = 1;

#[derive(Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Header {
    pub magic: [u8; 8],
    pub format: U16,
    pub part_count: U16,
    pub flags: U32,
    pub image_size: U32,
    pub reserved: U32,
    pub version: U64,
    pub board: [u8; 32],
}

#[derive(Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Entry {
    pub kind: U16,
    pub flags: U16,
    pub reserved: U32,
    pub offset: U32,
    pub size: U32,
    pub load_address: U64,
    pub memory_size: U64,
    pub salt: [u8; 24],
    pub key_check: [u8; 8],
    pub name: [u8; 64],
    pub digest: Digest,
}

/// Outside the signed bytes, so that an image measures the same whoever signs it.
#[derive(Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Seal {
    pub signer: PublicKey,
    pub signature: Signature,
}

pub(crate) const fn manifest_size(parts: usize) -> usize {
    size_of::<Header>() + parts * size_of::<Entry>()
}

pub(crate) const fn head_size(parts: usize) -> usize {
    manifest_size(parts) + size_of::<Seal>()
}

const _: () = assert!(head_size(MAX_PARTS) <= MAX_HEAD_SIZE);

/// Reads a zero-padded name. Control characters are refused because names reach terminals.
pub(crate) fn text(field: &[u8]) -> Option<&str> {
    let length = field.iter().position(|&b| b == 0).unwrap_or(field.len());
    let (name, padding) = field.split_at(length);
    let name = core::str::from_utf8(name).ok()?;
    (is_zero(padding) && !name.chars().any(char::is_control)).then_some(name)
}

pub(crate) fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&b| b == 0)
}
