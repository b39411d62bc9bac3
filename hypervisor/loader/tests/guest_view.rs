//! What a guest is told, from a small firmware tree and from ATAGS.

use dtoolkit::{Node, Property};
use ravelin_abi::tree::Change;
use ravelin_loader::{BootData, Error, Plan, parse_tree};
use ravelin_loader_fake::*;
use ravelin_signed_image::Kind;

#[test]
fn the_tree_gains_our_memory_and_loses_withheld_devices() {
    let plan = plan(&[
        Change::new(Change::REMOVE_RANGE, 0x3f00_2000, 0x1000, ""),
        Change::new(Change::REMOVE_COMPATIBLE, 0, 0, "old,display"),
        Change::new(Change::ADD_DEVICE, 0x4000_0000, 0x1000, "ravelin,doorbell"),
        Change::new(Change::RESERVE_PINS, 17, 1, "pins"),
    ]);
    let (_, bytes) = BootData::parse(&firmware_tree())
        .unwrap()
        .for_guest(&plan)
        .unwrap();
    let tree = parse_tree(&bytes).unwrap();
    let get = |path, name| Some(tree.find_node(path)?.property(name)?.value().to_vec());
    assert_eq!(
        get("/reserved-memory/ravelin@7e00000", "reg"),
        Some(cells(&[0x7e0_0000, 0x40_0000]))
    );
    assert_eq!(
        get("/ravelin-doorbell@40000000", "reg"),
        Some(cells(&[0x4000_0000, 0x1000]))
    );
    assert_eq!(
        get("/soc/gpio", "gpio-reserved-ranges"),
        Some(cells(&[17, 1]))
    );
    assert_eq!(
        get("/chosen", "bootargs").unwrap(),
        b"ours \"a b\" theirs -- single\0"
    );
    assert_eq!(
        get("/chosen", "linux,initrd-start"),
        Some(cells(&[0, 0x7c0_0000]))
    );
    let soc = tree.find_node("/soc").unwrap();
    let kept: Vec<_> = soc
        .children()
        .map(|child| child.name().to_owned())
        .collect();
    assert_eq!(kept, ["uart@7e001000", "dsi@7e002800", "gpio"]);
    assert!(get("/aliases", "gpu").is_none() && get("/aliases", "serial0").is_some());
}

#[test]
fn atags_get_a_bank_on_each_side_of_our_memory() {
    let (address, bytes) = BootData::parse(&atags())
        .unwrap()
        .for_guest(&plan(&[]))
        .unwrap();
    let words: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let banks = [
        4,
        0x5441_0002,
        126 << 20,
        0,
        4,
        0x5441_0002,
        126 << 20,
        130 << 20,
    ];
    assert_eq!((address, &words[2..10]), (0x1000, &banks[..]));
}

#[test]
fn parts_that_overlap_or_leave_ram_are_refused() {
    let refusal = |initramfs_at, ram| Plan::new(&image(&[], initramfs_at), ram, 4 * MIB).err();
    let misfit = |kind, address, ram_end| {
        Some(Error::DoesNotFit {
            kind,
            address,
            ram_end,
        })
    };
    assert_eq!(
        refusal(127 * MIB, RAM),
        misfit(Kind::INITRAMFS, 127 * MIB, RAM.end)
    );
    assert_eq!(
        refusal(3 * MIB, RAM),
        misfit(Kind::INITRAMFS, 3 * MIB, RAM.end)
    );
    assert_eq!(
        refusal(32 * MIB, RAM),
        misfit(Kind::GUEST_KERNEL, 32 * MIB, RAM.end)
    );
    assert_eq!(
        refusal(124 * MIB, 0..129 * MIB),
        misfit(Kind::HYPERVISOR, 128 * MIB, 129 * MIB)
    );
}

#[test]
fn a_change_from_a_later_release_is_refused() {
    let edited = BootData::parse(&firmware_tree())
        .unwrap()
        .for_guest(&plan(&[Change::new(999, 0, 0, "")]));
    assert_eq!(
        edited.err(),
        Some(Error::Unusable(Kind::DEVICE_TREE_CHANGES))
    );
}

#[test]
fn boot_data_that_is_cut_or_damaged_anywhere_never_panics() {
    let plan = plan(&[Change::new(Change::REMOVE_RANGE, 0x3f00_2000, 0x1000, "")]);
    let boot = |bytes: &[u8]| {
        BootData::parse(bytes).and_then(|data| data.ram().and(data.for_guest(&plan)))
    };
    for whole in [firmware_tree(), atags()] {
        for at in 0..whole.len() {
            assert!(boot(&whole[..at]).is_err(), "cut at {at}");
            for value in [0, 3, 0xff] {
                let mut bytes = whole.clone();
                bytes[at] = value;
                let _ = boot(&bytes);
            }
        }
    }
}
