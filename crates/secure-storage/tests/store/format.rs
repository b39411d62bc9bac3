//! Stores written by released versions stay readable.

use ravelin_secure_storage::{Error, Mark, RamAnchor, RamMedium, Store};
use ravelin_secure_storage_fake::{ALICE, BOB, Contents, Random, SECRET, contents, root};

/// The anchor's mark, then the medium.
const FORMAT_1: &[u8] = include_bytes!("../fixtures/format-1.bin");

fn fixture_contents() -> Contents {
    let object = |index: u8| {
        let owner = [ALICE, BOB][usize::from(index % 2)];
        let data = Random(index.into()).bytes(usize::from(index) * 200);
        ((owner, vec![b'a' + index; index.into()]), data)
    };
    (0..6).map(object).collect()
}

fn open<const BLOCK: usize>(
    fixture: &mut [u8],
) -> Result<Store<RamMedium<'_>, RamAnchor, BLOCK>, Error> {
    let (mark, medium) = fixture.split_first_chunk_mut().unwrap();
    let entropy = |bytes: &mut [u8]| bytes.fill(0x77);
    Store::open(RamMedium(medium), RamAnchor(Mark(*mark)), &SECRET, entropy)
}

#[test]
fn format_1_is_read_and_changed() {
    let mut fixture = FORMAT_1.to_vec();
    let mut store = open::<512>(&mut fixture).unwrap();
    let mut expected = fixture_contents();
    assert_eq!(contents(&mut store), expected);
    store.put(BOB, b"b", b"new").unwrap();
    expected.insert((BOB, b"b".to_vec()), b"new".to_vec());
    assert_eq!(contents(&mut store), expected);
}

#[test]
fn other_version_or_block_size_is_refused() {
    let mut fixture = FORMAT_1.to_vec();
    assert_eq!(open::<1024>(&mut fixture).err(), Some(Error::Unsupported));
    for root in [0, 512] {
        fixture[size_of::<Mark>() + root + b"RVLSTORE".len()] = 2;
    }
    assert_eq!(open::<512>(&mut fixture).err(), Some(Error::Unsupported));
}

#[test]
fn root_is_plain_aes_gcm_under_the_documented_key() {
    let stored = &FORMAT_1[size_of::<Mark>()..][..512];
    let mut block = stored.to_vec();
    root::reseal(&mut block, &root::open(stored).try_into().unwrap());
    assert_eq!(block, stored);
}
