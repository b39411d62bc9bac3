//! The system calls for cryptography, where they do more than pass bytes on.

use ravelin_optee_abi::Error;
use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::syscall::*;
use ravelin_tee::fake::Arg::{Data, Value, Word};
use ravelin_tee::fake::*;

use crate::helpers::*;

const OPERATION: u64 = PEER;

fn make_key(kind: u32, size: u32) -> Step {
    call(CRYP_OBJ_ALLOC, [value(kind), value(size), Data(OBJECT)])
}

fn make_operation(algorithm: u32, mode: u32, key: Arg) -> Step {
    let arguments = [
        value(algorithm),
        value(mode),
        key,
        Value(0),
        Data(OPERATION),
    ];
    call(CRYP_STATE_ALLOC, arguments)
}

#[test]
fn unsupported_algorithms_and_keys_are_named_in_the_log() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    answer(
        &device,
        session,
        [make_operation(SM3, MODE_DIGEST, Value(0))],
    )
    .unwrap();
    assert!(!is_logged("not supported"));
    for (step, name) in [
        (
            make_operation(ED448, MODE_SIGN, Value(0)),
            "algorithm 0x70006044 (Ed448)",
        ),
        (
            make_operation(0x1234, MODE_SIGN, Value(0)),
            "algorithm 0x00001234 (unknown)",
        ),
        (
            make_key(TYPE_X448_KEYPAIR, 448),
            "a 448-bit key of type 0xa1000049 (X448)",
        ),
        (make_key(TYPE_AES, 512), "a 512-bit key of type 0xa0000010"),
    ] {
        assert_eq!(answer(&device, session, [step]), Err(Error::NOT_SUPPORTED));
        assert!(is_logged(&format!("TA {PLAIN}: {name} is not supported")));
    }
    // A fifth is refused too, and is not logged.
    let fifth = answer(&device, session, [make_key(TYPE_AES, 520)]);
    assert!(fifth == Err(Error::NOT_SUPPORTED) && !is_logged("520-bit"));
}

#[test]
fn shake_stops_at_the_end_of_the_tas_memory() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let read = |length| {
        let output = [
            Word(OPERATION),
            Value(0),
            Value(0),
            Data(BYTES),
            Data(RESULT),
        ];
        let length = Step::StoreLongs(Data(RESULT), vec![Value(length)]);
        answer(&device, session, [length, call(HASH_FINAL, output)])
    };
    let start = [
        make_operation(SHAKE128, MODE_DIGEST, Value(0)),
        call(HASH_INIT, [Word(OPERATION)]),
    ];
    answer(&device, session, start).unwrap();
    assert_eq!(read(3000), Ok(()));
    assert_eq!(read(u64::MAX), Err(Error::ACCESS_DENIED));
}

#[test]
fn cts_ends_once_and_with_a_tail_of_bounded_length() {
    let device = Device::boot();
    let session = device.open(PLAIN).unwrap();
    let start = [
        make_key(TYPE_AES, 128),
        call(
            CRYP_OBJ_GENERATE_KEY,
            [Word(OBJECT), Value(128), Value(0), Value(0)],
        ),
        make_operation(AES_CTS, MODE_ENCRYPT, Word(OBJECT)),
        call(CIPHER_INIT, [Word(OPERATION), Data(BYTES), Value(16)]),
    ];
    answer(&device, session, start).unwrap();
    let finish = |length| {
        let buffers = [
            Word(OPERATION),
            Data(BYTES),
            Value(length),
            Data(BYTES),
            Data(RESULT),
        ];
        let room = Step::StoreLongs(Data(RESULT), vec![Value(2000)]);
        answer(&device, session, [room, call(CIPHER_FINAL, buffers)])
    };
    assert_eq!(finish(0), Err(Error::BAD_STATE));
    assert_eq!(finish(1025), Err(Error::BAD_PARAMETERS));
    assert_eq!(finish(17), Ok(()));
    assert_eq!(finish(17), Err(Error::BAD_STATE));
}
