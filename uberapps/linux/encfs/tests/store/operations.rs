//! What a file system does, when nothing goes wrong.

use std::time::{Duration, UNIX_EPOCH};

use libc::{S_IFDIR, S_IFLNK, S_IFREG};
use ravelin_encfs_linux::{Changes, Directory, Disk, Name, NewInode, Options, ROOT, Volume};

use crate::workload::*;
use ravelin_encfs_linux_fake::{BLOCK, Key, Model, Random};

#[test]
fn random_operations_do_what_the_hosts_file_system_does() {
    for seed in 1..=4 {
        let (host, store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let disk = || Box::new(Directory::open(store.path()).unwrap());
        let open = || Volume::open(disk(), Key::new(&[1; 32])).unwrap();
        let (mut volume, mut random, mut tree) = (open(), Random(seed), Tree::new());
        for _ in 0..300 {
            let step = Step::random(&mut random, &tree, if seed % 2 == 0 { 4 } else { 300 });
            let (ours, theirs) = (step.on(&mut volume), step.on_host(host.path()));
            assert_eq!(
                ours.is_ok(),
                theirs.is_ok(),
                "{step:?}: {ours:?}, {theirs:?}"
            );
            match random.below(30) {
                0 => volume = open(),
                1 => volume.commit().unwrap(),
                _ => {}
            }
            tree = tree_on_host(host.path());
            assert!(tree_of(&mut volume) == tree, "after {step:?}");
        }
    }
}

#[test]
fn sparse_file_takes_room_only_for_its_data_and_cuts_at_every_level() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let file = put(&mut volume, "sparse", b"");
    let offsets = [0, 1 << 19, 1 << 26, 1 << 33, (1 << 42) - 4];
    for offset in offsets {
        volume.write(file, offset, b"data").unwrap();
    }
    let too_far = volume.write(file, (1 << 42) - 3, b"data").unwrap_err();
    assert_eq!(too_far.raw_os_error(), Some(libc::EFBIG));
    for (count, offset) in offsets.into_iter().enumerate().rev() {
        resize(&mut volume, file, offset + 2).unwrap();
        resize(&mut volume, file, 1 << 42).unwrap();
        volume = disk.open().unwrap();
        for (index, at) in offsets.into_iter().enumerate() {
            let expected =
                [b"data", b"da\0\0", b"\0\0\0\0"][(index.cmp(&count) as i8 + 1) as usize];
            assert_eq!(volume.read(file, at, 4).unwrap(), expected);
        }
        let allocated = volume.allocated(&volume.attributes(file).unwrap());
        assert_eq!(allocated, ((count + 1) * BLOCK) as u64);
    }
    assert!(disk.state().used_blocks() < 400);
}

#[test]
fn held_file_outlives_its_name_and_then_gives_its_room_back() {
    let mut disk = Model::default();
    let mut volume = disk.open().unwrap();
    let file = put(&mut volume, "file", b"one");
    volume.hold(file);
    volume.remove(ROOT, b"file", false).unwrap();
    volume.commit().unwrap();
    volume.write(file, 3, b" two").unwrap();
    assert_eq!(volume.read(file, 0, 99).unwrap(), b"one two");

    let mut after_a_cut = Model::with(disk.state().files());
    assert!(tree_of(&mut after_a_cut.open().unwrap()).is_empty());
    assert_eq!(after_a_cut.data_files().unwrap(), []);
    volume.release(file, 1);
    volume.commit().unwrap();
    assert_eq!(disk.data_files().unwrap(), []);
}

#[test]
fn attributes_long_names_and_large_directories_survive_and_never_show() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let (name, target) = ("secret".repeat(43), "secret".repeat(683));
    let link = NewInode {
        mode: S_IFLNK,
        target: &target.as_bytes()[..4095],
        ..NewInode::default()
    };
    let link = volume.make(ROOT, b"link", link).unwrap();
    let too_long = make(&mut volume, &name[..256], S_IFREG).unwrap_err();
    assert_eq!(too_long.raw_os_error(), Some(libc::ENAMETOOLONG));
    put(&mut volume, &name[..255], target.as_bytes());
    let many = make(&mut volume, "many", S_IFDIR).unwrap();
    let time = UNIX_EPOCH - Duration::new(86_400, 5);
    let (mode, gid, atime) = (Some(0o2750), Some(70), Some(time.into()));
    volume
        .set(
            many,
            Changes {
                mode,
                gid,
                atime,
                ..Changes::default()
            },
        )
        .unwrap();
    for index in 0..20_000 {
        make(&mut volume, &format!("many/{index}"), S_IFREG).unwrap();
    }
    for bytes in disk.state().files().values() {
        assert!(!String::from_utf8_lossy(bytes).contains("secret"));
    }

    let mut volume = disk.open().unwrap();
    assert_eq!(get(&mut volume, &name[..255]).unwrap(), target.as_bytes());
    assert_eq!(volume.target(link).unwrap().len(), 4095);
    assert_eq!(volume.list(many).count(), 20_000);
    let inode = volume.attributes(many).unwrap();
    assert_eq!((inode.mode, inode.atime.into()), (S_IFDIR | 0o2750, time));
    assert_eq!(
        volume
            .attributes(find(&volume, "many/7").unwrap())
            .unwrap()
            .gid,
        70
    );
}

#[test]
fn rewriting_a_file_for_ever_takes_bounded_room() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let file = put(&mut volume, "file", &[1; 8 * BLOCK]);
    for round in 0..1000 {
        volume
            .write(file, round % 8 * BLOCK as u64, &[2; BLOCK])
            .unwrap();
        volume.commit().unwrap();
    }
    let mut files = disk.state().files();
    files.remove(&Name::Reserve);
    assert!(
        files
            .values()
            .map(|bytes| bytes.len() / BLOCK)
            .sum::<usize>()
            < 300
    );
}

#[test]
fn store_is_locked_once_and_a_link_in_it_is_not_followed() {
    let (store, outside) = (
        tempfile::tempdir().unwrap(),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let [mut first, second] = [(); 2].map(|()| Directory::open(store.path()).unwrap());
    assert!(first.is_empty().unwrap() && first.try_lock().unwrap() && !second.try_lock().unwrap());
    for name in ["journal", "7.data"] {
        std::os::unix::fs::symlink(outside.path(), store.path().join(name)).unwrap();
    }
    assert!(first.write(Name::Data(7), 0, b"x").is_err() && !first.is_empty().unwrap());
    assert!(first.write(Name::Journal, 0, b"x").is_ok());
    assert!(store.path().join("journal.misplaced").is_symlink());
    assert_eq!(std::fs::read(outside.path()).unwrap(), b"");
}

#[test]
fn names_and_link_targets_cannot_outgrow_the_memory() {
    let (disk, memory) = (Model::default(), Some(1 << 20));
    let open = || {
        disk.open_with(Options {
            memory,
            ..Options::default()
        })
        .unwrap()
    };
    let link = |volume: &mut Volume, name: usize| {
        let new = NewInode {
            mode: S_IFLNK,
            target: &[b'x'; 4095],
            ..NewInode::default()
        };
        volume.make(ROOT, name.to_string().as_bytes(), new)
    };
    let mut volume = open();
    let refused = (0..256)
        .find(|&name| link(&mut volume, name).is_err())
        .unwrap();
    assert!(refused > 30);
    let mut volume = open();
    assert_eq!(
        link(&mut volume, refused).unwrap_err().raw_os_error(),
        Some(libc::ENOSPC)
    );
    assert!(volume.rename((ROOT, b"0"), (ROOT, b"longer"), 0).is_err());
    volume.remove(ROOT, b"0", false).unwrap();
    link(&mut volume, 0).unwrap();
}
