//! TAs from the supplicant: their signatures, and their versions.

use ravelin_optee_abi::object::ACCESS_WRITE;
use ravelin_optee_abi::ta::{self, CLOSE_SESSION, OPEN_SESSION};
use ravelin_optee_abi::{Error, Uuid, system};
use ravelin_tee::fake::Arg::{Data, Value};
use ravelin_tee::fake::*;

use crate::helpers::*;

const TA: Uuid = Uuid([9; 16]);
const LIBRARY: Uuid = Uuid([10; 16]);

fn install(uuid: Uuid, flags: u32, version: u32) {
    let file = samples::signed_ta(uuid, flags, version);
    with(|world| world.linux.tas.insert(uuid, file));
}

fn open_version(device: &Device, version: u32) -> Result<u32, Error> {
    install(TA, 0, version);
    device.open(TA)
}

fn load_library(version: u32) -> Vec<Step> {
    install(LIBRARY, 0, version);
    let kinds = [ta::MEMREF_INPUT, ta::VALUE_INPUT, ta::NONE, ta::NONE];
    join([
        open_peer(system::UUID),
        vec![Step::Store(Data(NAME), LIBRARY.to_native().into())],
        invoke_peer(system::DLOPEN, kinds, &[Data(NAME), Value(16)]),
    ])
}

#[test]
fn file_runs_only_unchanged_and_under_its_own_unreserved_name() {
    let (device, reserved) = (Device::boot(), Uuid(*b"RVLN............"));
    let mut changed = samples::signed_ta(TA, 0, 0);
    *changed.last_mut().unwrap() ^= 1;
    for (uuid, file, error) in [
        (TA, changed, Error::SECURITY),
        (TA, samples::signed_ta(LIBRARY, 0, 0), Error::SECURITY),
        (
            reserved,
            samples::signed_ta(reserved, 0, 0),
            Error::ITEM_NOT_FOUND,
        ),
    ] {
        with(|world| world.linux.tas.insert(uuid, file));
        assert_eq!(device.open(uuid), Err(error));
        device.assert_idle();
    }
}

#[test]
fn older_version_is_refused_even_after_a_restart() {
    let device = Device::boot();
    open_version(&device, 2).unwrap();
    assert_eq!(open_version(&device, 1), Err(Error::ACCESS_CONFLICT));
    let device = device.restart();
    assert_eq!(open_version(&device, 1), Err(Error::ACCESS_CONFLICT));
    open_version(&device, 2).unwrap();
}

#[test]
fn superseded_instance_never_runs_again_and_gives_up_its_objects() {
    let device = Device::boot();
    let old = open_version(&device, 1).unwrap();
    answer(
        &device,
        old,
        join([put_object("a", b"x"), open_object("a", ACCESS_WRITE)]),
    )
    .unwrap();
    let new = open_version(&device, 2).unwrap();
    assert_eq!(read_object(&device, new, "a").unwrap(), b"x");
    let seen = watch(|| assert_eq!(device.invoke(old, &mut [], []), Err(Error::TARGET_DEAD)));
    assert_eq!(seen.entries, []);
    device.close(old).and(device.close(new)).unwrap();
    device.assert_idle();
}

#[test]
fn instance_superseded_in_mid_call_stores_nothing_more() {
    let device = Device::boot();
    let old = open_version(&device, 1).unwrap();
    let update = meanwhile(&device, |device| assert!(open_version(device, 2).is_ok()));
    let steps = join([vec![update], put_object("a", b"x")]);
    assert_eq!(device.invoke(old, &mut [], steps), Err(Error::TARGET_DEAD));
    let new = device.open(TA).unwrap();
    assert_eq!(read_object(&device, new, "a"), Err(Error::ITEM_NOT_FOUND));
}

#[test]
fn newer_library_ends_a_kept_instance_and_closes_its_sessions() {
    let device = Device::boot();
    let session = device.open(KEPT).unwrap();
    answer(
        &device,
        session,
        join([load_library(1), open_peer(MULTI_SESSION)]),
    )
    .unwrap();
    device.close(session).unwrap();
    answer(&device, device.open(PLAIN).unwrap(), load_library(2)).unwrap();
    let seen = watch(|| assert!(device.open(KEPT).is_ok()));
    assert_eq!(
        seen.entries,
        [(KEPT, OPEN_SESSION), (MULTI_SESSION, CLOSE_SESSION)]
    );
}

#[test]
fn older_version_that_loads_while_the_store_is_hidden_gets_nothing_from_it() {
    let device = Device::boot();
    answer(
        &device,
        open_version(&device, 2).unwrap(),
        put_object("a", b"x"),
    )
    .unwrap();
    let device = device.restart();
    let files = with(|world| std::mem::take(&mut world.linux.files));
    let old = open_version(&device, 1).unwrap();
    assert_eq!(
        answer(&device, old, open_peer(KEPT)),
        Err(Error::ACCESS_DENIED)
    );
    with(|world| world.linux.files = files);
    let result = device.invoke(old, &mut [], open_object("a", 0));
    assert_eq!(result, Err(Error::TARGET_DEAD));
}
