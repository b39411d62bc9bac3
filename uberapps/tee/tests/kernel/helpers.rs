//! Short ways to write scripts, and to see what they did.

use ravelin_abi::trusted_os::inventory;
use ravelin_optee_abi::message::{Parameter, TMEM_OUTPUT};
use ravelin_optee_abi::object::{OVERWRITE, STORAGE_PRIVATE, STORAGE_PRIVATE_RPMB};
use ravelin_optee_abi::syscall::*;
use ravelin_optee_abi::{Result, Uuid, system, ta};
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::linux::CLIENT_PAGES;
use ravelin_tee::fake::{Arg, Device, Event, Script, Step, with};

// Offsets in a TA's data.
pub const OBJECT: u64 = 0;
pub const PEER: u64 = 8;
pub const RESULT: u64 = 0x10;
pub const NAME: u64 = 0x40;
pub const PARAMETERS: u64 = 0x100;
pub const BYTES: u64 = 0x200;

pub fn call<const N: usize>(number: u64, args: [Arg; N]) -> Step {
    Step::Syscall(number, args.into())
}

pub fn value(number: impl Into<u64>) -> Arg {
    Value(number.into())
}

pub fn meanwhile(device: &Device, work: impl FnOnce(&Device) + 'static) -> Step {
    let device = device.clone();
    Step::Meanwhile(Box::new(move || work(&device)))
}

/// Queues what the next TA to be entered at `function` does.
pub fn queue(function: u64, steps: impl IntoIterator<Item = Step>) {
    let steps = Vec::from_iter(steps);
    with(|world| world.scripts.push_back(Script { function, steps }));
}

/// What TAs did during some calls.
#[derive(Default)]
pub struct Seen {
    pub entries: Vec<(Uuid, u64)>,
    pub answers: Vec<Result>,
    pub loads: Vec<Vec<u8>>,
}

pub fn watch(work: impl FnOnce()) -> Seen {
    let start = with(|world| world.events.len());
    work();
    let mut seen = Seen::default();
    for event in with(|world| world.events.split_off(start)) {
        match event {
            Event::Entered { ta, function, .. } => seen.entries.push((ta, function)),
            Event::Answered(result) => seen.answers.push(result),
            Event::Loaded(bytes) => seen.loads.push(bytes),
        }
    }
    seen
}

/// Runs a command with no parameters, which must succeed.
#[track_caller]
pub fn run(device: &Device, session: u32, steps: impl IntoIterator<Item = Step>) -> Seen {
    let mut result = Ok(());
    let seen = watch(|| result = device.invoke(session, &mut [], steps));
    assert_eq!(result, Ok(()));
    seen
}

/// The result of the last system call of such a command.
#[track_caller]
pub fn answer(device: &Device, session: u32, steps: impl IntoIterator<Item = Step>) -> Result {
    *run(device, session, steps).answers.last().unwrap()
}

pub fn is_logged(text: &str) -> bool {
    with(|world| world.log.iter().any(|(_, line)| line.contains(text)))
}

/// Opens a session, whose handle goes to [`PEER`].
pub fn open_peer(uuid: Uuid) -> Vec<Step> {
    let timeout = value(ta::TIMEOUT_INFINITE);
    vec![
        Step::Store(Data(NAME), uuid.to_native().into()),
        call(OPEN_TA_SESSION, [Data(NAME), timeout, Value(0), Data(PEER)]),
    ]
}

/// Invokes a command of that session's. The answers are left at [`PARAMETERS`].
pub fn invoke_peer(command: u32, kinds: [u8; 4], values: &[Arg]) -> Vec<Step> {
    let (kinds, timeout) = (ta::Parameters::pack(kinds), value(ta::TIMEOUT_INFINITE));
    vec![
        Step::Store(Data(PARAMETERS), vec![0; size_of::<ta::Parameters>()]),
        Step::StoreLongs(Data(PARAMETERS), [&[Value(kinds)], values].concat()),
        call(
            INVOKE_TA_COMMAND,
            [Word(PEER), timeout, value(command), Data(PARAMETERS)],
        ),
    ]
}

/// Asks the system service for a page, whose address goes to [`RESULT`].
pub fn map_page(flags: u32) -> Vec<Step> {
    let kinds = [ta::VALUE_INPUT, ta::VALUE_INOUT, ta::VALUE_INPUT, ta::NONE];
    let keep = Step::StoreLongs(Data(RESULT), vec![Arg::Long(PARAMETERS + 32)]);
    join([
        open_peer(system::UUID),
        invoke_peer(system::MAP_ZI, kinds, &[Value(4096), value(flags)]),
        vec![keep],
    ])
}

pub fn join<const N: usize>(parts: [Vec<Step>; N]) -> Vec<Step> {
    parts.into_iter().flatten().collect()
}

/// Stores an object in place of any other of that name, and closes it.
pub fn put_object(name: &str, data: &[u8]) -> Vec<Step> {
    let [name_size, size] = [name.len(), data.len()].map(|size| Value(size as u64));
    let (store, flags) = (value(STORAGE_PRIVATE), value(OVERWRITE));
    vec![
        Step::Store(Data(NAME), name.into()),
        Step::Store(Data(BYTES), data.into()),
        call(
            STORAGE_OBJ_CREATE,
            [
                store,
                Data(NAME),
                name_size,
                flags,
                Value(0),
                Data(BYTES),
                size,
            ],
        ),
    ]
}

/// Opens an object, whose handle goes to [`OBJECT`].
pub fn open_object(name: &str, flags: u32) -> Vec<Step> {
    let (store, size) = (value(STORAGE_PRIVATE), Value(name.len() as u64));
    vec![
        Step::Store(Data(NAME), name.into()),
        call(
            STORAGE_OBJ_OPEN,
            [store, Data(NAME), size, value(flags), Data(OBJECT)],
        ),
    ]
}

/// An object's data, of up to 64 bytes.
pub fn read_object(device: &Device, session: u32, name: &str) -> Result<Vec<u8>> {
    answer(
        device,
        session,
        open_object(name, ravelin_optee_abi::object::ACCESS_READ),
    )?;
    let steps = [
        call(
            STORAGE_OBJ_READ,
            [Word(OBJECT), Data(BYTES), Value(64), Data(RESULT)],
        ),
        call(CRYP_OBJ_CLOSE, [Word(OBJECT)]),
        Step::Load(Data(RESULT), 1),
        Step::Load(Data(BYTES), 64),
    ];
    let Seen { answers, loads, .. } = run(device, session, steps);
    answers[0].map(|()| loads[1][..loads[0][0].into()].to_vec())
}

/// Invokes a command of the inventory, as root.
pub fn invoke_inventory(device: &Device, command: u32, parameters: &mut [Parameter]) -> Result {
    let root = Uuid::from_native(ta::Identity::ROOT.uuid);
    let session = device.open_as(Uuid::from_text(inventory::NAME), ta::LOGIN_USER, root)?;
    let result = device.invoke_service(session, command, parameters);
    device.close(session).and(result)
}

/// The answer to such a command that takes one output buffer.
pub fn ask_inventory(device: &Device, command: u32) -> Result<Vec<u8>> {
    let mut output = [Parameter::new(TMEM_OUTPUT, CLIENT_PAGES.start, 1024, 0)];
    invoke_inventory(device, command, &mut output)?;
    let bytes: [u8; 1024] = with(|world| world.linux.get(CLIENT_PAGES.start));
    Ok(bytes[..output[0].b as usize].to_vec())
}

/// Makes the steps of [`put_object`] or [`open_object`] name `TEE_STORAGE_PRIVATE_RPMB`.
pub fn in_rpmb(mut steps: Vec<Step>) -> Vec<Step> {
    if let Some(Step::Syscall(_, arguments)) = steps.last_mut() {
        arguments[0] = value(STORAGE_PRIVATE_RPMB);
    }
    steps
}
