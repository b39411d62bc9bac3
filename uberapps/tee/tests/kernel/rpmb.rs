//! `TEE_STORAGE_PRIVATE_RPMB`.

use ravelin_abi::trusted_os::{Item, inventory};
use ravelin_optee_abi::Error;
use ravelin_optee_abi::object::{ACCESS_READ, STORAGE_PRIVATE_RPMB};
use ravelin_optee_abi::syscall::*;
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::*;

use crate::helpers::*;

#[test]
fn rpmb_has_names_of_its_own_for_each_ta() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    answer(&device, session, put_object("a", b"usual")).unwrap();
    answer(&device, session, put_object("bb", b"")).unwrap();
    answer(&device, session, in_rpmb(put_object("a", b"rpmb"))).unwrap();

    let device = device.restart();
    let (session, other) = (device.open(PLAIN).unwrap(), device.open(KEPT).unwrap());
    assert_eq!(read_object(&device, session, "a").unwrap(), b"usual");
    let open = || in_rpmb(open_object("a", ACCESS_READ));
    assert_eq!(answer(&device, other, open()), Err(Error::ITEM_NOT_FOUND));
    let read = vec![
        call(
            STORAGE_OBJ_READ,
            [Word(OBJECT), Data(BYTES), Value(4), Data(RESULT)],
        ),
        Step::Load(Data(BYTES), 4),
    ];
    assert_eq!(run(&device, session, join([open(), read])).loads, [b"rpmb"]);

    let next = || {
        call(
            STORAGE_ENUM_NEXT,
            [Word(PEER), Data(BYTES), Data(NAME), Data(RESULT)],
        )
    };
    let list = [
        call(STORAGE_ENUM_ALLOC, [Data(PEER)]),
        call(
            STORAGE_ENUM_START,
            [Word(PEER), value(STORAGE_PRIVATE_RPMB)],
        ),
        next(),
        next(),
    ];
    let answers = run(&device, session, list).answers;
    assert_eq!(answers[2..], [Ok(()), Err(Error::ITEM_NOT_FOUND)]);
}

#[test]
fn inventory_names_the_ta_behind_rpmb_objects() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    answer(&device, session, in_rpmb(put_object("a", b""))).unwrap();
    assert_eq!(ask_inventory(&device, inventory::OWNERS).unwrap(), PLAIN.0);
    answer(&device, session, put_object("a", b"")).unwrap();
    assert_eq!(ask_inventory(&device, inventory::OWNERS).unwrap(), PLAIN.0);
}

#[test]
fn device_with_no_rollback_record_has_no_rpmb() {
    let device = Device::boot_with(&[Item::Emulated]);
    with(|world| world.hypervisor.slot_state = 0);
    let session = device.open(PLAIN).unwrap();
    assert_eq!(answer(&device, session, put_object("a", b"")), Ok(()));
    let refused = answer(&device, session, in_rpmb(put_object("a", b"")));
    assert_eq!(refused, Err(Error::ITEM_NOT_FOUND));
}
