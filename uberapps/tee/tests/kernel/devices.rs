//! The services for Linux's own drivers.

use ravelin_abi::trusted_os::Item;
use ravelin_optee_abi::devices::*;
use ravelin_optee_abi::message::{Parameter, TMEM_INOUT, TMEM_OUTPUT, VALUE_OUTPUT};
use ravelin_optee_abi::{Error, Result, Uuid, ta};
use ravelin_tee::fake::linux::CLIENT_PAGES;
use ravelin_tee::fake::*;

const PAGE: u64 = CLIENT_PAGES.start;

/// The result, and the parameter's two values afterwards.
fn ask(
    device: &Device,
    session: u32,
    command: u32,
    kind: u64,
    [a, b]: [u64; 2],
) -> (Result, [u64; 2]) {
    let mut parameters = [Parameter::new(kind, a, b, 0)];
    let result = device.invoke_service(session, command, &mut parameters);
    (result, [parameters[0].a, parameters[0].b])
}

#[test]
fn each_stage_lists_the_built_in_tas_whose_flags_name_it() {
    let tas = [
        (5, ta::DEVICE_ENUM),
        (6, ta::DEVICE_ENUM_SUPP),
        (7, ta::DEVICE_ENUM_TEE_STORAGE_PRIVATE),
        (8, ta::DEVICE_ENUM | ta::DEVICE_ENUM_SUPP),
    ]
    .map(|(byte, flags)| ([byte; 16], samples::ta(Uuid([byte; 16]), flags)));
    let device = Device::boot_with(&tas.each_ref().map(|(uuid, elf)| Item::Ta { uuid, elf }));
    let session = device.open(ENUMERATION).unwrap();
    let list = |command, buffer| ask(&device, session, command, TMEM_OUTPUT, buffer);
    for (command, expected) in [
        (GET_DEVICES, [RNG.0, [5; 16]]),
        (GET_DEVICES_SUPP, [[6; 16], [7; 16]]),
    ] {
        assert_eq!(list(command, [0, 0]), (Err(Error::SHORT_BUFFER), [0, 32]));
        assert_eq!(
            list(command, [PAGE, 31]),
            (Err(Error::SHORT_BUFFER), [PAGE, 32])
        );
        assert_eq!(list(command, [PAGE, 64]), (Ok(()), [PAGE, 32]));
        assert_eq!(
            with(|world| world.linux.get::<[[u8; 16]; 2]>(PAGE)),
            expected
        );
    }
    assert_eq!(list(GET_DEVICES_RPMB, [0, 0]), (Ok(()), [0, 0]));
    device.close(session).unwrap();
    assert_eq!(list(GET_DEVICES, [0, 0]).0, Err(Error::BAD_PARAMETERS));
    device.assert_idle();
}

#[test]
fn random_bytes_differ_and_fill_only_a_buffer_of_bounded_size() {
    let device = Device::boot();
    let session = device.open(RNG).unwrap();
    let info = ask(&device, session, GET_RNG_INFO, VALUE_OUTPUT, [7, 7]);
    assert_eq!(info, (Ok(()), [0, 512]));
    let fill = |buffer| ask(&device, session, GET_ENTROPY, TMEM_INOUT, buffer).0;
    let [first, second] = [(); 2].map(|()| {
        with(|world| world.linux.put(PAGE, &[0; 17]));
        fill([PAGE, 16]).unwrap();
        with(|world| world.linux.get::<[u8; 17]>(PAGE))
    });
    assert!(first != second && first[16] == 0);
    assert_eq!(fill([PAGE, 4096]), Ok(()));
    assert_eq!(fill([PAGE, 4097]), Err(Error::NOT_SUPPORTED));
    assert_eq!(fill([0, 16]), Err(Error::BAD_PARAMETERS));
}
