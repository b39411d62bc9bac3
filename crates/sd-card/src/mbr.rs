//! The partition table in a card's first sector.

use crate::SECTOR_SIZE;
use core::ops::Range;

const TABLE: usize = 446;
const SIGNATURE: [u8; 2] = [0x55, 0xAA];
/// FAT12, FAT16 and FAT32 in their several forms, and the EFI system partition.
const FAT_KINDS: [u8; 7] = [0x01, 0x04, 0x06, 0x0B, 0x0C, 0x0E, 0xEF];

/// A primary partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Partition {
    /// Its type byte.
    pub kind: u8,
    /// Where the table says it lies, which may be off the card.
    pub sectors: Range<u32>,
}

/// The primary partitions in table order: none if the sector holds no table.
pub fn partitions(first_sector: &[u8; SECTOR_SIZE]) -> impl Iterator<Item = Partition> {
    let (entries, signature) = first_sector[TABLE..].as_chunks::<16>();
    entries.iter().filter_map(move |&entry| {
        let entry = u128::from_le_bytes(entry);
        let (kind, start, length) = ((entry >> 32) as u8, entry >> 64, entry >> 96);
        let sectors = start as u32..(start as u32).saturating_add(length as u32);
        (signature == SIGNATURE && kind != 0 && length != 0).then_some(Partition { kind, sectors })
    })
}

/// The sectors of the first FAT partition, where the Pi looks for its firmware.
pub fn boot_partition(first_sector: &[u8; SECTOR_SIZE]) -> Option<Range<u32>> {
    let partition = partitions(first_sector).find(|entry| FAT_KINDS.contains(&entry.kind))?;
    Some(partition.sectors)
}
