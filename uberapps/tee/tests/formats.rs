//! Files that the first release wrote stay readable.

use ravelin_optee_abi::{Uuid, object};
use ravelin_tee::fake::samples;
use ravelin_tee::key::Key;
use ravelin_tee::trust::TrustedKeys;

#[test]
fn a_ta_that_the_tool_signed_is_still_trusted() {
    let mut keys = TrustedKeys::default();
    assert!(keys.add(include_bytes!("fixtures/signed-1.modulus"), &[1, 0, 1]));
    let ta = keys
        .verify(include_bytes!("fixtures/signed-1.ta"), Uuid([7; 16]))
        .unwrap();
    assert_eq!(
        (ta.subject.version, ta.elf),
        (3, &samples::relocatable()[..])
    );
}

#[test]
fn a_stored_key_is_read_and_a_later_format_is_not() {
    let mut stored = *include_bytes!("fixtures/key-1.bin");
    let key = Key::decode(&stored).unwrap();
    assert_eq!(
        (key.kind, key.size, key.max_size, key.usage),
        (object::TYPE_AES, 128, 256, 6)
    );
    assert_eq!(
        key.attribute(object::ATTR_SECRET_VALUE),
        Ok(&b"sixteen bytes..."[..])
    );
    stored[0] = 0xff;
    assert!(Key::decode(&stored).is_none());
}

/// The values are from Python's `hmac`.
#[test]
fn each_stores_key_is_derived_as_it_was() {
    for (epoch, expected) in [
        (
            None,
            "c992e5af8cd5ac62012d0516b028e4261e4c8627536a2f4b32fdb8e81839a291",
        ),
        (
            Some(1),
            "f223a108d555d48beb778c4123629f99b183c7e27f1c1be07f6a9e605a8a5334",
        ),
    ] {
        let key = ravelin_tee::derivation::store_key(&[0x42; 32], epoch);
        let digits = key.iter().map(|byte| format!("{byte:02x}"));
        assert_eq!(String::from_iter(digits), expected);
    }
}
