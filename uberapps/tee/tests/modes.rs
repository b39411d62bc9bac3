//! CTS, XTS, CCM, DES, SM3, SM4 and SHAKE against their standards' vectors, and at their limits.

use aes::Aes128;
use aes::cipher::{BlockCipher, BlockDecrypt, BlockEncrypt};
use ccm::consts::{U4, U7, U10, U13, U16};
use ccm::{AeadInPlace, Ccm, KeyInit};
use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};
use ravelin_tee::key::{Attribute, Key};
use ravelin_tee::operation::Operation;

fn hex(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

fn key(kind: u32, secret: &[u8]) -> Key {
    let mut key = Key::new(kind, secret.len() as u32 * 8).unwrap();
    key.populate(vec![Attribute::new(ATTR_SECRET_VALUE, secret)])
        .unwrap();
    key
}

fn allocate(capacity: usize) -> Result<Vec<u8>> {
    Ok(Vec::with_capacity(capacity))
}

fn start_cipher(algorithm: u32, mode: u32, key: &Key, iv: &[u8]) -> Result<Operation> {
    let mut operation = Operation::new(algorithm, mode, Some(key.kind))?;
    operation.start_cipher(key, iv).map(|()| operation)
}

/// Both ways, with the bytes from `cut` on going through a copy of the operation.
fn expect_cipher(algorithm: u32, key: &Key, iv: &[u8], [plain, sealed]: [&[u8]; 2], cut: usize) {
    for (mode, input, expected) in [(MODE_ENCRYPT, plain, sealed), (MODE_DECRYPT, sealed, plain)] {
        let mut operation = start_cipher(algorithm, mode, key, iv).unwrap();
        let mut data = input.to_vec();
        operation
            .cipher()
            .unwrap()
            .update(&mut data[..cut])
            .unwrap();
        let mut copy = operation.duplicate(allocate).unwrap();
        copy.cipher().unwrap().finish(&mut data[cut..]).unwrap();
        assert_eq!(data, expected, "{algorithm:#x}, mode {mode}, cut at {cut}");
    }
}

fn expect_xts<C: BlockCipher + BlockEncrypt + BlockDecrypt + KeyInit>(algorithm: u32, kind: u32) {
    let (secrets, iv) = ([[1; 16], [2; 16]], [3; 16]);
    let [first, second] = secrets.map(|secret| C::new_from_slice(&secret).unwrap());
    let reference = xts_mode::Xts128::new(first, second);
    let keys = secrets.map(|secret| key(kind, &secret));
    let start = |mode| {
        let mut operation = Operation::new(algorithm, mode, Some(kind)).unwrap();
        operation.start_xts(keys.each_ref(), &iv).unwrap();
        operation
    };
    for length in 16..=160_u8 {
        let plain: Vec<_> = (0..length).collect();
        let mut sealed = plain.clone();
        reference.encrypt_sector(&mut sealed, iv);
        for (mode, input, expected) in [
            (MODE_ENCRYPT, &plain, &sealed),
            (MODE_DECRYPT, &sealed, &plain),
        ] {
            let (mut operation, mut data) = (start(mode), input.clone());
            let (head, tail) = data.split_at_mut(input.len() / 32 * 16);
            operation.cipher().unwrap().update(head).unwrap();
            let mut copy = operation.duplicate(allocate).unwrap();
            copy.cipher().unwrap().finish(tail).unwrap();
            assert_eq!(&data, expected, "mode {mode}, {length} bytes");
        }
    }
    let mut operation = start(MODE_ENCRYPT);
    let cipher = operation.cipher().unwrap();
    assert_eq!(cipher.update(&mut [0; 17]), Err(Error::BAD_PARAMETERS));
    assert_eq!(cipher.finish(&mut [0; 15]), Err(Error::BAD_STATE));
    let other = key(TYPE_AES, &[2; 32]);
    assert_eq!(
        operation.start_xts([&keys[0], &other], &iv),
        Err(Error::BAD_PARAMETERS)
    );
}

#[test]
fn xts_in_pieces_matches_another_crates_whole_sectors() {
    expect_xts::<Aes128>(AES_XTS, TYPE_AES);
    expect_xts::<sm4::Sm4>(SM4_XTS, TYPE_SM4);
}

#[test]
fn counter_carries_through_all_128_bits() {
    use aes::cipher::{KeyIvInit, StreamCipher};
    for first in [0xffff_fffe, u128::from(u64::MAX), u128::MAX - 1] {
        let (iv, mut stream) = (first.to_be_bytes(), [0; 100]);
        ctr::Ctr128BE::<Aes128>::new(&[1; 16].into(), &iv.into()).apply_keystream(&mut stream);
        for cut in [0, 5, 16, 33] {
            expect_cipher(
                AES_CTR,
                &key(TYPE_AES, &[1; 16]),
                &iv,
                [&[0; 100], &stream],
                cut,
            );
        }
    }
}

/// From FIPS 81, NIST SP 800-67, and NIST's examples of the modes of triple DES.
#[test]
fn des_and_triple_des_match_their_vectors() {
    let keys = hex("0123456789abcdef23456789abcdef01456789abcdef0123");
    let (time, fox) = (b"Now is the time for all ", b"The qufck brown fox jump");
    let text = hex("6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c");
    #[rustfmt::skip]
    let cases: [(_, _, _, &[u8], _); _] = [
        (DES_ECB_NOPAD, 8, "", time, "3fa40e8a984d48156a271787ab8883f9893d51ec4b563b53"),
        (DES_CBC_NOPAD, 8, "1234567890abcdef", time, "e5c7cdde872bf27c43e934008c389c0f683788499a7c05f6"),
        (DES3_ECB_NOPAD, 24, "", fox, "a826fd8ce53b855fcce21c8112256fe668d5c05dd9b6b900"),
        (DES3_CBC_NOPAD, 24, "f69f2445df4f9b17", &text, "2079c3d53aa763e193b79e2569ab5262516570481f25b50f"),
        (DES3_CBC_NOPAD, 16, "f69f2445df4f9b17", &text, "7401ce1eab6d003caff84bf47b36cc2154f0238f9ffecd8f"),
    ];
    for (algorithm, length, iv, plain, sealed) in cases {
        let key = key(
            if length == 8 { TYPE_DES } else { TYPE_DES3 },
            &keys[..length],
        );
        expect_cipher(algorithm, &key, &hex(iv), [plain, &hex(sealed)], 8);
    }
}

/// From GB/T 32907, and the modes from the IETF's draft-ribose-cfrg-sm4.
#[test]
fn sm4_matches_its_vectors() {
    let secret = "0123456789abcdeffedcba9876543210";
    let (key, iv) = (key(TYPE_SM4, &hex(secret)), Vec::from_iter(0..16));
    for (algorithm, plain, sealed, cut) in [
        (SM4_ECB_NOPAD, secret, "681edf34d206965e86b3e94f536e4246", 0),
        (
            SM4_CBC_NOPAD,
            "aaaaaaaabbbbbbbbccccccccddddddddeeeeeeeeffffffffaaaaaaaabbbbbbbb",
            "78ebb11cc40b0a48312aaeb2040244cb4cb7016951909226979b0d15dc6a8f6d",
            16,
        ),
        (
            SM4_CTR,
            "aaaaaaaaaaaaaaaabbbbbbbbbbbbbbbbccccccccccccccccdddddddddddddddd",
            "ac3236cb970cc20791364c395a1342d1a3cbc1878c6f30cd074cce385cdd70c7",
            5,
        ),
    ] {
        expect_cipher(algorithm, &key, &iv, [&hex(plain), &hex(sealed)], cut);
    }
}

/// From RFC 3962.
#[test]
fn cts_matches_its_vectors() {
    let key = key(TYPE_AES, b"chicken teriyaki");
    let plain = b"I would like the General Gau's Chicken, please, ";
    for sealed in [
        "c6353568f2bf8cb4d8a580362da7ff7f97",
        "fc00783e0efdb2c1d445d4c8eff7ed2297687268d6ecccc0c07b25e25ecfe5",
        "39312523a78662d5be7fcbcc98ebf5a897687268d6ecccc0c07b25e25ecfe584",
        "97687268d6ecccc0c07b25e25ecfe584b3fffd940c16a18c1b5549d2f838029e39312523a78662d5be7fcbcc98ebf5",
        "97687268d6ecccc0c07b25e25ecfe5849dad8bbb96c4cdc03bc103e1a194bbd839312523a78662d5be7fcbcc98ebf5a8",
    ].map(hex) {
        for cut in (0..sealed.len() - 16).step_by(16) {
            expect_cipher(AES_CTS, &key, &[0; 16], [&plain[..sealed.len()], &sealed], cut);
        }
    }
}

#[test]
fn wrong_ivs_and_parts_of_blocks_are_refused() {
    for (algorithm, key, block, error) in [
        (
            DES_CBC_NOPAD,
            key(TYPE_DES, &[1; 8]),
            8,
            Error::BAD_PARAMETERS,
        ),
        (
            DES3_CBC_NOPAD,
            key(TYPE_DES3, &[1; 16]),
            8,
            Error::BAD_PARAMETERS,
        ),
        (
            SM4_CBC_NOPAD,
            key(TYPE_SM4, &[1; 16]),
            16,
            Error::BAD_PARAMETERS,
        ),
        (AES_CTS, key(TYPE_AES, &[1; 16]), 16, Error::BAD_STATE),
    ] {
        for mode in [MODE_ENCRYPT, MODE_DECRYPT] {
            let start = |length| start_cipher(algorithm, mode, &key, &vec![0; length]);
            for length in [0, block - 1, block + 1] {
                assert_eq!(start(length).err(), Some(Error::BAD_PARAMETERS));
            }
            let mut operation = start(block).unwrap();
            let cipher = operation.cipher().unwrap();
            assert_eq!(cipher.update(&mut [0; 17]), Err(Error::BAD_PARAMETERS));
            assert_eq!(cipher.finish(&mut [0; 15]), Err(error));
            assert_eq!(cipher.finish(&mut [0; 16]).is_err(), algorithm == AES_CTS);
        }
    }
}

/// From GB/T 32905 and GM/T 0042.
#[test]
fn sm3_and_its_hmac_match_their_vectors() {
    let key = key(TYPE_HMAC_SM3, &[0x0b; 32]);
    #[rustfmt::skip]
    let cases = [
        (SM3, MODE_DIGEST, None, "abc", "66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0"),
        (HMAC_SM3, MODE_MAC, Some(&key), "Hi There", "c0ba18c68b90c88bc07de794bfc7d2c8d19ec31ed8773bc2b390c9604e0be11e"),
    ];
    for (algorithm, mode, key, message, expected) in cases {
        let mut operation = Operation::new(algorithm, mode, key.map(|key| key.kind)).unwrap();
        operation.start_hash(key).unwrap();
        let hash = operation.hash().unwrap();
        hash.update(message.as_bytes());
        assert_eq!(hash.finish(&mut [0; _]), hex(expected));
    }
}

/// The two ends of the output in NIST's examples for FIPS 202.
#[test]
fn shake_matches_its_vectors_in_pieces_and_then_takes_no_more() {
    #[rustfmt::skip]
    let cases = [
        (SHAKE128, "131ab8d2b594946b9c81333f9bb6e0ce", "f17d7259ab075216c0699511643b6439"),
        (SHAKE256, "cd8a920ed141aa0407a22d59288652e9", "ca92bf0be5615e96959d767197a0beeb"),
    ];
    for (algorithm, first, last) in cases {
        let mut operation = Operation::new(algorithm, MODE_DIGEST, None).unwrap();
        operation.start_hash(None).unwrap();
        let (shake, mut output) = (operation.shake().unwrap(), [0; 512]);
        shake.update(&[0xa3; 200]).unwrap();
        output.chunks_mut(7).for_each(|piece| shake.read(piece));
        assert_eq!([&output[..16], &output[496..]], [hex(first), hex(last)]);
        assert_eq!(shake.update(b"more"), Err(Error::BAD_STATE));
    }
}

const CCM_KEY: &[u8; 16] = b"@ABCDEFGHIJKLMNO";

fn start_ccm(mode: u32, nonce: &[u8], tag_length: usize, lengths: [u64; 2]) -> Result<Operation> {
    let mut operation = Operation::new(AES_CCM, mode, Some(TYPE_AES))?;
    let key = key(TYPE_AES, CCM_KEY);
    operation.start_authenticated(&key, nonce, tag_length, lengths, allocate)?;
    Ok(operation)
}

/// Both ways and in pieces. `sealed` ends with the tag.
fn expect_ccm(nonce: &[u8], header: &[u8], plain: &[u8], sealed: &[u8]) {
    let (sealed, tag) = sealed.split_at(plain.len());
    for (mode, input, expected) in [(MODE_ENCRYPT, plain, sealed), (MODE_DECRYPT, sealed, plain)] {
        let lengths = [header.len() as u64, plain.len() as u64];
        let mut operation = start_ccm(mode, nonce, tag.len(), lengths).unwrap();
        let (ccm, mut data) = (operation.authenticated().unwrap(), input.to_vec());
        header
            .chunks(7)
            .try_for_each(|piece| ccm.update_header(piece))
            .unwrap();
        data.chunks_mut(7)
            .try_for_each(|piece| ccm.update(piece))
            .unwrap();
        assert!(data == expected);
        let verify = |tag| {
            operation
                .duplicate(allocate)?
                .take_authenticated()?
                .verify(tag)
        };
        assert_eq!(verify(tag), Ok(()));
        assert_eq!(verify(&tag[..tag.len() - 2]), Err(Error::MAC_INVALID));
        assert_eq!(verify(&[0; 16][..tag.len()]), Err(Error::MAC_INVALID));
    }
}

/// From NIST SP 800-38C.
#[test]
fn ccm_matches_its_vectors() {
    let count = |first: u8, length| Vec::from_iter((first..=255).cycle().take(length));
    #[rustfmt::skip]
    let cases = [
        (7, 8, 4, "7162015b4dac255d"),
        (8, 16, 16, "d2a1f0e051ea5f62081a7792073d593d1fc64fbfaccd"),
        (12, 20, 24, "e3b201a9f5b71a7a9b1ceaeccd97e70b6176aad9a4428aa5484392fbc1b09951"),
        (13, 65_536, 32, "69915dad1e84c6376a68c2967e4dab615ae0fd1faec44cc484828529463ccf72b4ac6bec93e8598e7f0dadbcea5b"),
    ];
    for (nonce, header, plain, sealed) in cases {
        expect_ccm(
            &count(0x10, nonce),
            &count(0, header),
            &count(0x20, plain),
            &hex(sealed),
        );
    }
}

#[test]
fn ccm_in_pieces_equals_ccm_at_once() {
    fn compare<C: AeadInPlace + KeyInit>(length: usize) {
        let (nonce, plain) = (ccm::aead::Nonce::<C>::default(), vec![7; length]);
        let (cipher, mut sealed) = (C::new_from_slice(CCM_KEY).unwrap(), plain.clone());
        let tag = cipher.encrypt_in_place_detached(&nonce, &[], &mut sealed);
        expect_ccm(&nonce, &[], &plain, &[&sealed[..], &tag.unwrap()].concat());
    }
    compare::<Ccm<Aes128, U4, U7>>(0);
    compare::<Ccm<Aes128, U10, U10>>(5000);
    compare::<Ccm<Aes128, U16, U13>>(65_535);
}

#[test]
fn ccm_has_a_tag_of_its_own_for_each_pair_of_lengths() {
    let mut tags = std::collections::BTreeSet::new();
    for nonce in 0..20 {
        for length in 0..20 {
            let started = start_ccm(MODE_ENCRYPT, &vec![0; nonce], length, [0, 0]);
            if !(7..=13).contains(&nonce) || ![4, 6, 8, 10, 12, 14, 16].contains(&length) {
                assert_eq!(started.err(), Some(Error::NOT_SUPPORTED));
                continue;
            }
            let (ccm, room) = (started.unwrap().take_authenticated(), &mut [0; 16]);
            let tag = ccm.unwrap().finish(room).unwrap();
            assert!(tag.len() == length && tags.insert(tag[..4].to_vec()));
        }
    }
    assert_eq!(tags.len(), 49);
}

#[test]
fn ccm_bounds_its_message_and_holds_a_ta_to_the_lengths_that_it_gave() {
    let start = |nonce, lengths| start_ccm(MODE_ENCRYPT, &vec![0; nonce], 16, lengths);
    assert!(start(12, [1, (1 << 20) - 1]).is_ok());
    for (nonce, lengths) in [(12, [1, 1 << 20]), (13, [0, 65_536]), (7, [u64::MAX; 2])] {
        assert_eq!(start(nonce, lengths).err(), Some(Error::NOT_SUPPORTED));
    }
    let mut operation = start(12, [2, 2]).unwrap();
    let full = operation.duplicate(|_| Err(Error::OUT_OF_MEMORY));
    assert_eq!(full.err(), Some(Error::OUT_OF_MEMORY));
    let ccm = operation.authenticated().unwrap();
    assert_eq!(ccm.update(&mut [0]), Err(Error::BAD_STATE));
    assert_eq!(ccm.update_header(&[0; 3]), Err(Error::BAD_STATE));
    ccm.update_header(&[0; 2]).unwrap();
    assert_eq!(ccm.update(&mut [0; 3]), Err(Error::BAD_STATE));
    ccm.update(&mut [0]).unwrap();
    let short = operation.take_authenticated().unwrap();
    assert_eq!(short.finish(&mut [0; 16]), Err(Error::BAD_STATE));
}
