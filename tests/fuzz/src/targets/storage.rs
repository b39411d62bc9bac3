//! The secure store's blocks.

use std::sync::LazyLock;

use ravelin_secure_storage::{Cursor, Error, MAX_NAME_LENGTH};
use ravelin_secure_storage_fake::{
    ALICE, BLOCK, Contents, Device, Hardware, TestStore, read_all, root,
};

use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "storage-tampered",
        asserts: "whatever is done to the blocks, a read gives the latest contents or an error",
        run: tampered,
        seeds: || {
            vec![vec![
                0, 1, 0, 6, 4, 1, 1, 9, 0, 3, 0, 2, 1, 0, 2, 5, 3, 2, 6, 40, 0, 0, 1, 7, 41, 42, 8,
                3,
            ]]
        },
        quick_runs: 300,
    },
    Target {
        name: "storage-resealed",
        asserts: "any root, sealed with the right key, gives errors or a store that keeps what it is given",
        run: resealed,
        seeds: || vec![root::open(&USED.0.blocks[&0])],
        quick_runs: 600,
    },
];

const CAPACITY: u32 = 200;

/// A store with a few levels of directory, a tree of data, and a batch of free blocks.
static USED: LazyLock<(Hardware, Contents)> = LazyLock::new(|| {
    let (device, mut contents) = (Device::new(CAPACITY), Contents::new());
    let mut store = device.open().unwrap();
    store.put(ALICE, b"gone", &[1; 70 * BLOCK]).unwrap();
    store.remove(ALICE, b"gone").unwrap();
    for name in 0..6 {
        let data = vec![name; usize::from(name) * 300];
        store.put(ALICE, &[name], &data).unwrap();
        contents.insert((ALICE, vec![name]), data);
    }
    (device.0.borrow().clone(), contents)
});

fn used_device() -> Device {
    let device = Device::new(CAPACITY);
    *device.0.borrow_mut() = USED.0.clone();
    device
}

fn tampered(bytes: &[u8]) -> bool {
    let (device, mut expected, mut input) = (
        used_device(),
        USED.1.clone(),
        Input(&bytes[..bytes.len().min(256)]),
    );
    let (mut store, mut earlier, mut has_changed) =
        (device.open().unwrap(), USED.0.blocks.clone(), false);
    while !input.0.is_empty() {
        let (action, choice) = (input.below(9), input.below(CAPACITY));
        let key = (ALICE, vec![choice as u8 % 8]);
        let (name, old) = (&key.1, expected.get(&key).cloned());
        let mut new = old.clone().unwrap_or_default();
        let changed = match action {
            0 => {
                new = vec![choice as u8; input.below(20 * BLOCK as u32) as usize];
                store.put(ALICE, name, &new).map(|()| Some(new))
            }
            1 => {
                let offset = input.below(20 * BLOCK as u32) as usize;
                new.resize(new.len().max(offset + 600), 0);
                new[offset..][..600].fill(0xee);
                store
                    .write(ALICE, name, offset as u64, &[0xee; 600])
                    .map(|()| Some(new))
            }
            2 => {
                new.resize(input.below(20 * BLOCK as u32) as usize, 0);
                store
                    .truncate(ALICE, name, new.len() as u64)
                    .map(|()| Some(new))
            }
            3 => store.remove(ALICE, name).map(|()| None),
            _ => {
                let mut hardware = device.0.borrow_mut();
                let blocks = &mut hardware.blocks;
                let replacement = match action {
                    4 => {
                        earlier = blocks.clone();
                        None
                    }
                    5 => earlier.get(&choice).cloned(),
                    6 => blocks.get(&choice).cloned().map(|mut block| {
                        block[input.below(BLOCK as u32) as usize] ^= input.byte();
                        block
                    }),
                    7 => blocks.get(&input.below(CAPACITY)).cloned(),
                    _ => None,
                };
                blocks.extend(replacement.map(|block| (choice, block)));
                drop(hardware);
                if action == 8
                    && let Ok(reopened) = device.open()
                {
                    store = reopened;
                }
                continue;
            }
        };
        has_changed |= changed.is_ok();
        match changed {
            Ok(Some(new)) => _ = expected.insert(key, new),
            Ok(None) => _ = expected.remove(&key),
            Err(error) => assert!(error != Error::NotFound || old.is_none()),
        }
    }
    for name in 0..8 {
        if let read @ (Ok(_) | Err(Error::NotFound)) = read_all(&mut store, ALICE, &[name]) {
            assert!(read.ok().as_ref() == expected.get(&(ALICE, vec![name])));
        }
    }
    has_changed
}

fn resealed(bytes: &[u8]) -> bool {
    let Some(forged) = bytes.first_chunk() else {
        return false;
    };
    let (device, mut block) = (used_device(), USED.0.blocks[&0].clone());
    root::reseal(&mut block, forged);
    device
        .0
        .borrow_mut()
        .blocks
        .extend([(0, block.clone()), (1, block)]);
    device.0.borrow_mut().mark = None;
    let Ok(mut store) = device.open() else {
        return false;
    };
    // A listing reads every bucket, and a root may honestly have millions.
    if forged[root::DIRECTORY_LEVELS] < 10 {
        list(&mut store);
    }
    for name in [5, 3] {
        _ = store.read(ALICE, &[name], 100, &mut [0; 2 * BLOCK]);
        _ = store.write(ALICE, &[name], 700, &[1; BLOCK]);
        _ = store.truncate(ALICE, &[name], 600);
        _ = store.rename(ALICE, &[name], &[name, name]);
    }
    _ = store.remove(ALICE, &[5, 5]);
    if store.put(ALICE, b"new", &[9; 40 * BLOCK]).is_err() {
        return false;
    }
    read_all(&mut store, ALICE, b"new").is_ok_and(|data| {
        assert!(data == [9; 40 * BLOCK]);
        true
    })
}

fn list(store: &mut TestStore) {
    let mut cursor = Cursor::default();
    while let Ok(Some(object)) = store.list(ALICE, &mut cursor) {
        assert!(object.name().len() <= MAX_NAME_LENGTH);
    }
}
