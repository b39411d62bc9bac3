//! Each user of this crate also has a known answer or a stored fixture for its own labels.

use ravelin_kdf::{derive_sha256, derive_sha512, hash_sha512};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Test case 2 of RFC 4231, with its message split between the label and the context.
#[test]
fn a_key_is_the_hmac_of_the_label_and_the_context() {
    let (label, context): (_, &[&[u8]]) = (b"what do ", &[b"ya want", b"", b" for nothing?"]);
    assert_eq!(
        hex(&*derive_sha256(b"Jefe", label, context)),
        "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
    );
    let whole = derive_sha512::<64>(b"Jefe", label, context);
    assert_eq!(
        hex(&*whole),
        "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea250554\
         9758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"
    );
    assert_eq!(*derive_sha512::<24>(b"Jefe", label, context), whole[..24]);
}

/// The expected bytes are from Python's `hmac`. The Zynq's loader has no tests on the host.
#[test]
fn a_zynq_partitions_secret_gives_its_known_answer() {
    let secret = derive_sha512::<32>(&[7; 32], b"ravelin partition secret\0", &[b"vault"]);
    assert_eq!(
        hex(&*secret),
        "31cb99383f15142d5ac6883f544f611b13215703c94403a64839777c8a081755"
    );
}

/// FIPS 180's example, "abc".
#[test]
fn a_hashed_key_has_the_label_before_the_parent() {
    assert_eq!(
        hex(&*hash_sha512::<16>(b"bc", b"a")),
        "ddaf35a193617abacc417349ae204131"
    );
}
