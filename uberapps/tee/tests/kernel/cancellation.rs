//! Waiting, cancellation and timeouts.

use ravelin_optee_abi::syscall::{INVOKE_TA_COMMAND, UNMASK_CANCELLATION, WAIT};
use ravelin_optee_abi::{Error, ta};
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::*;

use crate::helpers::*;

fn unmask() -> Step {
    call(UNMASK_CANCELLATION, [Data(RESULT)])
}

#[test]
fn cancellation_ends_a_wait_only_once_unmasked_and_only_in_its_own_call() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let wait = || call(WAIT, [Value(120)]);
    let cancel = meanwhile(&device, move |device| device.cancel(session).unwrap());
    let seen = run(&device, session, [cancel, wait(), unmask(), wait()]);
    assert_eq!(seen.answers, [Ok(()), Ok(()), Err(Error::CANCEL)]);
    assert_eq!(with(|world| world.clock), 120);
    assert_eq!(answer(&device, session, [wait()]), Ok(()));
}

#[test]
fn cancellation_spares_the_instances_other_sessions() {
    let device = Device::boot();
    let [session, other] = [KEPT; 2].map(|uuid| device.open(uuid).unwrap());
    let cancel = meanwhile(&device, move |device| device.cancel(other).unwrap());
    let steps = [unmask(), cancel, call(WAIT, [Value(10)])];
    assert_eq!(answer(&device, session, steps), Ok(()));
}

#[test]
fn callers_timeout_ends_an_endless_wait() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    answer(&device, session, open_peer(KEPT)).unwrap();
    let forever = call(WAIT, [value(ta::TIMEOUT_INFINITE)]);
    queue(ta::INVOKE_COMMAND, [unmask(), forever]);
    let seen = run(
        &device,
        session,
        [call(INVOKE_TA_COMMAND, [Word(PEER), Value(200)])],
    );
    assert_eq!(seen.answers, [Ok(()), Err(Error::CANCEL), Ok(())]);
    assert_eq!(with(|world| world.clock), 200);
}

#[test]
fn wait_is_not_shortened_by_linux_waking_the_thread_early() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    with(|world| world.linux.replies.extend([Reply::Skip(Ok(())); 20]));
    answer(&device, session, [call(WAIT, [Value(100)])]).unwrap();
    assert_eq!(with(|world| world.clock), 100);
}
