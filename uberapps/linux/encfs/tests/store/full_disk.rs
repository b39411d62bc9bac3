//! The disk fills up.

use std::sync::Arc;

use ravelin_encfs_linux::{Changes, Name, ROOT, Volume};

use crate::workload::*;
use ravelin_encfs_linux_fake::{BLOCK, Model, Random};

#[test]
fn full_disk_keeps_every_write_that_it_took_and_files_can_be_cut_and_removed() {
    for capacity in 400..410 {
        let disk = Model::default();
        disk.state().capacity = Some(capacity);
        let mut volume = disk.open().unwrap();
        let (file, mut written) = (put(&mut volume, "large", b""), Vec::new());
        let error = loop {
            let bytes = Random(written.len() as u64 + 1).bytes(3 * BLOCK + 5);
            match volume.write(file, written.len() as u64, &bytes) {
                Ok(length) => written.extend(&bytes[..length]),
                Err(error) => break error,
            }
        };
        assert_eq!(error.raw_os_error(), Some(libc::ENOSPC));
        assert!(written.len() > 100 * BLOCK);
        // Another program takes the rest.
        let used = disk.state().used_blocks();
        disk.state().capacity = Some(used);
        volume.commit().unwrap();

        let mut volume = disk.open().unwrap();
        assert!(get(&mut volume, "large").unwrap() == written);
        resize(&mut volume, file, 100_001).unwrap();
        volume.commit().unwrap();
        assert!(get(&mut volume, "large").unwrap() == written[..100_001]);
        volume.remove(ROOT, b"large", false).unwrap();
        put(&mut volume, "next", &written[..100 * BLOCK]);
    }
}

#[test]
fn operation_on_a_crowded_disk_happens_in_full_or_not_at_all() {
    let (disk, host) = (Model::default(), tempfile::tempdir().unwrap());
    let (mut volume, mut random, mut tree) = (disk.open().unwrap(), Random(9), Tree::new());
    let mut refusals = 0;
    for round in 0..600 {
        let used = disk.state().used_blocks();
        // It has room now and then, or the reserve would run out.
        disk.state().capacity = (round % 20 > 2).then_some(used + random.below(3));
        let step = Step::random(&mut random, &tree, 8);
        match step.on(&mut volume) {
            Err(error) if error.raw_os_error() == Some(libc::ENOSPC) => refusals += 1,
            result => assert_eq!(result.is_ok(), step.on_host(host.path()).is_ok()),
        }
        tree = tree_on_host(host.path());
        assert!(tree_of(&mut volume) == tree, "after {step:?}");
        let files = disk.state().files();
        assert!(
            tree_of(&mut Model::with(files).open().unwrap()) == tree,
            "after {step:?}"
        );
    }
    assert!(refusals > 50);
}

#[test]
fn changes_that_free_nothing_leave_room_to_remove_a_file() {
    let changes: [fn(&mut Volume, usize) -> std::io::Result<()>; 5] = [
        |volume, _| volume.set(ROOT, Changes::default()),
        |volume, round| volume.rename((ROOT, round.to_string().as_bytes()), (ROOT, b"0"), 0),
        |volume, round| volume.remove(ROOT, round.to_string().as_bytes(), false),
        |volume, round| volume.remove(ROOT, format!("link{round}").as_bytes(), false),
        |volume, round| resize(volume, find(volume, "large")?, (100 * BLOCK - round) as u64),
    ];
    for change in changes {
        let disk = Model::default();
        let mut volume = disk.open().unwrap();
        let data_files = || {
            let names = disk.state().files().into_keys();
            Vec::from_iter(names.filter(|name| matches!(name, Name::Data(_))))
        };
        let linked = put(&mut volume, "link0", b"data");
        let kept = data_files();
        put(&mut volume, "large", &Random(1).bytes(100 * BLOCK));
        (0..300).for_each(|name| _ = put(&mut volume, &name.to_string(), b""));
        for name in (1..300).map(|name| format!("link{name}")) {
            volume.link(linked, ROOT, name.as_bytes()).unwrap();
        }
        volume.commit().unwrap();
        let refusal = (1..300).find_map(|round| {
            // Another program takes whatever is free.
            let used = disk.state().used_blocks();
            disk.state().capacity = Some(used);
            let refusal = change(&mut volume, round).err();
            volume.commit().unwrap();
            refusal
        });
        assert_eq!(refusal.unwrap().raw_os_error(), Some(libc::ENOSPC));
        let mut volume = disk.open().unwrap();
        volume.remove(ROOT, b"large", false).unwrap();
        volume.commit().unwrap();
        assert!(kept.len() == 1 && data_files() == kept);
    }
}

#[test]
fn removal_that_reaches_neither_journal_nor_catalog_is_not_called_committed() {
    let disk = Model::default();
    let mut volume = disk.open().unwrap();
    put(&mut volume, "file", b"data");
    volume.commit().unwrap();
    disk.state().capacity = Some(0);
    let error = volume.remove(ROOT, b"file", false).unwrap_err();
    assert_eq!(error.raw_os_error(), Some(libc::EIO));
    assert!(!Volume::is_committed(&mut disk.clone()).unwrap());

    disk.state().capacity = None;
    assert_eq!(get(&mut disk.open().unwrap(), "file").unwrap(), b"data");
    assert!(Volume::is_committed(&mut disk.clone()).unwrap());
}

#[test]
fn file_whose_pointers_cannot_be_written_can_be_removed_or_emptied() {
    for is_removed in [true, false] {
        let disk = Model::default();
        disk.state().largest_file = Some(4 * BLOCK);
        let mut volume = disk.open().unwrap();
        let file = put(&mut volume, "large", &[1; 4 * BLOCK]);
        put(&mut volume, "other", b"kept");
        assert_eq!(
            volume.commit().unwrap_err().raw_os_error(),
            Some(libc::EFBIG)
        );
        assert!(!Volume::is_committed(&mut disk.clone()).unwrap());

        let mut volume = disk.open().unwrap();
        // As the kernel does.
        volume.hold(file);
        if is_removed {
            volume.remove(ROOT, b"large", false).unwrap();
            assert!(volume.read(file, 0, usize::MAX).unwrap() == [1; 4 * BLOCK]);
        } else {
            resize(&mut volume, file, 0).unwrap();
        }
        put(&mut volume, "next", b"new");
        volume.commit().unwrap();
        assert!(Volume::is_committed(&mut disk.clone()).unwrap());
        let tree = tree_of(&mut disk.open().unwrap());
        assert_eq!(tree.contains_key("large"), !is_removed);
        assert!(tree["other"].2 == b"kept" && tree["next"].2 == b"new");
    }
}

#[test]
fn stray_data_file_takes_no_new_file_with_it() {
    let disk = Model::default();
    disk.open().unwrap();
    let mut files = disk.state().files();
    files.extend([2, 3, 4, u64::MAX].map(|id| (Name::Data(id), Arc::new(vec![1]))));
    let disk = Model::with(files);
    disk.state().capacity = Some(0);
    let mut volume = disk.open().unwrap();
    disk.state().capacity = None;
    put(&mut volume, "new", b"synced");
    volume.commit().unwrap();
    assert_eq!(get(&mut disk.open().unwrap(), "new").unwrap(), b"synced");
}

#[test]
fn file_at_the_disks_size_limit_does_not_stop_commits() {
    let disk = Model::default();
    disk.state().largest_file = Some(400 * BLOCK);
    disk.state().is_limit_known = true;
    let mut volume = disk.open().unwrap();
    let file = put(&mut volume, "large", b"");
    let size = (0..)
        .step_by(BLOCK)
        .find(|&at| volume.write(file, at, &[1; BLOCK]).is_err());
    let size = size.unwrap();
    assert!(size > 340 * BLOCK as u64);
    let refusal = volume.write(file, 1 << 41, b"far").unwrap_err();
    assert_eq!(refusal.raw_os_error(), Some(libc::EFBIG));
    volume.commit().unwrap();
    (1..100).for_each(|less| resize(&mut volume, file, size - less).unwrap());
    volume.commit().unwrap();
    assert!(get(&mut disk.open().unwrap(), "large").unwrap() == vec![1; size as usize - 99]);
}
