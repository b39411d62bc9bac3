//! The life of a committed nonce. The scripts check the arithmetic.

use crate::*;

/// `TPM_RC_VALUE`.
const NO_SUCH_NONCE: u32 = 0x84;

fn signer(device: &mut Device) -> u32 {
    let template = Template {
        scheme: vec![alg::ECDAA, alg::SHA256, 0],
        ..Template::new(
            alg::ECC,
            attribute::GENERATED | attribute::USER_WITH_AUTH | attribute::SIGN,
        )
    };
    device.primary(rh::OWNER, &template).0
}

/// Gives the point and the counter.
fn commit(device: &mut Device, key: u32) -> (Vec<u8>, u16) {
    let no_points = Bytes::new().sized(&[0; 4]).u32(0);
    let answer = device.with("", cc::COMMIT, &[key], &no_points).unwrap();
    let (points, counter) = answer.split_last_chunk().unwrap();
    (points.to_vec(), u16::from_be_bytes(*counter))
}

fn sign(device: &mut Device, key: u32, counter: u16) -> Result<(), u32> {
    let scheme = [alg::ECDAA, alg::SHA256, counter];
    let parameters = Bytes::new().sized(&[1; 32]).words(&scheme);
    let parameters = parameters.u16(0x8024).u32(rh::NULL).u16(0);
    device.with("", cc::SIGN, &[key], &parameters).map(drop)
}

#[test]
fn nonce_signs_once_and_only_while_it_is_among_the_latest() {
    let mut device = Device::new();
    let key = signer(&mut device);
    assert_eq!(sign(&mut device, key, 0), Err(NO_SUCH_NONCE));
    for counter in 0..=device.property(0x128) {
        assert_eq!(u32::from(commit(&mut device, key).1), counter);
    }
    assert_eq!(sign(&mut device, key, 0), Err(NO_SUCH_NONCE));
    assert_eq!(sign(&mut device, key, 1), Ok(()));
    assert_eq!(sign(&mut device, key, 1), Err(NO_SUCH_NONCE));
}

#[test]
fn restart_brings_no_nonce_back() {
    let mut device = Device::new();
    let key = signer(&mut device);
    let (point, counter) = commit(&mut device, key);
    device = device.restart();
    let key = signer(&mut device);
    assert_eq!(sign(&mut device, key, counter), Err(NO_SUCH_NONCE));
    let again = commit(&mut device, key);
    assert!(again.1 == counter && again.0 != point);
}
