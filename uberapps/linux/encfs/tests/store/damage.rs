//! Someone changes the store while it is not mounted.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use ravelin_encfs_linux::{Directory, Name, ROOT, Volume, header, is_damage};

use crate::workload::*;
use ravelin_encfs_linux_fake::{BLOCK, Files, Key, Model, Random};

type Edit<'a> = &'a dyn Fn(&mut Vec<u8>);

const NAMES: [&str; 3] = ["first", "second", "third"];

fn contents(index: usize) -> Vec<u8> {
    Random(index as u64 + 1).bytes(3 * BLOCK)
}

/// Three files, each in a commit of its own, and their data files.
pub fn store() -> (Files, [Name; 3]) {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let data = [0, 1, 2].map(|index| {
        let file = put(&mut volume, NAMES[index], &contents(index));
        volume.commit().unwrap();
        Name::Data(volume.attributes(file).unwrap().place)
    });
    (disk.state().files(), data)
}

pub fn edited(files: &Files, name: Name, edit: impl FnOnce(&mut Vec<u8>)) -> Files {
    let mut files = files.clone();
    edit(Arc::make_mut(files.get_mut(&name).unwrap()));
    files
}

/// Which files read back. The others must give an error.
pub fn readable(files: Files) -> [bool; 3] {
    let mut volume = Model::with(files).open().unwrap();
    [0, 1, 2].map(|index| {
        let read = get(&mut volume, NAMES[index]);
        assert!(
            read.as_ref()
                .map_or_else(is_damage, |bytes| *bytes == contents(index))
        );
        read.is_ok()
    })
}

#[test]
fn damage_to_any_block_fails_its_file_alone() {
    let (files, [first, second, _]) = store();
    assert_eq!(readable(files.clone()), [true; 3]);
    // The last of the four holds the pointers.
    assert_eq!(files[&first].len(), 4 * BLOCK);
    for block in 0..4 {
        let (range, next) = (block * BLOCK..(block + 1) * BLOCK, (block + 1) % 4 * BLOCK);
        let edits: [Edit; 5] = [
            &|bytes| bytes[range.start + 1000] ^= 1,
            &|bytes| bytes[range.clone()].fill(0),
            &|bytes| bytes.truncate(range.start),
            &|bytes| bytes.copy_within(next..next + BLOCK, range.start),
            &|bytes| bytes[range.clone()].copy_from_slice(&files[&second][range.clone()]),
        ];
        for edit in edits {
            assert_eq!(readable(edited(&files, first, edit)), [false, true, true]);
        }
    }
    let mut swapped = files.clone();
    swapped.extend([
        (first, files[&second].clone()),
        (second, files[&first].clone()),
    ]);
    assert_eq!(readable(swapped.clone()), [false, false, true]);
    swapped.retain(|&name, _| name != first);
    assert_eq!(readable(swapped), [false, false, true]);
}

#[test]
fn older_version_of_a_file_fails_and_it_can_be_replaced_or_removed() {
    let (files, [first, ..]) = store();
    let disk = Model::with(files.clone());
    let mut volume = disk.open().unwrap();
    let file = find(&volume, NAMES[0]).unwrap();
    // The same bytes, and twice, so that they come back to the same slots.
    for _ in 0..2 {
        volume.write(file, 0, &contents(0)).unwrap();
        volume.commit().unwrap();
    }
    let older = edited(&disk.state().files(), first, |bytes| {
        *bytes = files[&first].to_vec()
    });
    assert_eq!(readable(older.clone()), [false, true, true]);

    let mut volume = Model::with(older.clone()).open().unwrap();
    assert!(volume.write(file, 5, b"x").is_err());
    resize(&mut volume, file, 0).unwrap();
    volume.write(file, 0, b"new").unwrap();
    volume.commit().unwrap();
    assert_eq!(get(&mut volume, NAMES[0]).unwrap(), b"new");
    Model::with(older)
        .open()
        .unwrap()
        .remove(ROOT, b"first", false)
        .unwrap();
}

#[test]
fn either_copy_of_the_catalog_mends_the_other() {
    let (files, _) = store();
    let copies = [Name::Catalog(0), Name::Catalog(1)];
    for (copy, block) in (0..2).flat_map(|copy| (0..4).map(move |block| (copy, block))) {
        let damaged = edited(&files, copies[copy], |bytes| bytes[block * BLOCK] ^= 1);
        let both = edited(&damaged, copies[1 - copy], |bytes| {
            bytes[(block + 1) % 4 * BLOCK] ^= 1
        });
        for damaged in [
            both,
            edited(&files, copies[copy], |bytes| bytes.truncate(block * BLOCK)),
        ] {
            let disk = Model::with(damaged);
            disk.open().unwrap();
            assert!(disk.state().files() == files);
        }
    }
}

#[test]
fn catalog_that_is_damaged_twice_or_gone_is_refused_and_nothing_is_written() {
    let (files, _) = store();
    let twice = |block: usize| {
        let once = edited(&files, Name::Catalog(0), |bytes| bytes[block * BLOCK] ^= 1);
        edited(&once, Name::Catalog(1), |bytes| bytes[block * BLOCK] ^= 2)
    };
    let mut gone = files.clone();
    gone.retain(|name, _| !matches!(name, Name::Catalog(_)));
    for damaged in [twice(0), twice(1), twice(2), gone] {
        let disk = Model::with(damaged.clone());
        assert!(disk.open().is_err_and(|error| is_damage(&error)));
        assert!(disk.state().files() == damaged);
    }
    let fits = |key| header::fits(Box::new(Model::with(files.clone())), Key::new(key)).unwrap();
    assert!(fits(&[7; 32]) && !fits(&[8; 32]));
}

#[test]
fn older_journal_is_ignored() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    put(&mut volume, "gone", b"");
    let journal = disk.state().files()[&Name::Journal].to_vec();
    volume.remove(ROOT, b"gone", false).unwrap();
    volume.commit().unwrap();
    let files = edited(&disk.state().files(), Name::Journal, |bytes| {
        *bytes = journal
    });
    assert!(tree_of(&mut Model::with(files).open().unwrap()).is_empty());
}

#[test]
fn disk_that_fails_to_read_the_last_commit_does_not_lose_it() {
    let (files, _) = store();
    let disk = Model::with(files.clone());
    disk.state().unreadable = Some(3 * BLOCK as u64);
    assert!(disk.open().is_err() && disk.state().files() == files);
}

#[test]
fn huge_file_link_or_directory_in_place_of_a_spare_file_is_mended() {
    let intruders: [fn(&Path); 3] = [
        |path| fs::File::create(path).unwrap().set_len(1 << 40).unwrap(),
        |path| std::os::unix::fs::symlink("nowhere", path).unwrap(),
        |path| fs::create_dir_all(path.join("inner")).unwrap(),
    ];
    for name in ["catalog.0", "catalog.1", "journal", "reserve", "head"] {
        for intrude in intruders {
            let store = tempfile::tempdir().unwrap();
            let disk = || Box::new(Directory::open(store.path()).unwrap());
            let open = || Volume::open(disk(), Key::new(&[7; 32])).unwrap();
            let (mut volume, path) = (open(), store.path().join(name));
            put(&mut volume, "old", b"old");
            volume.commit().unwrap();
            fs::remove_file(&path).unwrap();
            intrude(&path);

            put(&mut open(), "new", b"new");
            let tree = tree_of(&mut open());
            assert!(tree["old"].2 == b"old" && tree["new"].2 == b"new", "{name}");
            assert!(path.symlink_metadata().unwrap().is_file(), "{name}");
        }
    }
}
