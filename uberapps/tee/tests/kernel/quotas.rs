//! No TA can take all of the memory, the sessions or the store.

use ravelin_abi::trusted_os::{Item, Quota, TaUsage, inventory};
use ravelin_optee_abi::message::{Parameter, TMEM_OUTPUT, VALUE_INOUT};
use ravelin_optee_abi::object::{ACCESS_WRITE, ACCESS_WRITE_META, TYPE_AES};
use ravelin_optee_abi::syscall::*;
use ravelin_optee_abi::{Error, Uuid};
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::linux::CLIENT_PAGES;
use ravelin_tee::fake::*;

use crate::helpers::*;

const QUOTA: Quota = Quota {
    memory: 200 << 10,
    sessions: 3,
    storage: 8 << 10,
};

fn usage(device: &Device, uuid: Uuid) -> TaUsage {
    let mut parameters = [
        Parameter::new(TMEM_OUTPUT, CLIENT_PAGES.start, 1024, 0),
        Parameter::new(TMEM_OUTPUT, CLIENT_PAGES.start + 1024, 24, 0),
        Parameter::new(VALUE_INOUT, 1, 0, 0),
    ];
    invoke_inventory(device, inventory::USAGE, &mut parameters).unwrap();
    let rows: [TaUsage; 4] = with(|world| world.linux.get(CLIENT_PAGES.start));
    let rows = &rows[..parameters[0].b as usize / size_of::<TaUsage>()];
    let row = rows.iter().find(|row| row.uuid == uuid.0);
    row.copied().unwrap_or_default()
}

#[test]
fn instances_of_a_ta_share_its_memory_and_leave_others_theirs() {
    let allocate_key = || {
        vec![call(
            CRYP_OBJ_ALLOC,
            [value(TYPE_AES), Value(256), Data(OBJECT)],
        )]
    };
    let takes: [&dyn Fn() -> Vec<Step>; 2] = [&|| map_page(0), &allocate_key];
    for take in takes {
        let fill =
            |device: &Device, session| (0..300).find_map(|_| answer(device, session, take()).err());
        let unlimited = Device::boot();
        assert_eq!(fill(&unlimited, unlimited.open(PLAIN).unwrap()), None);
        drop(unlimited);

        let device = Device::boot_with(&[Item::Quota(QUOTA)]);
        let session = device.open(PLAIN).unwrap();
        assert!(fill(&device, session).is_some());
        assert!(is_logged("has reached trusted-os.quota.memory"));
        assert!(usage(&device, PLAIN).memory.abs_diff(QUOTA.memory) <= 4096);
        assert_eq!(device.open(PLAIN), Err(Error::OUT_OF_MEMORY));
        answer(&device, device.open(KEPT).unwrap(), take()).unwrap();
        device.close(session).unwrap();
        assert_eq!(usage(&device, PLAIN), TaUsage::default());
        device.open(PLAIN).unwrap();
    }
}

#[test]
fn sessions_are_limited_for_each_ta() {
    let device = Device::boot_with(&[Item::Quota(QUOTA)]);
    let sessions = [(); 3].map(|()| device.open(KEPT).unwrap());
    assert_eq!(device.open(KEPT), Err(Error::BUSY));
    assert_eq!(usage(&device, KEPT).sessions, 3);
    device.open(PLAIN).unwrap();
    device.close(sessions[0]).unwrap();
    device.open(KEPT).unwrap();
}

#[test]
fn storage_is_limited_for_each_ta_and_counted_again_after_a_restart() {
    let device = Device::boot_with(&[Item::Quota(QUOTA)]);
    let session = device.open(PLAIN).unwrap();
    // Each object has a block for its key.
    answer(&device, session, put_object("a", &[1; 3072])).unwrap();
    answer(&device, session, put_object("b", &[2; 3072])).unwrap();
    let device = device.restart();
    let session = device.open(PLAIN).unwrap();
    let ask = |steps| answer(&device, session, steps);
    let full = Err(Error::STORAGE_NO_SPACE);
    assert_eq!(ask(put_object("c", b"")), full);
    assert_eq!(ask(put_object("a", &[3; 3072])), Ok(()));
    answer(&device, device.open(KEPT).unwrap(), put_object("c", b"")).unwrap();

    ask(open_object("a", ACCESS_WRITE | ACCESS_WRITE_META)).unwrap();
    let write = |size| {
        vec![call(
            STORAGE_OBJ_WRITE,
            [Word(OBJECT), Data(BYTES), Value(size)],
        )]
    };
    let truncate = |size| vec![call(STORAGE_OBJ_TRUNC, [Word(OBJECT), Value(size)])];
    assert_eq!([ask(write(3072)), ask(write(1))], [Ok(()), full]);
    assert_eq!([ask(truncate(3073)), ask(truncate(3071))], [full, Ok(())]);
    let TaUsage {
        storage, objects, ..
    } = usage(&device, PLAIN);
    assert_eq!((storage, objects), (8191, 2));
    ask(vec![call(STORAGE_OBJ_DEL, [Word(OBJECT)])]).unwrap();
    assert_eq!(ask(put_object("c", &[4; 3073])), full);
    assert_eq!(ask(put_object("c", &[4; 3072])), Ok(()));
}

#[test]
fn store_from_before_the_quota_is_read_and_changed_but_does_not_grow() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    for name in ["a", "b", "c"] {
        answer(&device, session, put_object(name, &[1; 4000])).unwrap();
    }
    drop(device);
    let (files, record) = with(|it| (it.linux.files.clone(), it.hypervisor.rollback_record));
    let device = Device::boot_with(&[Item::Quota(QUOTA)]);
    with(|it| (it.linux.files, it.hypervisor.rollback_record) = (files, record));
    let session = device.open(PLAIN).unwrap();
    assert_eq!(read_object(&device, session, "c").unwrap(), [1; 64]);
    assert_eq!(
        answer(&device, session, put_object("a", &[2; 4000])),
        Ok(())
    );
    let refused = answer(&device, session, put_object("d", b""));
    assert_eq!(refused, Err(Error::STORAGE_NO_SPACE));
}
