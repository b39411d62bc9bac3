//! What the firmware says about the board: a device tree, or ATAGS.

use alloc::vec::Vec;
use core::ops::Range;

use dtoolkit::fdt::Fdt;

use crate::{Error, Plan, TreeError, atags, parse_tree, tree};

/// The largest device tree that [`BootData`]'s loaders make room for. The Pi's are under 40 KiB.
pub const MAX_BOOT_DATA: usize = 256 << 10;

/// Linux wants ATAGS in the first 16 KiB of RAM, and the first page holds the waiting cores.
const ATAGS_OFFSET: u64 = 0x1000;
const MAX_ATAGS: usize = 0x3000;

/// The firmware's description of the board.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum BootData<'a> {
    /// A device tree.
    Tree(Fdt<'a>),
    /// ATAGS, which only a 32-bit kernel can use.
    Atags(&'a [u8]),
}

impl<'a> BootData<'a> {
    /// Checks whichever of the two starts `bytes`. It allocates nothing.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        match parse_tree(bytes) {
            Ok(tree) => Ok(Self::Tree(tree)),
            Err(TreeError::NotATree) if atags::are_at(bytes) => Ok(Self::Atags(bytes)),
            Err(TreeError::NotATree) => Err(Error::NoDeviceTree),
            Err(TreeError::Damaged(offset)) => Err(Error::DamagedTree { offset }),
            Err(TreeError::Truncated(_)) => Err(Error::DamagedBootData),
        }
    }

    /// The first bank of RAM. It allocates nothing.
    pub fn ram(self) -> Result<Range<u64>, Error> {
        let ram = match self {
            Self::Tree(tree) => tree::ram(tree),
            Self::Atags(bytes) => atags::ram(bytes)?,
        };
        ram.filter(|ram| !ram.is_empty()).ok_or(Error::NoMemory)
    }

    /// The guest's version of it, and where that goes.
    pub fn for_guest(self, plan: &Plan<'_>) -> Result<(u64, Vec<u8>), Error> {
        match self {
            Self::Tree(tree) => Ok((plan.tree_address, tree::edit(tree, plan)?)),
            Self::Atags(_) if plan.is_64_bit => Err(Error::NoDeviceTree),
            Self::Atags(bytes) => {
                let edited = Some(atags::edit(bytes, plan)?).filter(|list| list.len() <= MAX_ATAGS);
                Ok((
                    self.ram()?.start + ATAGS_OFFSET,
                    edited.ok_or(Error::DamagedBootData)?,
                ))
            }
        }
    }
}
