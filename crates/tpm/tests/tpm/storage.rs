//! When the TPM writes, and what happens if it cannot.

use ravelin_tpm::{Error, StorageError};
use ravelin_tpm_fake::client::{Shows, Start};

use crate::*;

fn increment(device: &mut Device) -> Answer {
    device.with("", cc::NV_INCREMENT, &[rh::OWNER, INDEX], &[])
}

#[test]
fn everyday_commands_write_nothing() {
    let mut device = Device::new();
    assert_eq!(device.host().writes, 1);
    device.define(INDEX, OPEN);
    device.write(INDEX, 7).unwrap();
    // The first use of a password in a boot is recorded.
    device.read_as(INDEX, "right", INDEX).unwrap();
    let writes = device.host().writes;

    device.host().milliseconds += 60_000;
    device.ask(cc::SELF_TEST, &[], &[1]).unwrap();
    device.extend(9);
    let parent = device.storage_key(rh::OWNER);
    let blob = device.seal(parent, &[]);
    device.unseal(parent, &blob).unwrap();
    let template = Template {
        scheme: vec![alg::ECDSA, alg::SHA256],
        ..Template::new(
            alg::ECC,
            attribute::STORAGE ^ attribute::DECRYPT ^ attribute::SIGN,
        )
    };
    let (key, _) = device.primary(rh::ENDORSEMENT, &template);
    (device.with(
        "",
        cc::QUOTE,
        &[key],
        &Bytes::new().u16(0).u16(alg::NULL).u32(0),
    ))
    .unwrap();
    let session = device.0.start(Start::new(0)).unwrap();
    let context = device.ask(cc::CONTEXT_SAVE, &[session], &[]).unwrap();
    device.ask(cc::CONTEXT_LOAD, &[], &context).unwrap();
    device.read_as(INDEX, "right", INDEX).unwrap();
    device.write(INDEX, 7).unwrap();
    device.clock();
    assert_eq!(device.host().writes, writes);

    device.write(INDEX, 8).unwrap();
    assert_eq!(device.host().writes, writes + 1);
}

#[test]
fn change_that_cannot_be_stored_is_not_made() {
    let mut device = Device::new();
    device.define(INDEX, OPEN | COUNTER);
    increment(&mut device).unwrap();
    let parent = device.storage_key(rh::OWNER);
    let blob = device.seal(parent, &[]);
    device.host().has_storage = false;
    assert_eq!(increment(&mut device), Err(NV_UNAVAILABLE));
    for (code, handles, parameters) in [
        (cc::CLEAR, &[rh::LOCKOUT][..], Bytes::new()),
        (
            cc::HIERARCHY_CHANGE_AUTH,
            &[rh::OWNER],
            Bytes::new().sized(b"new"),
        ),
        (cc::NV_UNDEFINE_SPACE, &[rh::OWNER, INDEX], Bytes::new()),
        (
            cc::EVICT_CONTROL,
            &[rh::OWNER, parent],
            Bytes::new().u32(0x8100_0001),
        ),
        (cc::CLOCK_SET, &[rh::OWNER], Bytes::new().u32(1).u32(0)),
    ] {
        assert_eq!(
            device.with("", code, handles, &parameters),
            Err(NV_UNAVAILABLE)
        );
    }
    assert_eq!((device.read(INDEX), device.clock().0), (Ok(1), 0));
    assert_eq!(device.unseal(parent, &blob).unwrap(), b"hunter2");
    assert_eq!(device.property(0x208), 0);
}

#[test]
fn counter_never_goes_back() {
    let mut device = Device::new();
    // Orderly, which in other TPMs may lose increments.
    device.define(INDEX, OPEN | COUNTER | 1 << 26);
    increment(&mut device).unwrap();
    increment(&mut device).unwrap();
    device = device.reboot();
    assert_eq!(device.read(INDEX), Ok(2));
    device.with("", cc::CLEAR, &[rh::LOCKOUT], &[]).unwrap();
    device = device.reboot();
    device.define(INDEX, OPEN | COUNTER);
    increment(&mut device).unwrap();
    assert_eq!(device.read(INDEX), Ok(3));
}

#[test]
fn limits_are_refused_and_a_full_record_opens() {
    let mut device = Device::new();
    let mut fill = |first: u32, size| {
        let refused = (0..).map(|count| (count, device.try_define(first + count, OPEN, size)));
        refused
            .into_iter()
            .find_map(|(count, answer)| Some((count, answer.err()?)))
    };
    assert_eq!(fill(INDEX, 2048), Some((16, 0x14b)));
    assert_eq!(fill(INDEX + 16, 0), Some((112, 0x14b)));
    let key = device.storage_key(rh::OWNER);
    for count in 0..=32 {
        let handle = Bytes::new().u32(0x8100_0000 + count);
        let answer = device.with("", cc::EVICT_CONTROL, &[rh::OWNER, key], &handle);
        assert_eq!(answer.err(), (count == 32).then_some(0x14b));
    }
    device = device.reboot();
    assert_eq!((device.property(0x202), device.property(0x208)), (128, 32));
    for count in 0..=64 {
        assert_eq!(
            device.0.start(Start::new(0)).err(),
            (count == 64).then_some(0x905)
        );
    }
    for count in 0..=16 {
        let answer = device.ask(cc::HASH_SEQUENCE_START, &[], &[0, 0, 0, 0x0b]);
        assert_eq!(answer.err(), (count == 16).then_some(0x902));
    }
}

#[test]
fn storage_that_is_out_of_reach_makes_no_new_tpm() {
    let mut host = Device::new().0.tpm.into_platform();
    host.has_storage = false;
    assert_eq!(Tpm::new(host).err(), Some(Error::Storage(StorageError)));
}

#[test]
fn value_is_durable_after_a_write_that_failed_but_landed() {
    let mut device = Device::new();
    device.define(INDEX, OPEN);
    device.write(INDEX, 7).unwrap();
    (device.host().has_storage, device.host().lands_failed_writes) = (false, true);
    assert_eq!(device.write(INDEX, 8), Err(NV_UNAVAILABLE));
    device.host().has_storage = true;
    device.write(INDEX, 7).unwrap();
    assert_eq!(device.reboot().read(INDEX), Ok(7));
}

#[test]
fn writer_who_cannot_read_learns_nothing_with_the_storage_off() {
    const OWNER_READ: u32 = 1 << 17;
    for (flags, answer) in [(OPEN, None), (OPEN ^ OWNER_READ, Some(NV_UNAVAILABLE))] {
        let mut device = Device::new();
        device.define(INDEX, flags);
        device.write(INDEX, 7).unwrap();
        device.host().has_storage = false;
        assert_eq!(device.write(INDEX, 7).err(), answer);
        assert_eq!(device.write(INDEX, 8), Err(NV_UNAVAILABLE));
    }
}

#[test]
fn policy_that_may_change_a_password_cannot_test_guesses_at_it() {
    let mut device = Device::new();
    // The policy of a session that has asserted nothing.
    let policy = Bytes::new().sized(&[0; 32]).u16(alg::SHA256);
    (device.with("", cc::SET_PRIMARY_POLICY, &[rh::OWNER], &policy)).unwrap();
    let session = device.0.start(Start::new(1)).unwrap();
    let auths = [Auth::session(session, b"", Shows::Nothing)];
    let change = |device: &mut Device, password: &[u8]| {
        let password = Bytes::new().sized(password);
        (device.0).call(cc::HIERARCHY_CHANGE_AUTH, &[rh::OWNER], &auths, &password)
    };
    change(&mut device, b"right").unwrap();
    device.host().has_storage = false;
    assert_eq!(change(&mut device, b"right"), Err(NV_UNAVAILABLE));
}

#[test]
fn tpm_with_no_storage_keeps_its_keys_and_promises_nothing_more() {
    let mut host = Host::new(1, &[Hash::Sha256]);
    host.is_diskless = true;
    let mut device = Device::start(host);
    let parent = device.storage_key(rh::OWNER);
    let blob = device.seal(parent, &[]);
    assert_eq!(device.try_define(INDEX, OPEN, 8), Err(NV_UNAVAILABLE));
    let clear = device.with("", cc::CLEAR, &[rh::LOCKOUT], &[]);
    assert_eq!(clear, Err(NV_UNAVAILABLE));
    assert_eq!(device.clock(), (0, false));

    let mut device = device.reboot();
    let parent = device.storage_key(rh::OWNER);
    let object = device.load(parent, &blob).unwrap();
    assert_eq!(
        device.with("wrong", cc::UNSEAL, &[object], &[]),
        Err(AUTH_FAIL)
    );
    assert_eq!(device.unseal(parent, &blob).unwrap(), b"hunter2");
    assert_eq!(device.host().writes, 0);

    // Users' blobs depend on these seeds, so their derivation never changes.
    let (_, key) = device.primary(rh::OWNER, &Template::new(alg::ECC, attribute::STORAGE));
    assert_eq!(
        key[key.len() - 8..],
        0xf0ff_b1b1_b4da_687f_u64.to_be_bytes()
    );

    // No guess could be counted, so not even the right one is checked.
    let creation = Template::new(
        alg::KEYED_HASH,
        attribute::FIXED | attribute::USER_WITH_AUTH,
    )
    .creation(b"right", b"hunter2");
    let made = device.with("", cc::CREATE_PRIMARY, &[rh::OWNER], &creation);
    let guess = device.with("right", cc::UNSEAL, &[Fields(&made.unwrap()).u32()], &[]);
    assert_eq!(guess, Err(NV_UNAVAILABLE));
}
