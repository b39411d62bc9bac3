//! Persistent objects.

use ravelin_abi::trusted_os::{Item, KEEP_FILE};
use ravelin_optee_abi::Error;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::syscall::*;
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::*;

use crate::helpers::*;

/// A device on which [`PLAIN`] has stored the object "a", and a session with that TA.
fn with_object() -> (Device, u32) {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    answer(&device, session, put_object("a", b"a secret")).unwrap();
    (device, session)
}

fn read_anew(device: &Device) -> Result<Vec<u8>, Error> {
    read_object(device, device.open(PLAIN).unwrap(), "a")
}

#[test]
fn object_outlasts_a_restart_and_is_hidden_from_linux_and_other_tas() {
    let device = with_object().0.restart();
    assert_eq!(read_anew(&device).unwrap(), b"a secret");
    let other = device.open(KEPT).unwrap();
    assert_eq!(read_object(&device, other, "a"), Err(Error::ITEM_NOT_FOUND));
    let file = with(|world| world.linux.files["ravelin.db"].clone());
    assert!(!file.windows(8).any(|bytes| bytes == b"a secret"));
}

#[test]
fn object_is_written_truncated_renamed_and_deleted() {
    let (device, session) = with_object();
    let changes = vec![
        call(STORAGE_OBJ_SEEK, [Word(OBJECT), Value(1), value(SEEK_SET)]),
        call(STORAGE_OBJ_WRITE, [Word(OBJECT), Data(NAME), Value(1)]),
        call(STORAGE_OBJ_TRUNC, [Word(OBJECT), Value(5)]),
        Step::Store(Data(NAME), b"b".into()),
        call(STORAGE_OBJ_RENAME, [Word(OBJECT), Data(NAME), Value(1)]),
        call(CRYP_OBJ_CLOSE, [Word(OBJECT)]),
    ];
    let open = |name| open_object(name, ACCESS_WRITE | ACCESS_WRITE_META);
    assert_eq!(
        run(&device, session, join([open("a"), changes])).answers,
        [Ok(()); 6]
    );
    assert_eq!(
        read_object(&device, session, "a"),
        Err(Error::ITEM_NOT_FOUND)
    );
    assert_eq!(read_object(&device, session, "b").unwrap(), b"aasec");
    let delete = vec![call(STORAGE_OBJ_DEL, [Word(OBJECT)])];
    answer(&device, session, join([open("b"), delete])).unwrap();
    assert_eq!(
        read_object(&device, session, "b"),
        Err(Error::ITEM_NOT_FOUND)
    );
    device.close(session).unwrap();
    device.assert_idle();
}

#[test]
fn second_handle_needs_both_to_share() {
    const SHARING: u32 = ACCESS_READ | SHARE_READ;
    for (first, second, is_allowed) in [
        (SHARING, SHARING, true),
        (SHARING, ACCESS_READ, false),
        (ACCESS_READ, SHARING, false),
        (SHARING, SHARING | ACCESS_WRITE, false),
        (SHARING | ACCESS_WRITE_META, SHARING, false),
    ] {
        let (device, session) = with_object();
        answer(&device, session, open_object("a", first)).unwrap();
        let result = answer(
            &device,
            device.open(PLAIN).unwrap(),
            open_object("a", second),
        );
        assert_eq!(
            result.err(),
            (!is_allowed).then_some(Error::ACCESS_CONFLICT)
        );
    }
}

#[test]
fn handle_has_only_the_access_that_it_was_opened_with() {
    let (device, session) = with_object();
    let write = vec![call(
        STORAGE_OBJ_WRITE,
        [Word(OBJECT), Data(NAME), Value(1)],
    )];
    let steps = join([open_object("a", ACCESS_READ), write]);
    assert_eq!(answer(&device, session, steps), Err(Error::ACCESS_CONFLICT));
}

#[test]
fn panic_closes_the_tas_objects() {
    let (device, session) = with_object();
    answer(&device, session, open_object("a", ACCESS_WRITE)).unwrap();
    assert_eq!(read_anew(&device), Err(Error::ACCESS_CONFLICT));
    assert!(device.invoke(session, &mut [], [call(PANIC, [])]).is_err());
    assert!(read_anew(&device).is_ok());
}

#[test]
fn older_copy_of_the_store_is_refused() {
    let (device, session) = with_object();
    let older = with(|world| world.linux.files.clone());
    answer(&device, session, put_object("a", b"newer")).unwrap();
    let device = device.restart();
    with(|world| world.linux.files = older);
    assert_eq!(read_anew(&device), Err(Error::CORRUPT_OBJECT));
}

#[test]
fn failure_of_any_one_request_leaves_the_old_data_or_the_new() {
    for honest in 0.. {
        let (device, session) = with_object();
        with(|world| {
            world.linux.replies.resize(honest, Reply::Honest);
            world
                .linux
                .replies
                .push_back(Reply::Skip(Err(Error::STORAGE_NO_SPACE)));
        });
        let result = answer(&device, session, put_object("a", b"newer"));
        if !with(|world| world.linux.replies.is_empty()) {
            return assert!(honest > 3 && result.is_ok());
        }
        let data = read_anew(&device.restart()).unwrap();
        assert!(data == b"newer" || result.is_err() && data == b"a secret");
    }
}

#[test]
fn write_waits_for_a_busy_card() {
    let (device, session) = with_object();
    with(|world| world.hypervisor.card_busy_for = 5);
    assert_eq!(answer(&device, session, put_object("a", b"newer")), Ok(()));
    assert_eq!(with(|world| world.clock), 5);
}

#[test]
fn no_store_starts_where_it_would_not_be_safe() {
    let no_secret: fn(&mut World) = |world| world.hypervisor.key = None;
    let no_card: fn(&mut World) = |world| world.hypervisor.slot_state = 0;
    let no_disk: fn(&mut World) = |world| drop(world.linux.files.remove(KEEP_FILE));
    for (change, reason) in [
        (no_secret, "it has no secret"),
        (no_card, "allow-storage-rollback"),
        (no_disk, "may not outlast a reboot"),
    ] {
        let device = Device::boot();
        with(change);
        let result = answer(&device, device.open(PLAIN).unwrap(), put_object("a", b""));
        assert!(result == Err(Error::STORAGE_NOT_AVAILABLE) && is_logged(reason));
    }
}

#[test]
fn each_epoch_has_its_own_file_where_there_is_no_card() {
    let device = Device::boot_with(&[Item::AllowStorageRollback, Item::StoreEpoch(2)]);
    with(|world| world.hypervisor.slot_state = 0);
    answer(&device, device.open(PLAIN).unwrap(), put_object("a", b"")).unwrap();
    let names = with(|world| Vec::from_iter(world.linux.files.keys().cloned()));
    assert_eq!(names, ["ravelin-2.db", KEEP_FILE]);
}
