//! A one-sector record that shows when it is torn: a tag, a format, a body and a checksum.

use ravelin_signed_image::digest;
use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Error, SECTOR_SIZE, Sector};

const FORMAT: u16 = 1;
const CHECKSUM_SIZE: usize = 16;
const CHECKED_SIZE: usize = SECTOR_SIZE - CHECKSUM_SIZE;

/// The start of every record.
#[derive(Clone, Debug, PartialEq, Eq, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub(crate) struct Tag {
    magic: [u8; 8],
    format: U16,
}

impl Tag {
    pub fn new(magic: [u8; 8]) -> Self {
        Self {
            magic,
            format: FORMAT.into(),
        }
    }
}

/// Fills in the checksum.
pub(crate) fn seal(sector: &mut Sector) {
    let (checked, checksum) = sector.split_at_mut(CHECKED_SIZE);
    checksum.copy_from_slice(&digest(checked)[..CHECKSUM_SIZE]);
}

/// Whether `sector` is a whole record of this kind. One in a later format is an error, so that it
/// is never overwritten as if it were torn.
pub(crate) fn is_intact(sector: &Sector, magic: [u8; 8]) -> Result<bool, Error> {
    let (checked, checksum) = sector.split_at(CHECKED_SIZE);
    match Tag::ref_from_prefix(checked) {
        Ok((tag, _)) if tag.magic == magic && digest(checked).starts_with(checksum) => {
            match tag.format.get() {
                FORMAT => Ok(true),
                other => Err(Error::UnknownFormat(other)),
            }
        }
        _ => Ok(false),
    }
}
