//! What someone who controls the medium can and cannot do.

use ravelin_secure_storage::{Error, Mark};
use ravelin_secure_storage_fake::{
    ALICE, BLOCK, BOB, Device, Random, TestStore, contents, read_all,
};

fn populated() -> Device {
    let device = Device::new(1024);
    let mut store = device.open().unwrap();
    for index in 0..12 {
        let data = Random(index.into()).bytes(usize::from(index) * 700);
        store.create(ALICE, &[index], &data).unwrap();
    }
    device
}

#[test]
fn damage_to_any_block_harms_one_object_at_most_until_its_bytes_return() {
    let device = populated();
    let expected = contents(&mut device.open().unwrap());
    let blocks = device.0.borrow().blocks.clone();
    let (mut random, mut noticed) = (Random(0), 0_usize);
    for (&block, bytes) in &blocks {
        let mut damaged = bytes.clone();
        damaged[random.below(BLOCK)] ^= 1 << random.below(8);
        device.0.borrow_mut().blocks.insert(block, damaged);
        let mut store = device.open().unwrap();
        let mut harmed = Vec::new();
        for ((owner, name), data) in &expected {
            match read_all(&mut store, *owner, name) {
                Err(Error::Corrupt) => harmed.push(name),
                result => assert!(result.as_ref() == Ok(data)),
            }
        }
        assert!(harmed.len() <= 1, "block {block}");
        for name in harmed {
            device.copy().open().unwrap().remove(ALICE, name).unwrap();
            noticed += 1;
        }
        // Writes in the meantime must not take the damaged object's blocks.
        let busy = device.copy();
        let mut store = busy.open().unwrap();
        store.create(BOB, b"new", &[1; 20_000]).unwrap();
        store.remove(BOB, b"new").unwrap();
        if busy.0.borrow().blocks[&block] == device.0.borrow().blocks[&block] {
            busy.0.borrow_mut().blocks.insert(block, bytes.clone());
        }
        assert!(contents(&mut busy.open().unwrap()) == expected);
        device.0.borrow_mut().blocks.insert(block, bytes.clone());
    }
    let data_blocks = expected.values().map(|data| data.len().div_ceil(BLOCK));
    assert!(noticed >= data_blocks.sum());
}

#[test]
fn older_copy_is_refused_with_an_anchor_and_accepted_without() {
    let device = populated();
    let old = device.0.borrow().blocks.clone();
    device.open().unwrap().remove(ALICE, &[3]).unwrap();
    device.0.borrow_mut().blocks = old;
    assert_eq!(device.open().err(), Some(Error::RolledBack));
    device.0.borrow_mut().mark = None;
    assert_eq!(device.open().unwrap().size(ALICE, &[3]), Ok(2100));
}

#[test]
fn older_blocks_under_the_current_root_are_corrupt() {
    let device = Device::new(64);
    let mut store = device.open().unwrap();
    store.put(ALICE, b"tries", b"3").unwrap();
    let old = device.0.borrow_mut().blocks.clone().split_off(&2);
    for tries in [b"2", b"1"] {
        store.write(ALICE, b"tries", 0, tries).unwrap();
        let trial = device.copy();
        trial.0.borrow_mut().blocks.extend(old.clone());
        let result = read_all(&mut trial.open().unwrap(), ALICE, b"tries");
        assert_eq!(result, Err(Error::Corrupt));
    }
}

#[test]
fn interrupted_commit_cannot_stand_in_for_the_one_that_followed() {
    let device = populated();
    let fork = device.copy();
    fork.open().unwrap().put(BOB, b"pay", b"thief").unwrap();
    device.open().unwrap().put(BOB, b"pay", b"shop").unwrap();
    fork.0.borrow_mut().mark = device.0.borrow().mark;
    assert_eq!(fork.open().err(), Some(Error::RolledBack));
}

#[test]
fn wiped_medium_is_refused_until_a_reset_which_retires_old_copies() {
    let device = populated();
    let old = std::mem::take(&mut device.0.borrow_mut().blocks);
    assert_eq!(device.open().err(), Some(Error::RolledBack));
    device.reset().unwrap();
    assert!(contents(&mut device.open().unwrap()).is_empty());
    device.0.borrow_mut().blocks = old;
    assert_eq!(device.open().err(), Some(Error::RolledBack));
}

#[test]
fn store_that_cannot_be_opened_is_left_alone() {
    let device = populated();
    let before = device.0.borrow().blocks.clone();
    device.0.borrow_mut().mark = Some(Mark::BLANK);
    assert_eq!(device.open().err(), Some(Error::RolledBack));
    let other = TestStore::open(device.clone(), device.clone(), &[9; 32], device.entropy());
    assert_eq!(other.err(), Some(Error::WrongKey));
    assert!(device.0.borrow().blocks == before);

    let device = Device::new(64);
    device.0.borrow_mut().blocks.insert(0, vec![b'x'; BLOCK]);
    assert_eq!(device.open().err(), Some(Error::Foreign));
    assert_eq!(device.0.borrow().writes, 0);
}

#[test]
fn names_and_contents_are_hidden_and_a_restored_copy_is_sealed_afresh() {
    let device = populated();
    let saved = device.0.borrow().clone();
    let mut written = Vec::new();
    for _ in 0..2 {
        device.0.borrow_mut().blocks = saved.blocks.clone();
        device.0.borrow_mut().mark = saved.mark;
        let mut store = device.open().unwrap();
        store.write(ALICE, &[1], 0, &b"secret".repeat(99)).unwrap();
        store.create(ALICE, b"secret", b"").unwrap();
        let blocks = device.0.borrow().blocks.clone().split_off(&2).into_values();
        let mut new: Vec<_> = blocks.filter(|bytes| *bytes != [0; BLOCK]).collect();
        new.retain(|bytes| !saved.blocks.values().any(|old| old == bytes));
        written.push(new);
        let image: Vec<u8> = device
            .0
            .borrow()
            .blocks
            .values()
            .flatten()
            .copied()
            .collect();
        assert!(!image.windows(6).any(|window| window == b"secret"));
    }
    assert!(!written[0].is_empty());
    assert!(written[0].iter().all(|bytes| !written[1].contains(bytes)));
}
