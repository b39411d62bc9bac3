//! What users keep must open in every later release. Never make these fixtures again.

use ravelin_tpm::{Curve, Error};

use crate::*;

const RECORD: &[u8] = include_bytes!("../fixtures/state-1.bin");
const BLOB: &[u8] = include_bytes!("../fixtures/sealed-1.bin");
const PRIMARIES: &[u8] = include_bytes!("../fixtures/primaries-1.bin");

const PERSISTENT: u32 = 0x8100_0001;

fn host_with(record: &[u8]) -> Host {
    let mut host = Host::new(9, &[Hash::Sha256]);
    host.record = Some(record.to_vec());
    host
}

/// The public area of each sort of primary key, in each hierarchy whose seed lasts.
fn primaries(device: &mut Device) -> Vec<u8> {
    let storage = |kind| Template::new(kind, attribute::STORAGE);
    let p384 = Template {
        curve: Curve::P384,
        hash: Hash::Sha384,
        ..storage(alg::ECC)
    };
    let hmac = Template {
        scheme: vec![alg::HMAC, alg::SHA256],
        ..Template::new(
            alg::KEYED_HASH,
            attribute::FIXED | attribute::GENERATED | attribute::SIGN,
        )
    };
    let keys = [
        (rh::OWNER, storage(alg::RSA)),
        (rh::OWNER, storage(alg::ECC)),
        (rh::OWNER, p384),
        (rh::OWNER, storage(alg::SYMCIPHER)),
        (rh::OWNER, hmac),
        (rh::ENDORSEMENT, storage(alg::ECC)),
        (rh::ENDORSEMENT, storage(alg::SYMCIPHER)),
        (rh::PLATFORM, storage(alg::ECC)),
    ];
    let add =
        |all: Bytes, (hierarchy, template)| all.sized(&device.primary(hierarchy, &template).1);
    keys.into_iter().fold(Bytes::new(), add).0
}

#[test]
fn record_of_format_1_opens_whole() {
    let mut device = Device::start(host_with(RECORD));
    assert_eq!(
        device.read_as(INDEX, "right", INDEX),
        Ok(0x1122_3344_5566_7788)
    );
    assert_eq!(device.unseal(PERSISTENT, BLOB).unwrap(), b"hunter2");
    assert_eq!(device.clock(), (1234, false));
    // One failure and one power cut, and the lockout's settings.
    assert_eq!(
        [0x20e, 0x20f, 0x210, 0x211].map(|at| device.property(at)),
        [2, 5, 60, 70]
    );
    assert_eq!(
        device.with("lockout", cc::CLEAR, &[rh::LOCKOUT], &[]),
        Err(0x120)
    );
    let owner_policy = Bytes::new().u32(9).u32(rh::OWNER).u32(1);
    assert!(
        device
            .ask(cc::GET_CAPABILITY, &[], &owner_policy)
            .unwrap()
            .ends_with(&[6; 32])
    );
    device.define(INDEX + 1, OPEN | COUNTER);
    (device.with("", cc::NV_INCREMENT, &[rh::OWNER, INDEX + 1], &[])).unwrap();
    assert_eq!(device.read(INDEX + 1), Ok(4));
    // `GetRandom` is audited with SHA-384, and there have been five digests.
    device.ask(cc::GET_RANDOM, &[], &[0, 0]).unwrap();
    let (counter, digest) = device.audit_digest();
    assert_eq!((counter, digest.len()), (6, 48));
}

#[test]
fn seeds_give_the_primary_keys_that_they_always_have() {
    let mut device = Device::start(host_with(RECORD));
    assert!(primaries(&mut device) == PRIMARIES);
    let parent = device.storage_key(rh::OWNER);
    assert_eq!(device.unseal(parent, BLOB).unwrap(), b"hunter2");
}

#[test]
fn record_that_is_newer_or_cut_short_is_refused() {
    let mut newer = RECORD.to_vec();
    newer[9] = 2;
    assert_eq!(
        Tpm::new(host_with(&newer)).err(),
        Some(Error::UnknownVersion(2))
    );
    for size in 0..RECORD.len() {
        assert_eq!(
            Tpm::new(host_with(&RECORD[..size])).err(),
            Some(Error::Damaged)
        );
    }
}

#[test]
fn blob_with_any_byte_changed_is_refused() {
    let mut device = Device::start(host_with(RECORD));
    for at in 0..BLOB.len() {
        let mut changed = BLOB.to_vec();
        changed[at] ^= 0x40;
        assert!(device.load(PERSISTENT, &changed).is_err(), "byte {at}");
    }
}
