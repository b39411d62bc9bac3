//! TAs' sockets.

use ravelin_optee_abi::syscall::PANIC;
use ravelin_optee_abi::ta::{MEMREF_INPUT, MEMREF_OUTPUT, NONE, VALUE_INPUT, VALUE_OUTPUT};
use ravelin_optee_abi::{Error, Result, socket};
use ravelin_tee::fake::Arg::{Data, Value};
use ravelin_tee::fake::*;

use crate::helpers::*;

fn connect(device: &Device, session: u32) -> Result {
    let kinds = [VALUE_INPUT, MEMREF_INPUT, VALUE_INPUT, VALUE_OUTPUT];
    let values = [Value(0), Value(80), Data(BYTES), Value(4)];
    answer(device, session, invoke_peer(socket::OPEN, kinds, &values))
}

fn session_with_a_socket(device: &Device) -> u32 {
    let session = device.open(PLAIN).unwrap();
    answer(device, session, open_peer(socket::UUID)).unwrap();
    connect(device, session).unwrap();
    session
}

fn open_sockets() -> Vec<u64> {
    with(|world| world.linux.sockets.keys().copied().collect())
}

#[test]
fn socket_serves_only_its_instance_and_fills_only_its_buffer() {
    let device = Device::boot();
    assert_eq!(device.open(socket::UUID), Err(Error::ACCESS_DENIED));
    let (own, other) = (
        session_with_a_socket(&device),
        session_with_a_socket(&device),
    );
    let receive = || {
        let values = [Value(open_sockets()[0]), Value(0), Data(BYTES), Value(4)];
        invoke_peer(
            socket::RECV,
            [VALUE_INPUT, MEMREF_OUTPUT, NONE, NONE],
            &values,
        )
    };
    let look = vec![
        Step::Load(Data(BYTES), 5),
        Step::Load(Data(PARAMETERS + 32), 1),
    ];
    let seen = run(&device, own, join([receive(), look]));
    assert_eq!(seen.loads, [&b"data\0"[..], &[8]]);
    assert_eq!(
        answer(&device, other, receive()),
        Err(Error::BAD_PARAMETERS)
    );
}

#[test]
fn sockets_are_limited_and_close_when_their_instance_ends() {
    let device = Device::boot();
    let (closed, panicked) = (
        session_with_a_socket(&device),
        session_with_a_socket(&device),
    );
    (1..128).for_each(|_| connect(&device, closed).unwrap());
    assert_eq!(connect(&device, closed), Err(Error::OUT_OF_MEMORY));
    device.close(closed).unwrap();
    assert_eq!(open_sockets().len(), 1);
    device
        .invoke(panicked, &mut [], [call(PANIC, [])])
        .unwrap_err();
    assert_eq!(open_sockets(), []);
    device.close(panicked).unwrap();
    device.assert_idle();
}
