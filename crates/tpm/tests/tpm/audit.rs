//! Command audit, under power cuts and failed storage.

use crate::*;

fn auditing(code: u32) -> Device {
    let mut device = Device::new();
    let parameters = Bytes::new().u16(alg::NULL).u32(1).u32(code).u32(0);
    let code = cc::SET_COMMAND_CODE_AUDIT_STATUS;
    device.with("", code, &[rh::OWNER], &parameters).unwrap();
    device.reboot()
}

fn random(device: &mut Device) -> Answer {
    device.ask(cc::GET_RANDOM, &[], &[0, 8])
}

#[test]
fn digest_covers_the_command_and_a_lost_one_leaves_a_gap() {
    let mut device = auditing(cc::GET_RANDOM);
    assert_eq!(device.audit_digest(), (1, Vec::new()));
    let (answer, code) = (random(&mut device).unwrap(), cc::GET_RANDOM.to_be_bytes());
    let command = Hash::Sha256.digest(&[&code, &[0, 8]]);
    let response = Hash::Sha256.digest(&[&[0; 4], &code, &answer]);
    let digest = Hash::Sha256.digest(&[&[0; 32], &command, &response]);
    assert_eq!(device.audit_digest(), (2, digest));

    let writes = device.host().writes;
    random(&mut device).unwrap();
    assert_eq!(device.host().writes, writes);
    device = device.reboot();
    random(&mut device).unwrap();
    assert_eq!(device.audit_digest().0, 3);
}

#[test]
fn audited_command_does_not_run_unless_its_digest_is_counted() {
    let mut device = auditing(cc::HASH_SEQUENCE_START);
    device.host().has_storage = false;
    let started = device.ask(cc::HASH_SEQUENCE_START, &[], &[0, 0, 0, 0x0b]);
    // `TPM_PT_HR_TRANSIENT_AVAIL`.
    assert_eq!((started, device.property(0x207)), (Err(NV_UNAVAILABLE), 16));
    random(&mut device).unwrap();
}
