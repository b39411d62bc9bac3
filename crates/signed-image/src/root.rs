//! The part that vouches for a root file system, which is too large to be a part itself.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::Digest;

const FORMAT: u32 = 1;

/// The bytes of a [`Kind::ROOT`](crate::Kind::ROOT) part.
///
/// In an image's file the root follows the signed image. It is a file system and then its
/// dm-verity tree: format 1, SHA-512, no salt and no superblock.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned,
)]
#[repr(C)]
pub struct Root {
    format: U32,
    data_blocks: U32,
    size: U64,
    /// The hash at the top of the tree.
    pub root_hash: Digest,
    /// The SHA-512 of the file system and the tree together, which can be checked as they arrive.
    pub digest: Digest,
}

#[cfg(feature = "defmt")]
impl defmt::Format for Root {
    fn format(&self, f: defmt::Formatter) {
        defmt::write!(f, "Root {{ {=u64} bytes }}", self.size());
    }
}

impl Root {
    /// The size of the file system's blocks, and of the tree's.
    pub const BLOCK_SIZE: u64 = 4096;

    /// Describes `bytes`, whose first `data_blocks` blocks are the file system.
    pub fn new(bytes: &[u8], data_blocks: u32, root_hash: Digest) -> Self {
        Self {
            format: FORMAT.into(),
            data_blocks: data_blocks.into(),
            size: (bytes.len() as u64).into(),
            root_hash,
            digest: crate::digest(bytes),
        }
    }

    /// Reads a part. `None` if it is of a format that this release does not know.
    pub fn parse(part: &[u8]) -> Option<Self> {
        let root = Self::read_from_bytes(part).ok()?;
        (root.format == FORMAT).then_some(root)
    }

    /// How many blocks the file system has. The tree starts at the next one.
    pub fn data_blocks(&self) -> u64 {
        self.data_blocks.get().into()
    }

    /// The size in bytes of the file system and the tree together.
    pub fn size(&self) -> u64 {
        self.size.get()
    }
}
