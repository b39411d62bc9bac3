//! Parts of an image that a loader or a shim of another release may read.

use ravelin_abi::display::Request;
use ravelin_abi::tee::Header;
use ravelin_abi::tree::Change;
use ravelin_abi::trusted_os::{Item, find_bundle, read_bundle, write_bundle};
use zerocopy::{FromBytes, IntoBytes};

#[test]
fn a_released_tee_header_reads_back() {
    let header = Header::read_from_bytes(include_bytes!("fixtures/tee-header-1.bin")).unwrap();
    assert_eq!(
        (header.magic, header.name.as_str()),
        (Header::MAGIC, "trusted-os")
    );
    assert_eq!((header.base, header.memory_size), (0xd000_0000, 31 << 20));
    assert_eq!((header.threads, header.flags), (8, Header::OPTEE));
}

#[test]
fn each_tree_change_keeps_its_released_bytes() {
    let kinds = [
        Change::REMOVE_RANGE,
        Change::REMOVE_COMPATIBLE,
        Change::ADD_DEVICE,
        Change::RESERVE_PINS,
        Change::ADD_FIRMWARE,
    ];
    let changes = kinds.map(|kind| Change::new(kind, 0x3f00_2000, 0x1000, "vendor,device"));
    assert_eq!(
        changes.as_bytes(),
        include_bytes!("fixtures/tree-changes-1.bin")
    );
}

#[test]
fn bundle_of_format_1_is_read_past_an_unknown_item_and_a_later_format_is_not() {
    let items = [
        Item::Key {
            exponent: &65537_u64.to_be_bytes(),
            modulus: b"modulus",
        },
        Item::Ta {
            uuid: &[7; 16],
            elf: b"elf",
        },
        Item::StoreEpoch(5),
    ];
    let mut written = b"kernel".to_vec();
    write_bundle(items, &mut written);
    for mut part in [include_bytes!("fixtures/bundle-1.bin").to_vec(), written] {
        assert!(read_bundle(find_bundle(&part).unwrap()).eq(items));
        assert_eq!(find_bundle(&part[7..]), None);
        let format = part.len() - 12;
        part[format] = 2;
        assert_eq!(find_bundle(&part), None);
    }
}

#[test]
fn a_released_display_request_reads_back() {
    let (request, _) = Request::read_from_prefix(include_bytes!("fixtures/display-1.bin")).unwrap();
    assert_eq!((request.width.get(), request.height.get()), (1280, 720));
}
