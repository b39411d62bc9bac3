//! TAs that call other TAs.

use ravelin_optee_abi::syscall::{GET_PROPERTY, PANIC};
use ravelin_optee_abi::ta::{self, CLOSE_SESSION, INVOKE_COMMAND, OPEN_SESSION};
use ravelin_optee_abi::{Error, system};
use ravelin_tee::fake::Arg::{Buffer, Data, Long, Value};
use ravelin_tee::fake::*;

use crate::helpers::*;

#[test]
fn callee_learns_the_callers_name() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let (client, none) = (value(ta::PROPSET_CURRENT_CLIENT), Value(0));
    let steps = [
        Step::Store(Data(RESULT), vec![20]),
        call(
            GET_PROPERTY,
            [client, none, none, none, Data(BYTES), Data(RESULT)],
        ),
        Step::Load(Data(BYTES), 20),
    ];
    queue(OPEN_SESSION, steps);
    let identity = [&ta::LOGIN_TRUSTED_APP.to_le_bytes()[..], &PLAIN.to_native()].concat();
    assert_eq!(run(&device, session, open_peer(KEPT)).loads, [identity]);
}

#[test]
fn only_shareable_memory_can_be_passed() {
    for (flags, result, byte) in [
        (0, Err(Error::BAD_PARAMETERS), 0),
        (system::MAP_FLAG_SHAREABLE, Ok(()), 7),
    ] {
        let device = Device::boot();
        let session = device.open(PLAIN).unwrap();
        answer(&device, session, join([map_page(flags), open_peer(KEPT)])).unwrap();
        queue(INVOKE_COMMAND, [Step::Store(Buffer(0, 0), vec![7])]);
        let pass = invoke_peer(0, [ta::MEMREF_INOUT, 0, 0, 0], &[Long(RESULT), Value(1)]);
        let seen = run(
            &device,
            session,
            join([pass, vec![Step::Load(Long(RESULT), 1)]]),
        );
        assert_eq!((seen.answers, seen.loads), (vec![result], vec![vec![byte]]));
    }
}

#[test]
fn linux_cannot_use_a_tas_session() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    device.invoke(session, &mut [], open_peer(KEPT)).unwrap();
    let ids = with(|world| world.events.clone()).into_iter();
    let theirs = ids.rev().find_map(|event| match event {
        Event::Entered { session, .. } => Some(session),
        _ => None,
    });
    let theirs = theirs.filter(|&id| id != session).unwrap();
    assert_eq!(
        device.invoke(theirs, &mut [], []),
        Err(Error::BAD_PARAMETERS)
    );
    assert_eq!(device.cancel(theirs), Err(Error::BAD_PARAMETERS));
    assert_eq!(device.close(theirs), Err(Error::ITEM_NOT_FOUND));
}

#[test]
fn sessions_of_a_ta_that_panics_are_closed_in_the_same_call() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    run(
        &device,
        session,
        join([open_peer(MULTI_SESSION), open_peer(SINGLE_SESSION)]),
    );
    let seen = watch(|| assert!(device.invoke(session, &mut [], [call(PANIC, [])]).is_err()));
    let closed = [
        (SINGLE_SESSION, CLOSE_SESSION),
        (MULTI_SESSION, CLOSE_SESSION),
    ];
    assert_eq!(seen.entries[1..], closed);
    device.close(session).unwrap();
    device.assert_idle();
}

#[test]
fn caller_outlives_a_callee_that_panics() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    queue(INVOKE_COMMAND, [call(PANIC, [])]);
    let steps = join([open_peer(KEPT), invoke_peer(0, [0; 4], &[])]);
    assert_eq!(answer(&device, session, steps), Err(Error::TARGET_DEAD));
}

#[test]
fn call_back_into_a_running_instance_is_busy() {
    let device = Device::boot();
    let session = device.open(KEPT).unwrap();
    queue(OPEN_SESSION, open_peer(KEPT));
    let seen = run(&device, session, open_peer(PLAIN));
    assert_eq!(seen.answers, [Err(Error::BUSY), Ok(())]);
}

#[test]
fn chain_of_calls_stops_at_eight_tas() {
    let device = Device::boot();
    (0..20).for_each(|_| queue(OPEN_SESSION, open_peer(PLAIN)));
    let mut session = 0;
    let seen = watch(|| session = device.open(PLAIN).unwrap());
    assert_eq!(
        (seen.entries.len(), seen.answers[0]),
        (8, Err(Error::OUT_OF_MEMORY))
    );
    device.close(session).unwrap();
    device.assert_idle();
}
