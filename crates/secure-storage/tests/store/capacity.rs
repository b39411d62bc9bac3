//! Large objects, many objects, full media, and what a write costs.

use ravelin_secure_storage::{Error, MAX_OBJECT_SIZE, Owner, Store};
use ravelin_secure_storage_fake::{ALICE, Device, Random, SECRET, TestStore, contents};

#[test]
fn object_of_64_mib_is_written_read_and_its_space_reused() {
    const MIB: usize = 1 << 20;
    let device = Device::new(17_500);
    let (medium, anchor) = (device.clone(), device.clone());
    let mut store = Store::<_, _, 4096>::open(medium, anchor, &SECRET, device.entropy()).unwrap();
    let mut chunk = Random(0).bytes(MIB);
    store.create(ALICE, b"big", b"").unwrap();
    for index in 0..64 {
        chunk[0] = index;
        let offset = u64::from(index) << 20;
        store.write(ALICE, b"big", offset, &chunk).unwrap();
    }
    let mut found = vec![0; MIB];
    for index in 0..64 {
        chunk[0] = index;
        let offset = u64::from(index) << 20;
        assert_eq!(store.read(ALICE, b"big", offset, &mut found), Ok(MIB));
        assert!(found == chunk);
    }
    let next = chunk.repeat(8);
    assert_eq!(store.create(ALICE, b"next", &next), Err(Error::NoSpace));
    store.remove(ALICE, b"big").unwrap();
    store.create(ALICE, b"next", &next).unwrap();
}

#[test]
fn small_write_costs_the_same_among_ten_thousand_objects() {
    let device = Device::new(u32::MAX);
    let cost = |store: &mut TestStore, name: &[u8]| {
        let (writes, syncs) = (device.0.borrow().writes, device.0.borrow().syncs);
        store.write(ALICE, name, 0, b"x").unwrap();
        let hardware = device.0.borrow();
        (hardware.writes - writes, hardware.syncs - syncs)
    };
    let mut store = device.open().unwrap();
    store.create(ALICE, b"first", b"a").unwrap();
    assert_eq!(cost(&mut store, b"first"), (3, 2));
    for index in 0..10_000_u32 {
        store.create(ALICE, &index.to_le_bytes(), b"b").unwrap();
    }
    let (writes, syncs) = cost(&mut store, b"first");
    assert!(writes <= 16 && syncs == 2, "{writes} writes to turn to it");
    assert_eq!(cost(&mut store, b"first"), (3, 2));
    assert_eq!(contents(&mut device.open().unwrap()).len(), 10_001);
}

#[test]
fn owner_of_every_object_is_visited_once() {
    let mut store = Device::new(u32::MAX).open().unwrap();
    for number in 0..100 {
        store.create(Owner([number; 16]), b"name", b"").unwrap();
    }
    store.remove(Owner([0; 16]), b"name").unwrap();
    let mut owners = Vec::new();
    store.visit_owners(|owner| owners.push(owner.0[0])).unwrap();
    owners.sort_unstable();
    assert_eq!(owners, Vec::from_iter(1..100));
}

#[test]
fn full_medium_can_be_emptied_and_filled_again_without_losing_space() {
    for size in [0, 300, 40_000] {
        let mut store = Device::new(400).open().unwrap();
        let mut counts = Vec::new();
        for _ in 0..6 {
            let name = u32::to_le_bytes;
            let data = vec![7; size];
            let count = (0..).find(|&index| store.create(ALICE, &name(index), &data).is_err());
            let count = count.unwrap();
            assert_eq!(contents(&mut store).len(), count as usize);
            (0..count).for_each(|index| store.remove(ALICE, &name(index)).unwrap());
            counts.push(count);
        }
        assert!(counts[0] >= 4 && counts[5] >= counts[1], "{counts:?}");
    }
}

#[test]
fn limits_are_reachable_and_refused_beyond() {
    let mut store = Device::new(64).open().unwrap();
    assert_eq!(store.put(ALICE, &[0; 65], b""), Err(Error::NameTooLong));
    let (name, last) = (&[0; 64], MAX_OBJECT_SIZE - 1);
    store.put(ALICE, name, b"a").unwrap();
    store.write(ALICE, name, last, b"z").unwrap();
    assert_eq!(store.write(ALICE, name, last, b"zz"), Err(Error::TooLarge));
    assert_eq!(store.write(ALICE, name, !0, b"z"), Err(Error::TooLarge));
    assert_eq!(store.truncate(ALICE, name, !0), Err(Error::TooLarge));
    let mut tail = [9; 3];
    assert_eq!(store.read(ALICE, name, !0, &mut tail), Ok(0));
    assert_eq!(store.read(ALICE, name, last - 1, &mut tail), Ok(2));
    assert_eq!(tail, [0, b'z', 9]);
}
