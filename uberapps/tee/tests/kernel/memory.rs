//! What a TA can reach: its own memory, and the buffers of the call.

use ravelin_abi::tee::payload::BASE;
use ravelin_optee_abi::message::*;
use ravelin_optee_abi::syscall::{CHECK_ACCESS_RIGHTS, CRYP_RANDOM_NUMBER_GENERATE};
use ravelin_optee_abi::{Error, system, ta};
use ravelin_tee::fake::Arg::{Buffer, Code, Data, Long, Value};
use ravelin_tee::fake::linux::{CLIENT_PAGES, MAPPED_END, RAM};
use ravelin_tee::fake::*;

use crate::helpers::*;

const PAGE: u64 = CLIENT_PAGES.start;
const DEAD: Result<(), Error> = Err(Error::TARGET_DEAD);

fn boot() -> (Device, u32) {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    (device, session)
}

fn temporary(address: u64, size: u64) -> [Parameter; 1] {
    [Parameter::new(TMEM_INOUT, address, size, 0)]
}

#[test]
fn only_outputs_are_passed_back() {
    let (device, session) = boot();
    let mut parameters = [VALUE_INPUT, VALUE_OUTPUT, TMEM_INPUT, TMEM_OUTPUT]
        .map(|attribute| Parameter::new(attribute, PAGE, 8, 0));
    let change = |index| Step::StoreLongs(Arg::Parameter(index), vec![Value(1), Value(2)]);
    device
        .invoke(session, &mut parameters, (0..4).map(change))
        .unwrap();
    let values = parameters.map(|it| (it.a, it.b));
    assert_eq!(values, [(PAGE, 8), (1, 2), (PAGE, 8), (PAGE, 2)]);
}

#[test]
fn scattered_pages_appear_in_order() {
    let (device, session) = boot();
    device
        .register(1, &[PAGE + 0x3000, PAGE], 4000, 200)
        .unwrap();
    let mut part = [Parameter::new(RMEM_INOUT, 94, 4, 1)];
    let write = Step::Store(Buffer(0, 0), b"abcd".into());
    device.invoke(session, &mut part, [write]).unwrap();
    let halves = [PAGE + 0x3ffe, PAGE].map(|at| with(|world| world.linux.get::<[u8; 2]>(at)));
    assert_eq!(halves, [*b"ab", *b"cd"]);
}

#[test]
fn part_of_a_registered_buffer_must_lie_inside_it() {
    let (device, session) = boot();
    device.register(1, &[PAGE], 0, 100).unwrap();
    let invoke = |offset, size| {
        device.invoke(
            session,
            &mut [Parameter::new(RMEM_INPUT, offset, size, 1)],
            [],
        )
    };
    assert_eq!(invoke(99, 1), Ok(()));
    assert_eq!(invoke(99, 2), Err(Error::BAD_PARAMETERS));
    assert_eq!(invoke(u64::MAX, 2), Err(Error::BAD_PARAMETERS));
    device.unregister(1).unwrap();
    assert_eq!(invoke(0, 1), Err(Error::BAD_PARAMETERS));
}

#[test]
fn buffer_outside_linuxs_ram_is_refused() {
    let (device, session) = boot();
    for address in [8, BASE - 1, BASE, (1 << 32) - 1, RAM.end - 1, u64::MAX] {
        let result = device.invoke(session, &mut temporary(address, 2), []);
        assert_eq!(result, Err(Error::BAD_PARAMETERS), "{address:#x}");
    }
    assert_eq!(
        device.register(1, &[PAGE, BASE], 0, 4097),
        Err(Error::BAD_PARAMETERS)
    );
}

#[test]
fn buffer_is_gone_in_the_next_call() {
    let (device, session) = boot();
    let keep = Step::StoreLongs(Data(RESULT), vec![Buffer(0, 0)]);
    let read = || Step::Load(Long(RESULT), 1);
    device
        .invoke(session, &mut temporary(PAGE, 8), [keep, read()])
        .unwrap();
    assert_eq!(device.invoke(session, &mut [], [read()]), DEAD);
}

#[test]
fn reading_past_a_buffers_page_does_not_reach_the_next_buffer() {
    let (device, session) = boot();
    let mut buffers = [temporary(PAGE, 4096)[0], temporary(PAGE + 4096, 4096)[0]];
    let overrun = Step::Load(Buffer(0, 4096), 1);
    assert_eq!(device.invoke(session, &mut buffers, [overrun]), DEAD);
}

#[test]
fn system_call_writes_only_where_the_ta_could() {
    let (device, session) = boot();
    let places = [Data(0), Code(0), Value(BASE), Value(0), Buffer(0, 0)];
    let fills = places.map(|place| call(CRYP_RANDOM_NUMBER_GENERATE, [place, Value(8)]));
    let mut vanished = temporary(MAPPED_END, 8);
    let seen = watch(|| device.invoke(session, &mut vanished, fills).unwrap());
    assert_eq!(seen.answers[0], Ok(()));
    assert_eq!(seen.answers[1..], [Err(Error::ACCESS_DENIED); 4]);
}

#[test]
fn ta_can_tell_its_own_memory_from_linuxs() {
    let (device, session) = boot();
    let any_owner = ta::MEMORY_ACCESS_ANY_OWNER;
    let cases = [
        (
            Data(0),
            ta::MEMORY_ACCESS_WRITE | ta::MEMORY_ACCESS_SECURE,
            true,
        ),
        (Data(0), ta::MEMORY_ACCESS_NONSECURE, false),
        (Code(0), ta::MEMORY_ACCESS_WRITE, false),
        (Buffer(0, 0), ta::MEMORY_ACCESS_READ, false),
        (Buffer(0, 0), any_owner | ta::MEMORY_ACCESS_NONSECURE, true),
        (Buffer(0, 0), any_owner | ta::MEMORY_ACCESS_SECURE, false),
    ];
    let checks =
        cases.map(|(at, flags, _)| call(CHECK_ACCESS_RIGHTS, [value(flags), at, Value(8)]));
    let seen = watch(|| {
        device
            .invoke(session, &mut temporary(PAGE, 8), checks)
            .unwrap()
    });
    let allowed = Vec::from_iter(seen.answers.iter().map(Result::is_ok));
    assert_eq!(allowed, cases.map(|case| case.2));
}

#[test]
fn ta_can_unmap_only_what_it_mapped() {
    let (device, session) = boot();
    let unmap = |address| {
        let kinds = [ta::VALUE_INPUT, ta::VALUE_INPUT, ta::NONE, ta::NONE];
        let values = [Value(4096), Value(0), Value(0), address];
        answer(&device, session, invoke_peer(system::UNMAP, kinds, &values))
    };
    answer(&device, session, map_page(0)).unwrap();
    run(&device, session, [Step::Store(Long(RESULT), vec![1])]);
    assert_eq!(unmap(Code(0)), Err(Error::BAD_PARAMETERS));
    assert_eq!(unmap(Long(RESULT)), Ok(()));
    assert_eq!(
        device.invoke(session, &mut [], [Step::Load(Long(RESULT), 1)]),
        DEAD
    );
}
