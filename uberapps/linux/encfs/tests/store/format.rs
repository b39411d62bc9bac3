//! Stores of every released format still open.

use std::fs;
use std::path::Path;

use ravelin_encfs::protocol::{Header, Policy};
use ravelin_encfs::recovery::store_key;
use ravelin_encfs_linux::{Directory, Volume, header};
use tempfile::TempDir;
use zerocopy::FromBytes;

use crate::workload::*;
use ravelin_encfs_linux_fake::Key;

/// The seed of the recovery key.
const OWNER: [u8; 32] = [1; 32];

/// Opens a copy of a fixture with the key in its recovery copy.
fn open(fixture: &str) -> (Volume, Policy, TempDir) {
    let store = tempfile::tempdir().unwrap();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for file in fs::read_dir(fixtures.join(fixture))
        .unwrap()
        .map(Result::unwrap)
    {
        fs::copy(file.path(), store.path().join(file.file_name())).unwrap();
    }
    let mut disk = Directory::open(store.path()).unwrap();
    let header = Header::read_from_prefix(&header::read(&mut disk).unwrap()[0])
        .unwrap()
        .0;
    assert!(header.policy.is_known());
    let key = Key::new(&store_key(&header, &OWNER).unwrap());
    (
        Volume::open(Box::new(disk), key).unwrap(),
        header.policy,
        store,
    )
}

/// The library made it on a host. Its blob is a stand-in, as the micro-TPM has fixtures of its own.
#[test]
fn format_2_opens_with_its_recovery_copy() {
    let (mut volume, policy, _store) = open("format-2");
    assert!(policy.version == 2 && policy.pcrs == Policy::SIGNER);
    assert_eq!(get(&mut volume, "file").unwrap(), b"hello\n");
}

/// `ravelin encfs` made it in a guest, and was killed with its last operations in the journal.
#[test]
fn format_1_opens_with_its_recovery_copy() {
    let (mut volume, policy, _store) = open("format-1");
    assert!(policy.version == 1 && policy.pcrs == 0x2ff);
    let tree = tree_of(&mut volume);
    assert_eq!(
        Vec::from_iter(tree.keys()),
        ["folder", "folder/file", "hard", "late", "link", "sparse"]
    );
    assert_eq!(tree["hard"], (libc::S_IFREG, 2, b"hello\n".to_vec()));
    assert_eq!(tree["link"].2, b"folder/file");
    assert_eq!(tree["late"].2, b"jour");
    assert!(tree["sparse"].2 == [&vec![0; 600_000][..], b"end\n"].concat());
    let file = volume.attributes(find(&volume, "hard").unwrap()).unwrap();
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    assert_eq!(
        (file.mode & 0o7777, file.uid, file.gid, file.mtime),
        (0o640, 12, 34, time.into())
    );
}
