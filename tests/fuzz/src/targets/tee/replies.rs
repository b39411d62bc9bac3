//! Linux's answers to RPCs, while a TA is loaded and stores an object.

use ravelin_optee_abi::object::{ACCESS_READ, OVERWRITE, STORAGE_PRIVATE};
use ravelin_optee_abi::syscall::*;
use ravelin_optee_abi::{Error, Result};
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::{Device, Event, Step, with};

use super::common::{FILE, finish, install, reply};
use crate::input::Input;

const SIZE: u64 = 1500;
// Offsets in the TA's data.
const HANDLE: u64 = 0;
const COUNT: u64 = 8;
const NAME: u64 = 16;
const BYTES: u64 = 32;

/// Runs a command, and returns what it loaded, unless one of its system calls failed.
fn command(device: &Device, session: u32, steps: Vec<Step>) -> Result<Vec<u8>> {
    let start = with(|world| world.events.len());
    // The TA's own record is used, since a reply may send the kernel's writes over the answer.
    _ = device.invoke(session, &mut [], steps);
    let mut loaded = Err(Error::TARGET_DEAD);
    for event in with(|world| world.events[start..].to_vec()) {
        match event {
            Event::Answered(result) => result?,
            Event::Loaded(bytes) => loaded = Ok(bytes),
            Event::Entered { .. } => {}
        }
    }
    loaded
}

fn read(device: &Device, session: u32) -> Result<Vec<u8>> {
    let (store, flags) = (Value(STORAGE_PRIVATE.into()), Value(ACCESS_READ.into()));
    let steps = vec![
        Step::Syscall(
            STORAGE_OBJ_OPEN,
            vec![store, Data(NAME), Value(1), flags, Data(HANDLE)],
        ),
        Step::Syscall(
            STORAGE_OBJ_READ,
            vec![Word(HANDLE), Data(BYTES), Value(SIZE), Data(COUNT)],
        ),
        Step::Syscall(CRYP_OBJ_CLOSE, vec![Word(HANDLE)]),
        Step::Load(Data(BYTES), SIZE as usize),
    ];
    command(device, session, steps)
}

fn write(device: &Device, session: u32, byte: u8) -> Result {
    let (store, flags) = (Value(STORAGE_PRIVATE.into()), Value(OVERWRITE.into()));
    let create = vec![
        store,
        Data(NAME),
        Value(1),
        flags,
        Value(0),
        Data(BYTES),
        Value(SIZE),
    ];
    let steps = vec![
        Step::Store(Data(BYTES), vec![byte; SIZE as usize]),
        Step::Syscall(STORAGE_OBJ_CREATE, create),
        Step::Load(Data(BYTES), 0),
    ];
    command(device, session, steps).map(drop)
}

pub fn run(bytes: &[u8]) -> bool {
    let Some((&restarts, rest)) = bytes.split_first() else {
        return false;
    };
    let mut device = Device::boot();
    with(|world| world.linux.replies.extend(Input(rest).steps(reply)));
    // What the object may hold, and the newest version of the TA that is known to have written it.
    let (mut stored, mut writer, mut has_read) = (vec![None], 0, false);
    for (round, version) in (1..).zip([1, 1, 2, 1]) {
        if restarts >> round & 1 != 0 {
            device = device.restart();
        }
        install(version);
        let Ok(session) = device.open(FILE) else {
            continue;
        };
        match read(&device, session) {
            Ok(data) => {
                assert!(stored.contains(&Some(data[0])) && data == [data[0]; SIZE as usize]);
                assert!(
                    version >= writer,
                    "an older version reads a newer one's object"
                );
                has_read = true;
            }
            Err(Error::ITEM_NOT_FOUND) => assert!(stored.contains(&None)),
            Err(_) => {}
        }
        // A write that fails may have taken effect.
        stored.push(Some(round));
        if write(&device, session, round).is_ok() {
            assert!(
                version >= writer,
                "an older version replaces a newer one's object"
            );
            (stored, writer) = (vec![Some(round)], version);
        }
    }
    finish(&device, []);
    has_read
}
