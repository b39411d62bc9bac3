//! What a reboot, a restart and `Clear` each keep, and what they end.

use ravelin_tpm::Pcrs;
use ravelin_tpm_fake::client::{Shows, Start};

use crate::*;

#[test]
fn neither_startup_nor_a_restart_changes_a_pcr() {
    let mut device = Device::new();
    device.extend(9);
    let extended = device.host().pcr(Hash::Sha256, 9).to_vec();
    assert_eq!(device.ask(cc::STARTUP, &[], &[0, 0]), Err(0x100));
    assert_eq!(device.with("", cc::PCR_RESET, &[9], &[]), Err(0x907));
    device.ask(cc::SHUTDOWN, &[], &[0, 0]).unwrap();
    let selection = Bytes::new().u32(1).u16(alg::SHA256).raw(&[3, 0, 2, 0]);
    let values = device.restart().ask(cc::PCR_READ, &[], &selection).unwrap();
    assert!(values.ends_with(&extended) && extended != [0; 32]);
}

#[test]
fn pcr_that_the_platform_extends_ends_a_policy_in_progress() {
    for is_extended in [false, true] {
        let mut device = Device::new();
        let session = device.0.start(Start::new(1)).unwrap();
        let selection = Bytes::new()
            .u16(0)
            .u32(1)
            .u16(alg::SHA256)
            .raw(&[3, 0, 2, 0]);
        device.ask(cc::POLICY_PCR, &[session], &selection).unwrap();
        let policy = device.ask(cc::POLICY_GET_DIGEST, &[session], &[]).unwrap();
        let parent = device.storage_key(rh::OWNER);
        let blob = device.seal(parent, &policy[2..]);
        let object = device.load(parent, &blob).unwrap();
        if is_extended {
            device.host().extend_pcr(Hash::Sha256, 9, &[1; 32]);
        }
        let auth = Auth::session(session, b"", Shows::Nothing);
        let answer = device.0.call(cc::UNSEAL, &[object], &[auth], &[]);
        assert_eq!(answer.err(), is_extended.then_some(0x128));
    }
}

#[test]
fn locks_outlast_a_restart_but_not_a_reboot() {
    let mut device = Device::new();
    // It can be locked for reading and for writing, until the next boot.
    device.define(INDEX, OPEN | 1 << 31 | 1 << 14);
    device.write(INDEX, 7).unwrap();
    for lock in [cc::NV_READ_LOCK, cc::NV_WRITE_LOCK] {
        device.with("", lock, &[rh::OWNER, INDEX], &[]).unwrap();
    }
    let off = Bytes::new().u32(rh::ENDORSEMENT).u8(0);
    (device.with("", cc::HIERARCHY_CONTROL, &[rh::ENDORSEMENT], &off)).unwrap();

    device = device.restart();
    assert_eq!(device.read(INDEX), Err(NV_LOCKED));
    assert_eq!(device.write(INDEX, 8), Err(NV_LOCKED));
    // Only the storage hierarchy and the platform's indices are enabled.
    assert_eq!(device.property(0x201), 0b1010);

    device = device.reboot();
    assert_eq!(
        (device.read(INDEX), device.property(0x201)),
        (Ok(7), 0b1111)
    );
}

#[test]
fn restart_neither_carries_over_nor_resets_a_value_of_one_boot() {
    const CLEAR_ST_CLEAR: u32 = 1 << 27;
    let mut device = Device::new();
    device.define(INDEX, OPEN | CLEAR_ST_CLEAR);
    device.write(INDEX, 7).unwrap();

    device = device.restart();
    assert_eq!(device.read(INDEX), Err(NV_LOCKED));
    assert_eq!(device.write(INDEX, 8), Err(NV_LOCKED));

    device = device.reboot();
    assert_eq!(device.read(INDEX), Err(0x14a));
    device.write(INDEX, 8).unwrap();
}

#[test]
fn platform_hierarchy_is_closed_unless_the_platform_opens_it() {
    for is_open in [true, false] {
        let mut host = Host::new(1, &[Hash::Sha256]);
        host.opens_platform_hierarchy = is_open;
        let answer = Device::start(host).with("", cc::CHANGE_EPS, &[rh::PLATFORM], &[]);
        assert_eq!(answer.err(), (!is_open).then_some(0x185));
    }
}

#[test]
fn saved_contexts_end_with_the_power() {
    let mut device = Device::new();
    let handles = [
        device.storage_key(rh::OWNER),
        device.0.start(Start::new(1)).unwrap(),
    ];
    let contexts = handles.map(|handle| device.ask(cc::CONTEXT_SAVE, &[handle], &[]).unwrap());
    device.ask(cc::SHUTDOWN, &[], &[0, 1]).unwrap();
    device.ask(cc::CONTEXT_LOAD, &[], &contexts[0]).unwrap();
    let mut client = Client::new(Tpm::new(device.0.tpm.into_platform()).unwrap());
    assert_eq!(client.call(cc::STARTUP, &[], &[], &[0, 1]), Err(0x1c4));
    client.call(cc::STARTUP, &[], &[], &[0, 0]).unwrap();
    for context in contexts {
        assert_eq!(
            client.call(cc::CONTEXT_LOAD, &[], &[], &context),
            Err(0x1df)
        );
    }
}

#[test]
fn blobs_outlive_a_reboot_but_not_clear() {
    for hierarchy in [rh::OWNER, rh::ENDORSEMENT] {
        let mut device = Device::new();
        let parent = device.storage_key(hierarchy);
        let blob = device.seal(parent, &[]);
        device = device.reboot();
        let parent = device.storage_key(hierarchy);
        assert_eq!(device.unseal(parent, &blob).unwrap(), b"hunter2");
        device.with("", cc::CLEAR, &[rh::LOCKOUT], &[]).unwrap();
        let parent = device.storage_key(hierarchy);
        assert_eq!(device.unseal(parent, &blob), Err(0x1df));
    }
}

#[test]
fn endorsement_key_depends_on_the_platforms_seed_and_not_on_the_store() {
    let key = |device: &mut Device| {
        let template = Template::new(alg::ECC, attribute::STORAGE);
        device.primary(rh::ENDORSEMENT, &template).1
    };
    let mut device = Device::new();
    let first = key(&mut device);
    device.with("", cc::CLEAR, &[rh::LOCKOUT], &[]).unwrap();
    assert_eq!(key(&mut device), first);

    let mut same_secret = Host::new(2, &[Hash::Sha256]);
    same_secret.endorsement_seed = device.host().endorsement_seed;
    assert_eq!(key(&mut Device::start(same_secret)), first);
    assert_ne!(
        key(&mut Device::start(Host::new(2, &[Hash::Sha256]))),
        first
    );

    device
        .with("", cc::CHANGE_EPS, &[rh::PLATFORM], &[])
        .unwrap();
    assert_ne!(key(&mut device), first);
}

#[test]
fn clock_says_when_it_may_have_gone_back() {
    let mut device = Device::new();
    device.host().milliseconds += 5000;
    assert_eq!(device.clock(), (5000, true));
    device.ask(cc::SHUTDOWN, &[], &[0, 0]).unwrap();
    device = device.reboot();
    device.host().milliseconds += 5000;
    assert_eq!(device.clock(), (10_000, true));

    device = device.reboot();
    assert_eq!(device.clock(), (5000, false));
    device.host().milliseconds += 1 << 22;
    assert_eq!(device.clock(), (5000 + (1 << 22), true));
    assert!(device.reboot().clock().0 > 1 << 22);
}

#[test]
fn signed_comparisons_are_in_twos_complement() {
    let mut device = Device::new();
    device.define(INDEX, OPEN);
    let session = device.0.start(Start::new(1)).unwrap();
    let numbers = [i64::MIN, -256, -2, -1, 0, 1, 256, i64::MAX];
    for value in numbers {
        device.write(INDEX, value.cast_unsigned()).unwrap();
        for other in numbers {
            for (operation, holds) in [
                (2, value > other),
                (4, value < other),
                (6, value >= other),
                (8, value <= other),
            ] {
                let parameters = Bytes::new()
                    .sized(&other.to_be_bytes())
                    .u16(0)
                    .u16(operation);
                let answer =
                    device.with("", cc::POLICY_NV, &[rh::OWNER, INDEX, session], &parameters);
                assert_eq!(answer.is_ok(), holds, "{value}, {operation}, {other}");
            }
        }
    }
}

#[test]
fn approval_expires_and_its_ticket_ends_with_the_power() {
    let mut device = Device::new();
    let session = device.0.start(Start::new(1)).unwrap();
    let terms = Bytes::new()
        .sized(&device.0.nonce(session))
        .u32(0)
        .u32((-10i32).cast_unsigned());
    let answer = device
        .with("", cc::POLICY_SECRET, &[rh::OWNER, session], &terms)
        .unwrap();
    let (timeout, ticket) = answer.split_at(10);
    let reuse = Bytes::new()
        .raw(timeout)
        .u32(0)
        .sized(&rh::OWNER.to_be_bytes())
        .raw(ticket);
    let policy = device.ask(cc::POLICY_GET_DIGEST, &[session], &[]).unwrap();
    let parent = device.storage_key(rh::OWNER);
    let blob = device.seal(parent, &policy[2..]);
    let object = device.load(parent, &blob).unwrap();

    let other = device.0.start(Start::new(1)).unwrap();
    device.ask(cc::POLICY_TICKET, &[other], &reuse).unwrap();
    let unseal = |device: &mut Device, session| {
        let auth = Auth::session(session, b"", Shows::Nothing);
        device.0.call(cc::UNSEAL, &[object], &[auth], &[])
    };
    device.host().milliseconds += 10_000;
    unseal(&mut device, other).unwrap();
    device.host().milliseconds += 1;
    assert_eq!(unseal(&mut device, session), Err(0x9a3));
    assert_eq!(device.ask(cc::POLICY_TICKET, &[other], &reuse), Err(0x1e3));

    device = device.reboot();
    let session = device.0.start(Start::new(1)).unwrap();
    assert_eq!(
        device.ask(cc::POLICY_TICKET, &[session], &reuse),
        Err(0x5e0)
    );
}
