//! `.ta` files: a [`Header`], a digest, its signature, a [`Subject`], then the ELF file.
//!
//! The digest is the SHA-256 of the header, the subject and the ELF file. An encrypted file has its
//! [`Encryption`] after the subject, and its digest covers that and the plain ELF file. A chain of
//! [`Subkey`]s may come before it all: each signs the next, and the last signs the TA.

use core::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Uuid;

numbers!("SHDR_", u32: MAGIC = 0x4f54_5348, BOOTSTRAP_TA = 1, ENCRYPTED_TA = 2, SUBKEY = 3);

/// The start of the file.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Header {
    /// [`MAGIC`].
    pub magic: u32,
    /// What follows the signature.
    pub kind: u32,
    /// The size of the ELF file.
    pub image_size: u32,
    /// The signature's [`algorithm`](crate::algorithm).
    pub algorithm: u32,
    /// The size of the digest.
    pub digest_size: u16,
    /// The size of the signature.
    pub signature_size: u16,
}

/// Which TA the file holds.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Subject {
    /// Its name.
    pub uuid: Uuid,
    /// Once a version has run, lower ones are refused.
    pub version: u32,
}

/// How an ELF file is encrypted.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Encryption {
    /// The cipher's [`algorithm`](crate::algorithm).
    pub algorithm: u32,
    /// Bit 0 is set if the key is one for a class of devices, and clear if it is one device's.
    pub flags: u32,
    /// The size of the nonce, which follows.
    pub nonce_size: u16,
    /// The size of the tag, which follows that.
    pub tag_size: u16,
}

/// The start of a subkey's body. A table of its attributes follows.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct SubkeyHeader {
    /// Its name, from which that of all that it signs derives.
    pub uuid: Uuid,
    /// The room for [`Subkey::name`]. With none, it signs only under its own UUID.
    pub name_size: u32,
    /// Once a version has been used, lower ones are refused.
    pub version: u32,
    /// How many more subkeys may follow it.
    pub max_depth: u32,
    /// The [`algorithm`](crate::algorithm) that it signs with.
    pub algorithm: u32,
    /// The number of its attributes.
    pub attribute_count: u32,
}

/// A key that may sign part of the space of UUIDs. None of it is verified.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Subkey<'a> {
    /// Its header.
    pub header: Header,
    /// The digest that it claims for the header and the body.
    pub digest: &'a [u8],
    /// The signature of that.
    pub signature: &'a [u8],
    /// What is signed.
    pub body: &'a [u8],
    /// The start of that.
    pub fields: SubkeyHeader,
    /// The name of what it signs, padded with zeros.
    pub name: &'a [u8],
}

impl<'a> Subkey<'a> {
    /// One of the key's numbers, such as its modulus.
    pub fn attribute(&self, id: u32) -> Option<&'a [u8]> {
        let table = self.body.get(size_of::<SubkeyHeader>()..)?.chunks_exact(12);
        let [_, offset, size] = table
            .take(self.fields.attribute_count as usize)
            .filter_map(|entry| <[u32; 3]>::read_from_bytes(entry).ok())
            .find(|entry| entry[0] == id)?;
        self.body.get(offset as usize..)?.get(..size as usize)
    }

    /// Takes one from the start of `rest`, if one is there whole.
    fn take(rest: &mut &'a [u8]) -> Option<Self> {
        let (header, tail) = Header::read_from_prefix(rest).ok()?;
        let mut tail = (header.magic == MAGIC && header.kind == SUBKEY).then_some(tail)?;
        let digest = tail.split_off(..header.digest_size.into())?;
        let signature = tail.split_off(..header.signature_size.into())?;
        let body = tail.split_off(..header.image_size as usize)?;
        let (fields, _) = SubkeyHeader::read_from_prefix(body).ok()?;
        let name = tail.split_off(..fields.name_size as usize)?;
        *rest = tail;
        Some(Self {
            header,
            digest,
            signature,
            body,
            fields,
            name,
        })
    }
}

/// The parts of a file, none of them verified.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct SignedTa<'a> {
    /// Its header.
    pub header: Header,
    /// The digest that it claims.
    pub digest: &'a [u8],
    /// The signature of that.
    pub signature: &'a [u8],
    /// Its name and version.
    pub subject: Subject,
    /// If it is encrypted: how, the nonce and the tag.
    pub encryption: Option<(Encryption, &'a [u8], &'a [u8])>,
    /// The program, which ends the file.
    pub elf: &'a [u8],
    subkeys: &'a [u8],
}

/// Why a file cannot be split into its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum FormatError {
    /// It does not start like a signed TA.
    NotSigned,
    /// It is of the old kind that names no TA, or of an unknown one.
    UnsupportedKind,
    /// It is not as long as its header says.
    WrongLength,
}

impl<'a> SignedTa<'a> {
    /// Splits a file.
    pub fn parse(file: &'a [u8]) -> Result<Self, FormatError> {
        let mut rest = file;
        while Subkey::take(&mut rest).is_some() {}
        let subkeys = &file[..file.len() - rest.len()];
        let (header, mut rest) = match Header::read_from_prefix(rest) {
            Ok((header, rest)) if header.magic == MAGIC => (header, rest),
            _ if subkeys.is_empty() => return Err(FormatError::NotSigned),
            _ => return Err(FormatError::WrongLength),
        };
        match header.kind {
            BOOTSTRAP_TA | ENCRYPTED_TA => {}
            SUBKEY => return Err(FormatError::WrongLength),
            _ => return Err(FormatError::UnsupportedKind),
        }
        let mut split = || {
            let digest = rest.split_off(..header.digest_size.into())?;
            let signature = rest.split_off(..header.signature_size.into())?;
            let (subject, mut elf) = Subject::read_from_prefix(rest).ok()?;
            let mut encryption = None;
            if header.kind == ENCRYPTED_TA {
                let fields;
                (fields, elf) = Encryption::read_from_prefix(elf).ok()?;
                let nonce = elf.split_off(..fields.nonce_size.into())?;
                encryption = Some((fields, nonce, elf.split_off(..fields.tag_size.into())?));
            }
            let parts = Self {
                header,
                digest,
                signature,
                subject,
                encryption,
                elf,
                subkeys,
            };
            (u32::try_from(elf.len()) == Ok(header.image_size)).then_some(parts)
        };
        split().ok_or(FormatError::WrongLength)
    }

    /// Its chain of subkeys, from the one that a root key signs.
    pub fn subkeys(&self) -> impl Iterator<Item = Subkey<'a>> + use<'a> {
        let mut rest = self.subkeys;
        core::iter::from_fn(move || Subkey::take(&mut rest))
    }
}

impl FormatError {
    /// The cause and the fix.
    pub fn message(self) -> &'static str {
        match self {
            Self::NotSigned => "it is not a signed TA: sign its ELF file",
            Self::UnsupportedKind => "it is of an old or unknown kind: sign its ELF file again",
            Self::WrongLength => "it is not as long as its header says: copy it again",
        }
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl core::error::Error for FormatError {}
