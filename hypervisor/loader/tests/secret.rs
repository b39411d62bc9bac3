//! A secret in the firmware's device tree.

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use ravelin_loader::nodes::set;
use ravelin_loader::secret::{self, PROPERTY, ZEROS_PROPERTY};
use ravelin_loader::{BootData, Error, parse_tree};
use ravelin_loader_fake::{firmware_tree, plan};

fn tree_with(properties: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tree = DeviceTree::from_fdt(&parse_tree(&firmware_tree()).unwrap());
    let chosen = DeviceTreeNode::new_unchecked("chosen");
    let chosen = tree.root.add_child_mut(chosen);
    for &(name, value) in properties {
        set(chosen, name, value);
    }
    tree.to_dtb()
}

fn find(properties: &[(&str, &[u8])]) -> Result<Option<[u8; 32]>, Error> {
    secret::find(parse_tree(&tree_with(properties)).unwrap()).map(Option::<&_>::copied)
}

#[test]
fn secret_is_32_bytes_and_zeros_count_only_where_they_are_meant() {
    assert_eq!(find(&[]), Ok(None));
    assert_eq!(find(&[(PROPERTY, &[7; 32])]), Ok(Some([7; 32])));
    assert_eq!(find(&[(PROPERTY, &[7; 31])]), Err(Error::SecretSize));
    assert_eq!(find(&[(PROPERTY, &[0; 32])]), Ok(None));
    assert_eq!(find(&[(ZEROS_PROPERTY, &[])]), Ok(None));
    let meant = [(PROPERTY, &[0; 32][..]), (ZEROS_PROPERTY, &[])];
    assert_eq!(find(&meant), Ok(Some([0; 32])));
}

#[test]
fn guests_tree_lacks_the_secret() {
    let firmware = tree_with(&[(PROPERTY, &[7; 32])]);
    let guests = BootData::parse(&firmware).unwrap().for_guest(&plan(&[]));
    let holds_secret = |tree: &[u8]| tree.windows(32).any(|bytes| bytes == [7; 32]);
    assert!(holds_secret(&firmware) && !holds_secret(&guests.unwrap().1));
}

/// The expected bytes are from Python's `hashlib`.
#[test]
fn a_device_keeps_its_id() {
    let id = 0xc904_e85b_138c_6539_669c_3935_805e_8048_u128;
    assert_eq!(secret::device_id(&[7; 32]), id.to_be_bytes());
}
