//! Reading partition tables.

use ravelin_sd_card::{boot_partition, partitions};

fn table(entries: &[(u8, u32, u32)]) -> [u8; 512] {
    let mut sector = [0; 512];
    for (entry, (kind, start, length)) in sector[446..].chunks_mut(16).zip(entries) {
        entry[4] = *kind;
        entry[8..12].copy_from_slice(&start.to_le_bytes());
        entry[12..].copy_from_slice(&length.to_le_bytes());
    }
    sector[510..].copy_from_slice(&[0x55, 0xAA]);
    sector
}

#[test]
fn boot_partition_is_the_first_fat_entry() {
    let sector = table(&[(0x83, 64, 64), (0, 0, 0), (0x0C, 8192, 100), (6, 9000, 8)]);
    assert_eq!(boot_partition(&sector), Some(8192..8292));
    assert_eq!(partitions(&sector).count(), 3);
}

#[test]
fn sector_without_a_signature_has_no_partitions() {
    let mut sector = table(&[(0x0C, 8192, 100)]);
    sector[511] = 0;
    assert_eq!(partitions(&sector).count(), 0);
}

#[test]
fn overlong_partition_does_not_wrap() {
    let sector = table(&[(0x0C, 8192, u32::MAX)]);
    assert_eq!(boot_partition(&sector), Some(8192..u32::MAX));
}
