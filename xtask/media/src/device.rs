//! What follows the boot partition on a Debian device's card: the TEE's store, a root for each
//! slot, and the data partition.

use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use ravelin_boot_slots::{Roots, Slot};
use ravelin_tool_config::Size;

use super::ALIGNMENT;
use super::disk::{Disk, SECTOR};

pub const STORE_SECTORS: u32 = 32 * ALIGNMENT;
const LEAST_DATA_SECTORS: u32 = 32 * ALIGNMENT;

/// The size of the smallest card with these roots.
pub fn least_sectors(roots: &Roots) -> u64 {
    u64::from(roots.data_start()) + u64::from(LEAST_DATA_SECTORS)
}

/// The first root of a card.
pub struct FirstRoot<'a> {
    /// Its bytes, which follow the signed image in ravelin.img.
    pub bytes: &'a [u8],
    /// The room for each root. The default leaves this one room to double.
    pub room: Option<Size>,
}

impl FirstRoot<'_> {
    /// Places the roots and the store after a boot partition that ends at `boot_end`.
    pub(super) fn place(&self, boot_end: u32) -> Result<Roots> {
        const DEFAULT_ROOM: u64 = 768 << 20;
        let size = self.bytes.len() as u64;
        let Size(room) = self.room.unwrap_or(Size(DEFAULT_ROOM.max(2 * size)));
        ensure!(
            room >= size,
            "the root takes {} MiB: raise --root-size, or list fewer packages",
            size.div_ceil(1 << 20)
        );
        Roots::new(boot_end + STORE_SECTORS, room)
            .context("a card must be smaller than 2 TiB: lower --root-size")
    }

    pub(super) fn write(&self, disk: &Disk, roots: &Roots) -> Result<()> {
        let write = |sector: u32, bytes| disk.0.write_all_at(bytes, u64::from(sector) * SECTOR);
        write(roots.root(Slot::A).start, self.bytes)
            .and_then(|()| write(roots.mark(), &Roots::UNFORMATTED))
            .context("cannot write the card's image")
    }
}
