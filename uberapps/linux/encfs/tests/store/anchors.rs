//! Secure storage tells an older copy of a store from a power cut.

use std::io::{Error, Result};
use std::sync::{Arc, Mutex};

use ravelin_encfs::protocol::Anchor;
use ravelin_encfs_linux::anchor::{self, Storage};
use ravelin_encfs_linux::{Name, Options, Outdated, header};

use crate::workload::*;
use ravelin_encfs_linux_fake::{BLOCK, Files, Model, Random};

#[derive(Default)]
struct Device {
    anchor: Anchor,
    /// The next change fails, and has happened if this is true.
    failure: Option<bool>,
    /// Runs while a change is on its way, with the anchor before it.
    meanwhile: Option<Box<dyn FnMut(Anchor) + Send>>,
}

impl Storage for Device {
    fn read(&mut self) -> Result<Anchor> {
        Ok(self.anchor)
    }

    fn swap(&mut self, old: &Anchor, new: &Anchor) -> Result<bool> {
        assert_eq!(self.anchor, *old);
        self.meanwhile.iter_mut().for_each(|run| run(*old));
        if self.failure != Some(false) {
            self.anchor = *new;
        }
        self.failure
            .take()
            .map_or(Ok(true), |_| Err(Error::other("no answer")))
    }
}

fn anchored(anchor: Anchor) -> Options {
    Options {
        anchored: anchor.head(),
        ..Options::default()
    }
}

impl Device {
    /// Mounts a copy, makes this many commits, and unmounts it.
    fn mount(&mut self, files: &Files, commits: usize) -> Files {
        let disk = Model::with(files.clone());
        let volume = Mutex::new(disk.open_with(anchored(self.anchor)).unwrap());
        anchor::advance(&volume, self).unwrap();
        churn(&mut volume.lock().unwrap(), commits);
        anchor::advance(&volume, self).unwrap();
        disk.state().files()
    }

    fn refuses(&self, files: &Files) -> bool {
        let disk = Model::with(files.clone());
        let refusal = disk.open_with(anchored(self.anchor)).err();
        refusal.is_some_and(|error| {
            Outdated::of(&error) == Some(Outdated::Store) && disk.state().files() == *files
        })
    }

    fn restore(&mut self, files: &Files) -> Files {
        let disk = Model::with(files.clone());
        let options = Options {
            accepts_outdated: true,
            ..anchored(self.anchor)
        };
        self.anchor.head = disk.open_with(options).unwrap().head().unwrap();
        disk.state().files()
    }
}

#[test]
fn older_or_emptied_copy_is_refused_until_it_is_restored() {
    for commits in [1, 300] {
        let mut device = Device::default();
        let backup = device.mount(&Files::new(), 2);
        // Copies that nothing changes can be mounted in turn.
        let store = device.mount(&backup, 0);
        assert!(!device.refuses(&backup));
        let store = device.mount(&store, commits);
        assert!(device.refuses(&backup) && device.refuses(&Files::new()));
        assert!(Model::with(backup.clone()).open().is_ok() && !device.refuses(&store));

        let restored = device.restore(&backup);
        assert!(device.refuses(&store));
        device.mount(&restored, 1);
    }
}

#[test]
fn store_that_had_no_anchor_or_went_on_without_it_is_anchored_at_its_next_mount() {
    let (mut device, disk) = (Device::default(), Model::default());
    churn(&mut disk.open().unwrap(), 1);
    let older = disk.state().files();
    churn(&mut disk.open().unwrap(), 1);
    let store = device.mount(&disk.state().files(), 0);
    assert!(device.refuses(&older));

    let store = device.mount(&store, 140);
    let disk = Model::with(store.clone());
    churn(&mut disk.open().unwrap(), 300);
    device.mount(&disk.state().files(), 0);
    assert!(device.refuses(&store));
}

#[test]
fn of_two_copies_that_are_mounted_at_once_the_first_to_change_is_the_latest() {
    for commits in [1, 300] {
        let mut device = Device::default();
        let store = device.mount(&Files::new(), 1);
        let other = Model::with(store.clone());
        let volume = Mutex::new(other.open_with(anchored(device.anchor)).unwrap());
        let store = device.mount(&store, 1);
        churn(&mut volume.lock().unwrap(), commits);
        assert!(anchor::advance(&volume, &mut device).is_err());
        assert!(device.refuses(&other.state().files()) && !device.refuses(&store));
    }
}

#[test]
fn commit_that_may_not_be_durable_is_not_anchored() {
    let (mut device, disk) = (Device::default(), Model::default());
    disk.open().unwrap();
    disk.state().do_syncs_fail = true;
    anchor::advance(&Mutex::new(disk.open().unwrap()), &mut device).unwrap();
    assert_eq!(device.anchor.head(), None);
}

#[test]
fn power_cut_never_looks_like_a_rollback() {
    let (mut device, disk, mut random) = (Device::default(), Model::default(), Random(5));
    let volume = Arc::new(Mutex::new(disk.open().unwrap()));
    let watched = disk.clone();
    let check = move |anchor| {
        let mut cuts = std::mem::take(&mut watched.state().cuts);
        cuts.push((watched.state().files(), Files::new()));
        for (files, _) in cuts {
            Model::with(files).open_with(anchored(anchor)).unwrap();
        }
    };
    // Requests are served while the anchor is on its way, which also shows that they do not wait.
    let (served, check_meanwhile) = (volume.clone(), check.clone());
    device.meanwhile = Some(Box::new(move |anchor| {
        churn(&mut served.try_lock().unwrap(), 2);
        check_meanwhile(anchor);
    }));
    for generation in 2..5 {
        // Up to a few commits before the catalog is rewritten.
        disk.state().cutter = None;
        while disk.state().files()[&Name::Catalog(0)].len() < 124 * BLOCK {
            churn(&mut volume.lock().unwrap(), 1);
        }
        disk.state().cutter = Some(Random(generation));
        for _ in 0..6 {
            churn(&mut volume.lock().unwrap(), 1);
            check(device.anchor);
            device.failure = [None, Some(false), Some(true)][random.below(3)];
            let _ = anchor::advance(&volume, &mut device);
            check(device.anchor);
        }
        assert_eq!(
            volume.lock().unwrap().head().unwrap().generation,
            generation
        );
    }
}

#[test]
fn replaced_header_is_refused_and_a_cut_leaves_one_that_is_allowed() {
    let (mut device, mut disk) = (Device::default(), Model::default());
    header::write(&mut disk, b"old").unwrap();
    anchor::settle_header(&mut device, b"old").unwrap();
    disk.state().cutter = Some(Random(1));
    let watched = disk.clone();
    device.meanwhile = Some(Box::new(move |anchor| {
        let now = watched.state().files();
        let cuts = watched.state().cuts.clone().into_iter().map(|cut| cut.0);
        for files in cuts.chain([now]) {
            assert!(
                [0, 1]
                    .iter()
                    .all(|&copy| anchor.allows(&files[&Name::Header(copy)]))
            );
        }
    }));
    anchor::replace_header(&mut disk, &mut device, b"old", b"new").unwrap();
    assert!(device.anchor.allows(b"new") && !device.anchor.allows(b"old"));
    // A mount that read the old header just before does not bring it back.
    anchor::settle_header(&mut device, b"old").unwrap();
    assert!(!device.anchor.allows(b"old"));
}
