//! The firmware's device tree or ATAGS, as the loader edits them for the guest.

use std::ops::Range;
use std::sync::LazyLock;

use dtoolkit::model::DeviceTree;
use ravelin_abi::tree::Change;
use ravelin_loader::nodes::{Widths, get};
use ravelin_loader::{BootData, MAX_BOOT_DATA, Plan, parse_tree};
use ravelin_loader_fake as samples;

use super::overlap;
use crate::Target;

pub const TARGETS: &[Target] = &[
    Target {
        name: "tree-loader",
        asserts: "the guest's device tree is whole, and reserves the hypervisor's memory",
        run: |bytes| guest_view(bytes, &PLAN),
        seeds: || {
            let tree = samples::firmware_tree();
            vec![
                BootData::parse(&tree).unwrap().for_guest(&PLAN).unwrap().1,
                tree,
            ]
        },
        quick_runs: 1000,
    },
    Target {
        name: "tree-tool",
        asserts: "the tool takes a device tree only if it names the board, and the loader takes it too",
        run: |bytes| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            let is_taken =
                ravelin_tool::linux::read_device_tree(file.path(), &["board"], MAX_BOOT_DATA)
                    .is_ok();
            assert!(!is_taken || bytes.windows(5).any(|it| it == b"board"));
            assert!(!is_taken || matches!(BootData::parse(bytes), Ok(BootData::Tree(_))));
            is_taken
        },
        seeds: || {
            let mut tree = DeviceTree::from_fdt(&parse_tree(&samples::firmware_tree()).unwrap());
            ravelin_loader::nodes::set(&mut tree.root, "compatible", "board");
            vec![tree.to_dtb()]
        },
        quick_runs: 300,
    },
    Target {
        name: "tree-atags",
        asserts: "the guest's ATAGS end, and no bank of theirs holds the hypervisor's memory",
        run: |bytes| guest_view(bytes, &PLAN),
        seeds: || {
            let tags = samples::atags();
            vec![
                BootData::parse(&tags).unwrap().for_guest(&PLAN).unwrap().1,
                tags,
            ]
        },
        quick_runs: 2000,
    },
];

static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    samples::plan(&[
        Change::new(Change::REMOVE_RANGE, 0x3f00_2000, 0x1000, ""),
        Change::new(Change::REMOVE_COMPATIBLE, 0, 0, "old,display"),
        Change::new(Change::ADD_DEVICE, 0x4000_0000, 0x1000, "ravelin,doorbell"),
        Change::new(Change::RESERVE_PINS, 17, 1, "pins"),
        Change::new(Change::ADD_FIRMWARE, 0, 0, "linaro,optee-tz"),
    ])
});

pub fn guest_view(bytes: &[u8], plan: &Plan) -> bool {
    let edit = |data: BootData| data.ram().and_then(|_| data.for_guest(plan));
    let Ok((_, edited)) = BootData::parse(bytes).and_then(edit) else {
        return false;
    };
    match BootData::parse(&edited).expect("the guest cannot read it") {
        BootData::Tree(_) => _ = check_reserved(&edited, &plan.reserved),
        _ => check_banks(&edited, &plan.reserved),
    }
    true
}

/// Asserts that a guest's tree is whole and reserves this memory.
pub fn check_reserved(blob: &[u8], reserved: &Range<u64>) -> DeviceTree {
    let tree = DeviceTree::from_fdt(&parse_tree(blob).expect("the guest's tree is damaged"));
    let list = tree.find_node("/reserved-memory").unwrap();
    let ours = tree
        .find_node(&format!("/reserved-memory/ravelin@{:x}", reserved.start))
        .expect("no reservation");
    assert_eq!(
        Widths::of(list)
            .ranges(get(ours, "reg").unwrap())
            .next()
            .as_ref(),
        Some(reserved)
    );
    assert!(get(ours, "no-map").is_some());
    tree
}

fn check_banks(list: &[u8], reserved: &Range<u64>) {
    const MEMORY: u64 = 0x5441_0002;
    let words = Vec::from_iter(
        list.as_chunks()
            .0
            .iter()
            .map(|&word| u64::from(u32::from_le_bytes(word))),
    );
    let mut rest = &words[..];
    while rest != [0, 0] {
        if let [_, MEMORY, size, start, ..] = *rest {
            assert!(!overlap(&(start..start + size), reserved));
        }
        assert!(rest[0] >= 2);
        rest = &rest[rest[0] as usize..];
    }
}
