//! The ciphers against published vectors and against `aes-gcm`, however their input is cut up.

use aes_gcm::{AeadInPlace, Aes128Gcm, KeyInit};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::{Error, object};
use ravelin_tee::key::{Attribute, Key};
use ravelin_tee::operation::Operation;

fn hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}

fn key(kind: u32, secret: &[u8]) -> Key {
    let mut key = Key::new(kind, secret.len() as u32 * 8).unwrap();
    let (id, bytes) = (object::ATTR_SECRET_VALUE, secret.to_vec().into());
    key.populate(vec![Attribute { id, bytes }]).unwrap();
    key
}

/// From NIST SP 800-38A.
#[test]
fn block_modes_match_their_vectors_both_ways() {
    let key = key(object::TYPE_AES, &hex("2b7e151628aed2a6abf7158809cf4f3c"));
    let plain = hex("6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51");
    for (algorithm, iv, sealed) in [
        (
            AES_ECB_NOPAD,
            "",
            "3ad77bb40d7a3660a89ecaf32466ef97f5d3d58503b9699de785895a96fdbaaf",
        ),
        (
            AES_CBC_NOPAD,
            "000102030405060708090a0b0c0d0e0f",
            "7649abac8119b246cee98e9b12e9197d5086cb9b507219ee95db113a917678b2",
        ),
        (
            AES_CTR,
            "f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff",
            "874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff",
        ),
    ] {
        for piece in [16, 32] {
            let mut data = plain.clone();
            for (mode, expected) in [(MODE_ENCRYPT, hex(sealed)), (MODE_DECRYPT, plain.clone())] {
                let mut operation = Operation::new(algorithm, mode, Some(key.kind)).unwrap();
                operation.start_cipher(&key, &hex(iv)).unwrap();
                data.chunks_mut(piece)
                    .try_for_each(|piece| operation.cipher()?.update(piece))
                    .unwrap();
                assert_eq!(data, expected, "{algorithm:#x}");
            }
        }
    }
}

/// From RFC 4231.
#[test]
fn hmac_matches_its_vector() {
    let key = key(object::TYPE_HMAC_SHA256, &[0x0b; 20]);
    let mut operation = Operation::new(HMAC_SHA256, MODE_MAC, Some(key.kind)).unwrap();
    operation.start_hash(Some(&key)).unwrap();
    let hash = operation.hash().unwrap();
    hash.update(b"Hi There");
    assert_eq!(hash.finish(&mut [0; _])[..8], hex("b0344c61d8db3853"));
}

#[test]
fn wrong_algorithms_keys_and_states_are_refused() {
    assert_eq!(
        Operation::new(ED448, MODE_SIGN, None).err(),
        Some(Error::NOT_SUPPORTED)
    );
    assert_eq!(
        Operation::new(AES_CTR, MODE_ENCRYPT, None).err(),
        Some(Error::BAD_PARAMETERS)
    );
    assert_eq!(
        Key::new(object::TYPE_AES, 136).err(),
        Some(Error::NOT_SUPPORTED)
    );
    let mut unstarted = Operation::new(SHA256, MODE_DIGEST, None).unwrap();
    assert_eq!(unstarted.hash().err(), Some(Error::BAD_STATE));
}

#[test]
fn stored_keys_keep_format_1() {
    let stored = hex(
        "0100000030000000100000a08000000080000000ffffffff000000c01000000007070707070707070707070707070707",
    );
    assert_eq!(*key(object::TYPE_AES, &[7; 16]).encode(), stored);
    let decoded = Key::decode(&stored).unwrap();
    assert_eq!(
        decoded.attribute(object::ATTR_SECRET_VALUE),
        Ok(&[7; 16][..])
    );
    assert!((0..stored.len()).all(|length| Key::decode(&stored[..length]).is_none()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn gcm_in_pieces_equals_gcm_at_once(
        secret: [u8; 16],
        nonce: [u8; 12],
        header in vec(any::<u8>(), 0..50),
        plain in vec(any::<u8>(), 0..200),
        piece in 1..70_usize,
    ) {
        let mut sealed = plain.clone();
        let tag = Aes128Gcm::new(&secret.into()).encrypt_in_place_detached(&nonce.into(), &header, &mut sealed).unwrap();
        let (key, mut data) = (key(object::TYPE_AES, &secret), plain.clone());
        for (mode, expected) in [(MODE_ENCRYPT, &sealed), (MODE_DECRYPT, &plain)] {
            let mut operation = Operation::new(AES_GCM, mode, Some(key.kind)).unwrap();
            operation.start_authenticated(&key, &nonce, 16, [0, 0], |_| unreachable!()).unwrap();
            let gcm = operation.authenticated().unwrap();
            header.chunks(piece).try_for_each(|piece| gcm.update_header(piece)).unwrap();
            data.chunks_mut(piece).try_for_each(|piece| gcm.update(piece)).unwrap();
            prop_assert_eq!(&data, expected);
            let verify = |tag| operation.duplicate(|_| unreachable!())?.take_authenticated()?.verify(tag);
            prop_assert_eq!((verify(&tag), verify(&tag[..15])), (Ok(()), Err(Error::MAC_INVALID)));
        }
    }
}
