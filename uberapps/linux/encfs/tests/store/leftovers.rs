//! A mount never deletes, shortens or overwrites what it cannot account for.

use std::collections::HashSet;
use std::sync::Arc;

use ravelin_encfs_linux::{Disk, Name, Options, Outdated, ROOT, Volume, header, is_damage};

use crate::damage::{edited, readable, store};
use crate::workload::*;
use ravelin_encfs_linux_fake::{BLOCK, Files, Model, Random};

const CATALOGS: [Name; 2] = [Name::Catalog(0), Name::Catalog(1)];

fn in_both_catalogs(files: &Files, edit: impl Fn(&mut Vec<u8>)) -> Files {
    CATALOGS
        .into_iter()
        .fold(files.clone(), |files, name| edited(&files, name, &edit))
}

/// As the first release left it, or as a power cut may.
fn without_head(mut files: Files) -> Files {
    files.remove(&Name::Head);
    files
}

/// A store whose file `old` has free slots, before and after changes that fill them, lengthen the
/// file and make another. The changes are only in the journal.
fn changing_store() -> (Model, Volume, Files) {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let old = put(&mut volume, "old", &Random(1).bytes(8 * BLOCK));
    volume.commit().unwrap();
    volume.write(old, 0, &Random(2).bytes(3 * BLOCK)).unwrap();
    volume.commit().unwrap();
    volume.erase_freed();
    let before = disk.state().files();
    volume
        .write(old, 6 * BLOCK as u64, &Random(3).bytes(9 * BLOCK))
        .unwrap();
    put(&mut volume, "new", &Random(4).bytes(2 * BLOCK));
    (disk, volume, before)
}

/// Mounts `damaged` several times and fills its files. All that it has and `before` lacks must stay:
/// each block of data in its place, and the catalogs and the journal under some name.
fn assert_nothing_is_lost(before: &Files, damaged: &Files, options: Options) {
    let disk = Model::with(damaged.clone());
    for round in 0..3 {
        let mut volume = disk.open_with(options).unwrap();
        for name in ["a", "b", "c"] {
            put(&mut volume, &format!("{name}{round}"), &[round; 3 * BLOCK]);
        }
        let old = find(&volume, "old").unwrap();
        // It fails if the file's pointers are damaged.
        let _ = volume.write(old, 20 * BLOCK as u64, &[round; 30 * BLOCK]);
        volume.commit().unwrap();
        volume.erase_freed();
    }
    let after = disk.state().files();
    let known = HashSet::<&[u8]>::from_iter(before.values().flat_map(|bytes| bytes.chunks(BLOCK)));
    for (name, bytes) in damaged {
        let mut blocks = bytes
            .chunks(BLOCK)
            .enumerate()
            .filter(|(_, block)| !known.contains(block));
        let is_kept = match name {
            Name::Data(_) => blocks.all(|(index, block)| {
                after
                    .get(name)
                    .and_then(|bytes| bytes.chunks(BLOCK).nth(index))
                    == Some(block)
            }),
            Name::Catalog(_) | Name::Journal => {
                blocks.next().is_none() || after.values().any(|other| other == bytes)
            }
            _ => true,
        };
        assert!(is_kept, "{name} has lost something");
    }
}

#[test]
fn lost_commit_is_refused_and_is_kept_where_nothing_shows_the_loss() {
    let (disk, mut volume, before) = changing_store();
    volume.commit().unwrap();
    let (whole, last) = (disk.state().files(), before[&CATALOGS[0]].len());
    let losses = [
        in_both_catalogs(&whole, |bytes| bytes[last + 9] ^= 1),
        in_both_catalogs(&whole, |bytes| bytes.truncate(last + 100)),
        in_both_catalogs(&whole, |bytes| *bytes = before[&CATALOGS[0]].to_vec()),
        in_both_catalogs(&whole, |bytes| {
            _ = bytes.splice(last..last, vec![1; 5 << 20])
        }),
    ];
    let restore = Options {
        accepts_outdated: true,
        ..Options::default()
    };
    for damaged in losses {
        let disk = Model::with(damaged.clone());
        let refusal = disk.open().err().unwrap();
        assert_eq!(Outdated::of(&refusal), Some(Outdated::Catalog));
        assert!(disk.state().files() == damaged);
        let view = disk.open_with(Options {
            is_read_only: true,
            ..restore
        });
        assert_eq!(
            Vec::from_iter(tree_of(&mut view.unwrap()).into_keys()),
            ["old"]
        );
        assert!(disk.state().files() == damaged);

        assert_nothing_is_lost(&before, &damaged, restore);
        assert_nothing_is_lost(&before, &without_head(damaged), Options::default());
    }
}

#[test]
fn files_read_again_once_a_lost_commit_is_put_back() {
    let (whole, _) = store();
    let damaged = in_both_catalogs(&whole, |bytes| bytes[3 * BLOCK] ^= 1);
    let disk = Model::with(without_head(damaged));
    assert_eq!(tree_of(&mut disk.open().unwrap()).len(), 2);
    let mut files = disk.state().files();
    files.extend(CATALOGS.map(|name| (name, whole[&name].clone())));
    assert_eq!(readable(files), [true; 3]);
}

#[test]
fn operations_that_a_damaged_journal_loses_are_kept() {
    let (disk, volume, before) = changing_store();
    let whole = disk.state().files();
    let old = Name::Data(
        volume
            .attributes(find(&volume, "old").unwrap())
            .unwrap()
            .place,
    );
    let pointers = before[&old].len() - BLOCK;
    let losses = [
        edited(&whole, Name::Journal, Vec::clear),
        edited(&whole, Name::Journal, |bytes| bytes.truncate(100)),
        edited(&whole, Name::Journal, |bytes| bytes[50] ^= 1),
        edited(&whole, old, |bytes| bytes[0] ^= 1),
        edited(&whole, old, |bytes| bytes[pointers] ^= 1),
    ];
    for damaged in losses {
        let mut volume = Model::with(damaged.clone()).open().unwrap();
        assert!(find(&volume, "new").is_err() && !volume.leftovers().unwrap().is_empty());
        assert_nothing_is_lost(&before, &damaged, Options::default());
    }
}

#[test]
fn older_catalog_does_not_mend_a_later_one() {
    let (disk, mut volume, before) = changing_store();
    churn(&mut volume, 140);
    let mut files = edited(&disk.state().files(), CATALOGS[1], |bytes| bytes[0] ^= 1);
    files.insert(CATALOGS[0], before[&CATALOGS[0]].clone());
    let disk = Model::with(without_head(files.clone()));
    assert!(disk.open().is_err_and(|error| is_damage(&error)));
    assert!(disk.state().files() == without_head(files));
}

#[test]
fn removed_file_is_deleted_but_not_another_with_its_number() {
    let (files, [first, second, _]) = store();
    let disk = Model::with(files.clone());
    let mut volume = disk.open().unwrap();
    volume.remove(ROOT, b"first", false).unwrap();
    volume.commit().unwrap();
    for (source, is_kept) in [(first, false), (second, true)] {
        let mut after = disk.state().files();
        after.insert(first, files[&source].clone());
        let disk = Model::with(after);
        disk.open().unwrap();
        assert_eq!(disk.state().files().contains_key(&first), is_kept);
    }
}

#[test]
fn header_that_a_mount_replaces_is_kept() {
    let headers = [(0, b"older"), (1, b"newer")];
    let files = headers.map(|(copy, bytes)| (Name::Header(copy), Arc::new(bytes.to_vec())));
    let mut disk = Model::with(files.into());
    header::repair(&mut disk, b"older").unwrap();
    assert_eq!(header::read(&mut disk).unwrap(), [b"older"]);
    assert_eq!(*disk.state().files()[&Name::KeptHeader(1)], b"newer");
}

fn blocks_of_data(disk: &Model) -> usize {
    let mut files = disk.state().files();
    files.retain(|name, _| matches!(name, Name::Data(_)));
    let blocks = files.values().flat_map(|bytes| bytes.chunks(BLOCK));
    blocks.filter(|block| *block != [0; BLOCK]).count()
}

#[test]
fn ordinary_mounts_leave_nothing_over() {
    for lacks_holes in [false, true] {
        let disk = Model::default();
        disk.state().lacks_holes = lacks_holes;
        // More files than stay in memory.
        let names = Vec::from_iter((0..80).map(|name| name.to_string()));
        let mut volume = disk.open().unwrap();
        names
            .iter()
            .for_each(|name| _ = put(&mut volume, name, &[1; 2 * BLOCK]));
        for _ in 0..3 {
            let mut volume = disk.open().unwrap();
            for name in &names {
                volume.write(find(&volume, name).unwrap(), 0, b"x").unwrap();
                volume.commit().unwrap();
            }
            volume.erase_freed();
            assert_eq!(volume.leftovers().unwrap(), []);
            assert_eq!(blocks_of_data(&disk), 3 * names.len());
        }
    }
}

#[test]
fn leftovers_go_when_they_are_discarded() {
    let (disk, _, before) = changing_store();
    let damaged = edited(&disk.state().files(), Name::Journal, |bytes| bytes[50] ^= 1);
    let mut disk = Model::with(in_both_catalogs(&damaged, |bytes| bytes.push(1)));
    assert_eq!(disk.open().unwrap().leftovers().unwrap().len(), 4);
    let options = Options {
        discards_leftovers: true,
        ..Options::default()
    };
    let tree = tree_of(&mut disk.open_with(options).unwrap());
    assert!(tree == tree_of(&mut Model::with(before).open().unwrap()));
    assert_eq!(
        (disk.numbered_files().unwrap().len(), blocks_of_data(&disk)),
        (1, 9)
    );
}
