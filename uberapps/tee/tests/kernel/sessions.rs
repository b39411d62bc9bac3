//! Sessions, instances, and how they end.

use ravelin_abi::trusted_os::{Item, inventory};
use ravelin_optee_abi::message::CMD_INVOKE_COMMAND;
use ravelin_optee_abi::syscall::{PANIC, RETURN};
use ravelin_optee_abi::ta::{self, CLOSE_SESSION, Identity, OPEN_SESSION};
use ravelin_optee_abi::{Error, Uuid, origin, system};
use ravelin_tee::fake::Arg::{Data, Value};
use ravelin_tee::fake::*;
use ravelin_tee::machine::Log;

use crate::helpers::*;

fn mark(device: &Device, session: u32) {
    run(device, session, [Step::Store(Data(BYTES), vec![1])]);
}

fn is_marked(device: &Device, session: u32) -> bool {
    run(device, session, [Step::Load(Data(BYTES), 1)]).loads == [[1]]
}

#[test]
fn closed_session_is_gone_and_leaves_nothing() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let seen = watch(|| device.close(session).unwrap());
    assert_eq!(seen.entries, [(PLAIN, CLOSE_SESSION)]);
    device.assert_idle();
    assert_eq!(device.close(session), Err(Error::ITEM_NOT_FOUND));
    assert_ne!(device.open(PLAIN), Ok(session));
    assert_eq!(
        device.invoke(session, &mut [], []),
        Err(Error::BAD_PARAMETERS)
    );
}

#[test]
fn only_a_single_instance_ta_shares_its_memory_between_sessions() {
    for (uuid, shares) in [(PLAIN, false), (MULTI_SESSION, true)] {
        let device = Device::boot();
        let [first, second] = [uuid; 2].map(|uuid| device.open(uuid).unwrap());
        mark(&device, first);
        assert_eq!(is_marked(&device, second), shares);
    }
}

#[test]
fn only_a_kept_instance_outlives_its_last_session() {
    for (uuid, is_kept) in [(MULTI_SESSION, false), (KEPT, true)] {
        let device = Device::boot();
        let session = device.open(uuid).unwrap();
        mark(&device, session);
        device.close(session).unwrap();
        assert_eq!(is_marked(&device, device.open(uuid).unwrap()), is_kept);
    }
}

#[test]
fn single_session_ta_is_busy_until_its_session_closes() {
    let device = Device::boot();
    let session = device.open(SINGLE_SESSION).unwrap();
    assert_eq!(device.open(SINGLE_SESSION), Err(Error::BUSY));
    device.close(session).unwrap();
    device.open(SINGLE_SESSION).unwrap();
}

#[test]
fn session_that_the_ta_refuses_leaves_nothing() {
    let device = Device::boot();
    queue(
        OPEN_SESSION,
        [call(RETURN, [value(Error::SECURITY.code())])],
    );
    assert_eq!(device.open(SINGLE_SESSION), Err(Error::SECURITY));
    device.assert_idle();
}

#[test]
fn result_says_whether_the_ta_or_the_tee_gave_it() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    for (number, result, origin) in [
        (RETURN, 7, origin::TRUSTED_APP),
        (PANIC, Error::TARGET_DEAD.code(), origin::TEE),
    ] {
        queue(ta::INVOKE_COMMAND, [call(number, [Value(7)])]);
        let answer = device.send(CMD_INVOKE_COMMAND, session, &mut []);
        assert_eq!((answer.result, answer.origin), (result, origin));
    }
}

#[test]
fn panic_ends_the_instance_and_its_sessions_but_no_other() {
    let device = Device::boot();
    let [first, second, other] = [KEPT, KEPT, PLAIN].map(|uuid| device.open(uuid).unwrap());
    mark(&device, first);
    let dead = Err(Error::TARGET_DEAD);
    assert_eq!(device.invoke(first, &mut [], [call(PANIC, [])]), dead);
    let seen = watch(|| {
        assert_eq!(device.invoke(second, &mut [], []), dead);
        device.close(first).and(device.close(second)).unwrap();
    });
    assert_eq!(seen.entries, []);
    run(&device, other, []);
    device.close(other).unwrap();
    device.assert_idle();
    assert!(!is_marked(&device, device.open(KEPT).unwrap()));
}

#[test]
fn linux_is_not_told_where_a_ta_faulted() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let result = device.invoke(session, &mut [], [Step::Load(Value(0x5ec7e7), 1)]);
    assert_eq!(result, Err(Error::TARGET_DEAD));
    let lines = with(|world| world.log.clone());
    let told = lines
        .iter()
        .map(|(log, line)| (*log, line.contains("0x5ec7e7")));
    assert_eq!(
        Vec::from_iter(told),
        [
            (Log::Kernel, false),
            (Log::Private, true),
            (Log::Private, false)
        ]
    );
    assert_eq!(lines[2].1, format!("  #0 {PLAIN}+{:#x}", samples::ENTRY));
}

#[test]
fn linux_can_neither_pose_as_a_ta_nor_open_the_system_service() {
    let device = Device::boot();
    let posing = device.open_as(PLAIN, ta::LOGIN_TRUSTED_APP, KEPT);
    assert_eq!(posing, Err(Error::BAD_PARAMETERS));
    assert_eq!(device.open(system::UUID), Err(Error::ACCESS_DENIED));
    assert_eq!(device.open(Uuid::NIL), Err(Error::ITEM_NOT_FOUND));
}

#[test]
fn running_out_of_memory_at_any_point_of_an_opening_leaves_nothing() {
    let device = Device::boot();
    let uuid = Uuid([9; 16]);
    with(|world| world.linux.tas.insert(uuid, samples::signed_ta(uuid, 0, 0)));
    let opens_with = |allocations| {
        with(|world| world.allocations_left = Some(allocations));
        let result = device.open(uuid).and_then(|session| device.close(session));
        assert!(matches!(result, Ok(()) | Err(Error::OUT_OF_MEMORY)));
        device.assert_idle();
        result.is_ok()
    };
    assert!((0..100).position(opens_with).unwrap() > 10);
}

#[test]
fn ta_with_an_unknown_flag_is_refused_by_name() {
    let uuid = Uuid([9; 16]);
    let open = |flags| {
        let elf = &samples::ta(uuid, flags);
        Device::boot_with(&[Item::Ta { uuid: &uuid.0, elf }]).open(uuid)
    };
    assert!(open(0x3fff).is_ok());
    assert_eq!(open(ta::SINGLE_INSTANCE | 1 << 20), Err(Error::BAD_FORMAT));
    assert!(is_logged(&format!(
        "refused TA {uuid}: the TEE lacks TA_FLAGS 0x100000"
    )));
}

#[test]
fn ta_that_is_kept_crashed_starts_once_in_a_boot() {
    const ALIVE: u32 = ta::SINGLE_INSTANCE | ta::MULTI_SESSION | ta::INSTANCE_KEEP_ALIVE;
    let uuid = Uuid([9; 16]);
    let install = |flags| {
        let file = samples::signed_ta(uuid, flags, 0);
        with(|world| world.linux.tas.insert(uuid, file));
    };
    for (flags, again) in [
        (ALIVE, Ok(())),
        (ALIVE | ta::INSTANCE_KEEP_CRASHED, Err(Error::TARGET_DEAD)),
    ] {
        let device = Device::boot();
        install(flags);
        device.close(device.open(uuid).unwrap()).unwrap();
        let session = device.open(uuid).unwrap();
        let panic = call(PANIC, []);
        assert_eq!(
            device.invoke(session, &mut [], [panic]),
            Err(Error::TARGET_DEAD)
        );
        device.close(session).unwrap();
        for other_build in [0, ALIVE, flags] {
            install(other_build);
            assert_eq!(device.open(uuid).map(drop), again);
        }
        assert_eq!(device.restart().open(uuid).map(drop), again);
    }
}

#[test]
fn inventory_serves_only_root_and_only_while_it_is_open() {
    let device = Device::boot();
    let open = |login, client| device.open_as(Uuid::from_text(inventory::NAME), login, client);
    let root = Uuid::from_native(Identity::ROOT.uuid);
    assert_eq!(open(ta::LOGIN_USER, PLAIN), Err(Error::ACCESS_DENIED));
    assert_eq!(open(ta::LOGIN_PUBLIC, root), Err(Error::ACCESS_DENIED));
    let session = open(ta::LOGIN_USER, root).unwrap();
    let has_store = || device.invoke(session, &mut [], []);
    assert_eq!(has_store(), Err(Error::NO_DATA));
    answer(&device, device.open(PLAIN).unwrap(), put_object("a", b"")).unwrap();
    assert_eq!(has_store(), Ok(()));
    device.close(session).unwrap();
    assert_eq!(has_store(), Err(Error::BAD_PARAMETERS));
}
