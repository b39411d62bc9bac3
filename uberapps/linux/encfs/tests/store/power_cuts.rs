//! The power fails at every change to the disk.

use ravelin_encfs_linux::{Name, Volume};

use crate::workload::*;
use ravelin_encfs_linux_fake::{Files, Model, Random};

/// Opens what a cut left, which must be one of `allowed`. With a seed, so must what a second cut
/// leaves, at every change that this mount makes.
fn check(files: Files, allowed: &[Tree], seed: Option<u64>) {
    let disk = Model::with(files);
    disk.state().cutter = seed.map(Random);
    let mut volume = disk.open().unwrap();
    let tree = tree_of(&mut volume);
    assert!(allowed.contains(&tree), "it holds {:?}", tree.keys());
    let cuts = std::mem::take(&mut disk.state().cuts);
    cuts.into_iter()
        .for_each(|(files, _)| check(files, allowed, None));

    disk.state().cutter = None;
    put(&mut volume, "later", b"later");
    let mut later = tree_of(&mut disk.open().unwrap());
    assert!(later.remove("later").is_some() && later == tree);
}

/// Returns whether the catalog was rewritten.
fn cut_everywhere(
    disk: Model,
    seed: u64,
    steps: usize,
    blocks: usize,
    commit_one_in: usize,
) -> bool {
    let mut random = Random(seed);
    disk.state().cutter = Some(Random(!seed));
    let mut volume = disk.open().unwrap();
    // Every state since the last commit.
    let (mut history, mut was_rewritten) = (vec![Tree::new()], false);
    for round in 0..steps {
        let _ = Step::random(&mut random, history.last().unwrap(), blocks).on(&mut volume);
        history.push(tree_of(&mut volume));
        let is_committed = random.below(commit_one_in) == 0;
        if is_committed {
            volume.commit().unwrap();
        }
        let cuts = std::mem::take(&mut disk.state().cuts);
        for (torn, whole) in cuts {
            was_rewritten |= round > 0 && whole.contains_key(&Name::NewCatalog(0));
            check(torn, &history, (random.below(16) == 0).then_some(random.0));
            check(whole, &history[history.len() - 2..], None);
        }
        // Linux's `sync` keeps every finished operation, without a commit.
        check(disk.state().files(), &history[history.len() - 1..], None);
        if is_committed {
            history.drain(..history.len() - 1);
        }
    }
    was_rewritten
}

#[test]
fn cut_leaves_a_state_no_older_than_the_last_commit() {
    cut_everywhere(Model::default(), 1, 120, 6, 6);
    cut_everywhere(Model::default(), 2, 40, 140, 4);
}

#[test]
fn cut_while_the_catalog_is_rewritten_loses_nothing() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    churn(&mut volume, 124);
    assert!(cut_everywhere(disk, 3, 14, 2, 1));
}

#[test]
fn failed_sync_stops_all_changes_and_keeps_the_last_commit() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    let file = put(&mut volume, "file", b"old");
    volume.commit().unwrap();
    volume.write(file, 3, b"er").unwrap();
    disk.state().do_syncs_fail = true;
    let cause = volume.commit().unwrap_err().to_string();
    assert_eq!(volume.failure().unwrap().to_string(), cause);
    assert!(!Volume::is_committed(&mut disk.clone()).unwrap());
    disk.state().do_syncs_fail = false;
    assert!(volume.commit().is_err() && volume.write(file, 0, b"new").is_err());
    assert!(
        get(&mut disk.open().unwrap(), "file")
            .unwrap()
            .starts_with(b"old")
    );
}
