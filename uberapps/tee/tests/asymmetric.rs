//! Key pairs against other crates, and with the numbers that a careless or hostile TA might give.
//! `xtest` has the published vectors for RSA, DSA and the curves.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_optee_abi::{Error, Result};
use ravelin_tee::crypto::WORKSPACE;
use ravelin_tee::key::{Attribute, Key};
use ravelin_tee::operation::Operation;
use rsa::rand_core::OsRng;
use rsa::{BigUint, Oaep, Pkcs1v15Encrypt, Pkcs1v15Sign, Pss, RsaPrivateKey};
use sha2::{Digest, Sha256, Sha384};

const DIGEST: [u8; 32] = [7; 32];
const SIGNERS: [(u32, u32, u32); 6] = [
    (RSASSA_PKCS1_V1_5_SHA256, TYPE_RSA_KEYPAIR, 1025),
    (RSASSA_PKCS1_PSS_MGF1_SHA256, TYPE_RSA_KEYPAIR, 1025),
    (ECDSA_SHA256, TYPE_ECDSA_KEYPAIR, 256),
    (ECDSA_SHA384, TYPE_ECDSA_KEYPAIR, 384),
    (ED25519, TYPE_ED25519_KEYPAIR, 256),
    (SM2_DSA_SM3, TYPE_SM2_DSA_KEYPAIR, 256),
];

thread_local! {
    static DRAWN: Cell<u64> = const { Cell::new(0) };
    /// The bytes that this thread holds, and the most that it has.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(layout: Layout, sign: isize) {
    let (held, most) = HELD.get();
    let held = held + sign * (layout.size() as isize + 24);
    HELD.set((held, most.max(held)));
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout, -1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The same bytes in each run.
fn random(bytes: &mut [u8]) -> Result {
    for piece in bytes.chunks_mut(32) {
        let digest = Sha256::digest(DRAWN.replace(DRAWN.get() + 1).to_le_bytes());
        piece.copy_from_slice(&digest[..piece.len()]);
    }
    Ok(())
}

fn generate(kind: u32, size: u32) -> Key {
    let parameters = match (kind, size) {
        (TYPE_ECDSA_KEYPAIR | TYPE_ECDH_KEYPAIR, 256) => {
            vec![Attribute::value(ATTR_ECC_CURVE, ECC_CURVE_NIST_P256)]
        }
        (_, 384) => vec![Attribute::value(ATTR_ECC_CURVE, ECC_CURVE_NIST_P384)],
        _ => Vec::new(),
    };
    let mut key = Key::new(kind, size).unwrap();
    key.generate(size, &parameters, &mut random).unwrap();
    assert_eq!(key.size, size);
    key
}

fn populate(kind: u32, size: u32, parts: Vec<Attribute>) -> Result<Key> {
    let mut key = Key::new(kind, size)?;
    key.populate(parts).map(|()| key)
}

fn parts(key: &Key, ids: &[u32]) -> Vec<Attribute> {
    let part = |&id| Attribute::new(id, key.attribute(id).unwrap());
    ids.iter().map(part).collect()
}

fn operate(
    algorithm: u32,
    mode: u32,
    key: &Key,
    parameters: &[Attribute],
    input: &[u8],
) -> Result<Vec<u8>> {
    let operation = Operation::new(algorithm, mode, Some(key.kind))?;
    let output = operation.operate(key, parameters, input, &mut random)?;
    let promised = operation.signature_length(key)?;
    assert!(promised.is_none_or(|length| length == output.len()));
    Ok(output.to_vec())
}

fn verify(algorithm: u32, key: &Key, signed: &[u8], signature: &[u8]) -> Result {
    Operation::new(algorithm, MODE_VERIFY, Some(key.kind))?.verify(key, &[], signed, signature)
}

fn derive(algorithm: u32, key: &Key, peer: &[Attribute]) -> Result<Vec<u8>> {
    let operation = Operation::new(algorithm, MODE_DERIVE, Some(key.kind))?;
    Ok(operation.derive(key, peer)?.to_vec())
}

#[test]
fn p256_agrees_with_the_ecdsa_crate_for_digests_of_any_length() {
    use ecdsa::elliptic_curve::ff::PrimeField;
    let key = generate(TYPE_ECDSA_KEYPAIR, 256);
    let private = key.attribute(ATTR_ECC_PRIVATE_VALUE).unwrap();
    let private = p256::NonZeroScalar::from_repr(private.try_into().unwrap()).unwrap();
    let public = p256::ProjectivePoint::GENERATOR * *private;
    let nonce = p256::NonZeroScalar::new(p256::Scalar::from_u128(77)).unwrap();
    for digest in [&[0; 32][..], &[0xff; 32], &[1; 20], &[9; 64]] {
        let ours = operate(ECDSA_SHA256, MODE_SIGN, &key, &[], digest).unwrap();
        let ours = ecdsa::Signature::<p256::NistP256>::from_slice(&ours).unwrap();
        ecdsa::hazmat::verify_prehashed(&public, digest, &ours).unwrap();
        let (theirs, _) = ecdsa::hazmat::sign_prehashed(&private, &nonce, digest).unwrap();
        assert_eq!(
            verify(ECDSA_SHA256, &key, digest, &theirs.to_bytes()),
            Ok(())
        );
    }
}

/// The example in GB/T 32918.5, annex B.
#[test]
fn sm2_exchange_matches_its_standard_on_both_sides() {
    use sm2::elliptic_curve::point::AffineCoordinates;
    let bytes = |text| hex::decode(text).unwrap();
    let pair = |private| {
        let private = bytes(private);
        let public = *sm2::SecretKey::from_slice(&private)
            .unwrap()
            .public_key()
            .as_affine();
        let parts = vec![
            Attribute::new(ATTR_ECC_PUBLIC_VALUE_X, &public.x()),
            Attribute::new(ATTR_ECC_PUBLIC_VALUE_Y, &public.y()),
            Attribute::new(ATTR_ECC_PRIVATE_VALUE, &private),
        ];
        populate(TYPE_SM2_KEP_KEYPAIR, 256, parts).unwrap()
    };
    // Each side's lasting key, ephemeral key and confirmation.
    let sides = [
        [
            "81eb26e941bb5af16df116495f90695272ae2cd63d6c4ae1678418be48230029",
            "d4de15474db74d06491c440d305e012400990f3e390c7e87153c12db2ea60bb3",
            "18c7894b3816df16cf07b05c5ec0bef5d655d58f779cc1b400a4f3884644db88",
        ],
        [
            "785129917d45a9ea5437a59356b82338eaadda6ceb199088f14ae10defa229b5",
            "7e07124814b309489125eaed101113164ebf0f3458c5bd88335c1f9d596243d6",
            "d3a0fe15dee185ceae907a6b595cc32a266ed7b3367e9983a896dc32fa20f8eb",
        ],
    ]
    .map(|[lasting, ephemeral, sent]| ([lasting, ephemeral].map(pair), bytes(sent)));
    let operation = Operation::new(SM2_KEP, MODE_DERIVE, Some(TYPE_SM2_KEP_KEYPAIR)).unwrap();
    for user in [0, 1] {
        let ((own, sent), ([lasting, ephemeral], received)) = (&sides[user], &sides[1 - user]);
        let point = [ATTR_ECC_PUBLIC_VALUE_X, ATTR_ECC_PUBLIC_VALUE_Y];
        let [x, y] = point.map(|id| ephemeral.attribute(id).unwrap());
        let mut parameters = vec![
            Attribute::new(ATTR_SM2_KEP_CONFIRMATION_IN, received),
            Attribute::new(ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_X, x),
            Attribute::new(ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_Y, y),
            Attribute::value(ATTR_SM2_KEP_USER, user as u32),
            Attribute::new(ATTR_SM2_ID_INITIATOR, b"1234567812345678"),
            Attribute::new(ATTR_SM2_ID_RESPONDER, b"1234567812345678"),
        ];
        parameters.extend(parts(lasting, &point));
        let agree = |parameters: &[_]| operation.agree(own.each_ref(), parameters, 16);
        let (secret, confirmation) = agree(&parameters).unwrap();
        assert_eq!(*secret, bytes("6c89347354de2484c60b4ab1fde4c6e5"));
        assert_eq!(*confirmation, *sent);
        // A wrong confirmation, and then a point that is off the curve.
        for (index, error) in [(0, Error::BAD_STATE), (1, Error::BAD_PARAMETERS)] {
            parameters[index].bytes[0] ^= 1;
            assert_eq!(agree(&parameters).err(), Some(error));
        }
    }
}

#[test]
fn public_half_of_a_stored_pair_accepts_only_its_own_signatures() {
    for (algorithm, kind, size) in SIGNERS {
        let pair = Key::decode(&generate(kind, size).encode()).unwrap();
        let mut public = Key::new(kind & !TYPE_FLAG_PAIR, size).unwrap();
        public.copy_from(&pair).unwrap();
        for secret in [
            ATTR_RSA_PRIVATE_EXPONENT,
            ATTR_RSA_PRIME1,
            ATTR_ECC_PRIVATE_VALUE,
            ATTR_ED25519_PRIVATE_VALUE,
        ] {
            assert_eq!(public.attribute(secret), Err(Error::ITEM_NOT_FOUND));
        }
        assert!(Key::new(kind, size).unwrap().copy_from(&public).is_err());
        assert!(operate(algorithm, MODE_SIGN, &public, &[], &DIGEST).is_err());

        let signature = operate(algorithm, MODE_SIGN, &pair, &[], &DIGEST).unwrap();
        assert_eq!(verify(algorithm, &public, &DIGEST, &signature), Ok(()));
        let length = signature.len();
        let mut changed = signature.clone();
        changed[length / 2] ^= 1;
        for (digest, signature) in [
            ([8; 32], &signature[..]),
            (DIGEST, &changed),
            (DIGEST, &signature[1..]),
            (DIGEST, &[&[0], &signature[..]].concat()),
            (DIGEST, &vec![0; length]),
            (DIGEST, &vec![0xff; length]),
            (DIGEST, &[]),
        ] {
            let verdict = verify(algorithm, &public, &digest, signature);
            assert_eq!(verdict, Err(Error::SIGNATURE_INVALID), "{algorithm:#x}");
        }
    }
}

#[test]
fn rsa_agrees_with_the_rsa_crate_both_ways() {
    // In the second, a PSS block is a byte shorter than the modulus.
    for size in [1024, 1025] {
        let ours = generate(TYPE_RSA_KEYPAIR, size);
        let [n, e, d, p, q] = [
            ATTR_RSA_MODULUS,
            ATTR_RSA_PUBLIC_EXPONENT,
            ATTR_RSA_PRIVATE_EXPONENT,
            ATTR_RSA_PRIME1,
            ATTR_RSA_PRIME2,
        ]
        .map(|id| BigUint::from_bytes_be(ours.attribute(id).unwrap()));
        assert_eq!(n.bits(), size as usize);
        let theirs = RsaPrivateKey::from_components(n, e, d, vec![p, q]).unwrap();
        let public = theirs.to_public_key();

        let sign = |algorithm| operate(algorithm, MODE_SIGN, &ours, &[], &DIGEST).unwrap();
        for (algorithm, scheme) in [
            (RSASSA_PKCS1_V1_5_SHA256, Pkcs1v15Sign::new::<Sha256>()),
            (RSASSA_PKCS1_V1_5, Pkcs1v15Sign::new_unprefixed()),
        ] {
            assert_eq!(sign(algorithm), theirs.sign(scheme, &DIGEST).unwrap());
        }
        let (algorithm, pss) = (RSASSA_PKCS1_PSS_MGF1_SHA256, Pss::new::<Sha256>);
        public.verify(pss(), &DIGEST, &sign(algorithm)).unwrap();
        let signature = theirs.sign_with_rng(&mut OsRng, pss(), &DIGEST).unwrap();
        assert_eq!(verify(algorithm, &ours, &DIGEST, &signature), Ok(()));

        let oaep = || Oaep::new_with_mgf_hash_and_label::<Sha256, Sha384, _>("label");
        let parameters = [
            Attribute::new(ATTR_RSA_OAEP_LABEL, b"label"),
            Attribute::new(ATTR_RSA_OAEP_MGF_HASH, &SHA384.to_le_bytes()),
        ];
        let run =
            |algorithm, mode, input: &[u8]| operate(algorithm, mode, &ours, &parameters, input);
        let (new, old) = (RSAES_PKCS1_OAEP_MGF1_SHA256, RSAES_PKCS1_V1_5);
        for message in [&[][..], &[0, 1, 0], &[1; 62]] {
            let sealed = run(new, MODE_ENCRYPT, message).unwrap();
            assert_eq!(theirs.decrypt(oaep(), &sealed).unwrap(), message);
            let sealed = public.encrypt(&mut OsRng, oaep(), message).unwrap();
            assert_eq!(run(new, MODE_DECRYPT, &sealed).unwrap(), message);
            let unlabelled = operate(new, MODE_DECRYPT, &ours, &parameters[1..], &sealed);
            assert_eq!(unlabelled, Err(Error::BAD_PARAMETERS));

            let sealed = run(old, MODE_ENCRYPT, message).unwrap();
            assert_eq!(theirs.decrypt(Pkcs1v15Encrypt, &sealed).unwrap(), message);
            let sealed = public
                .encrypt(&mut OsRng, Pkcs1v15Encrypt, message)
                .unwrap();
            assert_eq!(run(old, MODE_DECRYPT, &sealed).unwrap(), message);
        }
    }
}

#[test]
fn version_1_5_block_needs_its_type_its_filler_and_its_end() {
    let key = generate(TYPE_RSA_KEYPAIR, 256);
    let opens = |start: &[u8]| {
        let block = [start, &vec![1; 32 - start.len()]].concat();
        let sealed = operate(RSA_NOPAD, MODE_ENCRYPT, &key, &[], &block).unwrap();
        let sealed = [vec![0; 32 - sealed.len()], sealed].concat();
        operate(RSAES_PKCS1_V1_5, MODE_DECRYPT, &key, &[], &sealed).is_ok()
    };
    assert!(opens(b"\0\x0212345678\0"));
    for start in [
        &b"\0\x021234567\0"[..],
        b"\0\x0112345678\0",
        b"\x01\x0212345678\0",
        b"\0\x02",
    ] {
        assert!(!opens(start), "{start:?}");
    }
}

#[test]
fn rsa_key_with_a_wrong_part_signs_nothing() {
    let ids: Vec<_> = [ATTR_RSA_MODULUS, ATTR_RSA_PUBLIC_EXPONENT]
        .into_iter()
        .chain((ATTR_RSA_PRIVATE_EXPONENT..=ATTR_RSA_COEFFICIENT).step_by(0x100))
        .collect();
    let key = generate(TYPE_RSA_KEYPAIR, 512);
    let sign = |parts| {
        let key = populate(TYPE_RSA_KEYPAIR, 512, parts)?;
        operate(RSASSA_PKCS1_V1_5, MODE_SIGN, &key, &[], &DIGEST)
    };
    let signature = sign(parts(&key, &ids)).unwrap();
    assert_eq!(sign(parts(&key, &ids[..3])), Ok(signature));
    assert_eq!(sign(parts(&key, &ids[..5])), Err(Error::ITEM_NOT_FOUND));
    for (count, wrong) in [(3, 2), (8, 3), (8, 4), (8, 5), (8, 6), (8, 7)] {
        let mut parts = parts(&key, &ids[..count]);
        parts[wrong].bytes[5] ^= 1;
        assert_eq!(sign(parts), Err(Error::BAD_PARAMETERS));
    }
}

#[test]
fn ed25519_agrees_with_dalek_even_under_a_false_public_value() {
    use ed25519_dalek::{Signer, SigningKey};
    let parts = vec![
        Attribute::new(ATTR_ED25519_PRIVATE_VALUE, &[1; 32]),
        Attribute::new(ATTR_ED25519_PUBLIC_VALUE, &[2; 32]),
    ];
    let key = populate(TYPE_ED25519_KEYPAIR, 256, parts).unwrap();
    let message = [3; 5000];
    assert_eq!(
        operate(ED25519, MODE_SIGN, &key, &[], &message).unwrap(),
        SigningKey::from_bytes(&[1; 32]).sign(&message).to_bytes()
    );
}

#[test]
fn exchanges_agree_and_refuse_points_that_would_leak_or_fix_the_secret() {
    let point = [ATTR_ECC_PUBLIC_VALUE_X, ATTR_ECC_PUBLIC_VALUE_Y];
    for (algorithm, kind, size, ids) in [
        (
            ECDH_DERIVE_SHARED_SECRET,
            TYPE_ECDH_KEYPAIR,
            256,
            &point[..],
        ),
        (ECDH_P384, TYPE_ECDH_KEYPAIR, 384, &point),
        (
            X25519,
            TYPE_X25519_KEYPAIR,
            256,
            &[ATTR_X25519_PUBLIC_VALUE],
        ),
    ] {
        let [ours, theirs] = [(); 2].map(|()| generate(kind, size));
        let mut peer = parts(&theirs, ids);
        let secret = derive(algorithm, &ours, &peer).unwrap();
        assert_eq!(derive(algorithm, &theirs, &parts(&ours, ids)), Ok(secret));
        while let Some(part) = peer
            .iter_mut()
            .find(|part| part.bytes.iter().any(|&byte| byte != 0))
        {
            part.bytes.fill(0);
            assert_eq!(derive(algorithm, &ours, &peer), Err(Error::BAD_PARAMETERS));
        }
    }
}

#[test]
fn ecdsa_nonce_differs_between_digests_when_the_random_numbers_repeat() {
    let key = generate(TYPE_ECDSA_KEYPAIR, 256);
    let [first, again, other] = [DIGEST, DIGEST, [8; 32]].map(|digest| {
        DRAWN.set(0);
        operate(ECDSA_SHA256, MODE_SIGN, &key, &[], &digest).unwrap()
    });
    assert_eq!(first, again);
    assert_ne!(first[..32], other[..32]);
}

#[test]
fn dsa_nonce_differs_between_digests_when_the_random_numbers_repeat() {
    let power = |bits: usize| BigUint::from(1_u8) << bits;
    let (q, cofactor) = (power(160) - 47_u32, power(352) - 62_u32);
    let (p, x) = (&q * &cofactor + 1_u32, BigUint::from(12_345_u32));
    let g = BigUint::from(2_u8).modpow(&cofactor, &p);
    let y = g.modpow(&x, &p);
    let parts = [
        (ATTR_DSA_PRIME, p),
        (ATTR_DSA_SUBPRIME, q),
        (ATTR_DSA_BASE, g),
        (ATTR_DSA_PUBLIC_VALUE, y),
        (ATTR_DSA_PRIVATE_VALUE, x),
    ];
    let parts = parts.map(|(id, number)| Attribute::new(id, &number.to_bytes_be()));
    let key = populate(TYPE_DSA_KEYPAIR, 512, parts.into()).unwrap();
    let [first, again, other] = [[7; 20], [7; 20], [8; 20]].map(|digest| {
        DRAWN.set(0);
        let signature = operate(DSA_SHA1, MODE_SIGN, &key, &[], &digest).unwrap();
        assert_eq!(verify(DSA_SHA1, &key, &digest, &signature), Ok(()));
        signature
    });
    assert_eq!(first, again);
    assert_ne!(first[..20], other[..20]);
}

#[test]
fn largest_rsa_key_fits_the_workspace() {
    HELD.set((0, 0));
    let key = generate(TYPE_RSA_KEYPAIR, 4096);
    let ids = [
        ATTR_RSA_MODULUS,
        ATTR_RSA_PUBLIC_EXPONENT,
        ATTR_RSA_PRIVATE_EXPONENT,
    ];
    let bare = populate(TYPE_RSA_KEYPAIR, 4096, parts(&key, &ids)).unwrap();
    for key in [&key, &bare] {
        operate(RSASSA_PKCS1_PSS_MGF1_SHA256, MODE_SIGN, key, &[], &DIGEST).unwrap();
    }
    let (_, most) = HELD.get();
    assert!((4096..WORKSPACE as isize).contains(&most), "{most}");
    assert_eq!(
        Key::new(TYPE_RSA_KEYPAIR, 4097).err(),
        Some(Error::NOT_SUPPORTED)
    );
}

fn hex(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

// The group and the exchange of RFC 5114, sections 2.1 and A.1.
const DH_P: &str = "\
    b10b8f96a080e01dde92de5eae5d54ec52c99fbcfb06a3c69a6a9dca52d23b616073e28675a23d189838ef1e\
    2ee652c013ecb4aea906112324975c3cd49b83bfaccbdd7d90c4bd7098488e9c219a73724effd6fae5644738\
    faa31a4ff55bccc0a151af5f0dc8b4bd45bf37df365c1a65e68cfda76d4da708df1fb2bc2e4a4371";
const DH_G: &str = "\
    a4d1cbd5c3fd34126765a442efb99905f8104dd258ac507fd6406cff14266d31266fea1e5c41564b777e690f\
    5504f213160217b4b01b886a5e91547f9e2749f4d7fbd7d3b9a92ee1909d0d2263f80a76a6a24c087a091f53\
    1dbf0a0169b6a28ad662a4d18e73afa32d779d5918d08bc8858f4dcef97c2a24855e6eeb22b3b2e5";
const DH_Q: &str = "f518aa8781a8df278aba4e7d64b7cb9d49462353";
const DH_Y_A: &str = "\
    2a853b3d92197501b9015b2deb3ed84f5e021dcc3e52f109d3273d2b7521281cbabe0e76ff5727fa8acce269\
    56ba9a1fca26f20228d8693feb10841d84a7360054ece5a7f5b7a61ad3dfb3c60d2e43106d8727da37df9cce\
    95b478755d06bcea8f9d45965f75a5f3d1df3701165fc9e50c4279ceb07f989540ae96d5d88ed776";
const DH_X_B: &str = "9392c9f9eb6a7a6a9022f7d83e7223c6835bbdda";
const DH_Z: &str = "\
    5c804f454d30d9c4df85271f93528c91df6b48ab5f80b3b59caac1b28f8acba9cd3e39f3cb614525d9521d2e\
    644c53b807b810f340062f257d7d6fbfe8d5e8f072e9b6e9afda9413eafb2e8b0699b1fb5a0caceddeaead7e\
    9cfbb36ae2b420835bd83a19fb0b5e96bf8fa4d09e345525167ecd9155416f46f408ed31b63c6e6d";

fn dh_group() -> Vec<Attribute> {
    let parts = [
        (ATTR_DH_PRIME, DH_P),
        (ATTR_DH_BASE, DH_G),
        (ATTR_DH_SUBPRIME, DH_Q),
    ];
    parts
        .map(|(id, text)| Attribute::new(id, &hex(text)))
        .into()
}

fn dh_generate(size: u32, group: &[Attribute], bits: u32) -> Result<Key> {
    let parameters = [group, &[Attribute::value(ATTR_DH_X_BITS, bits)]].concat();
    let mut key = Key::new(TYPE_DH_KEYPAIR, size)?;
    key.generate(size, &parameters, &mut random).map(|()| key)
}

fn dh_derive(key: &Key, peer: &[u8]) -> Result<Vec<u8>> {
    derive(
        DH_DERIVE_SHARED_SECRET,
        key,
        &[Attribute::new(ATTR_DH_PUBLIC_VALUE, peer)],
    )
}

#[test]
fn dh_matches_its_vector_and_refuses_values_that_would_leak_or_fix_the_secret() {
    let own = [
        Attribute::new(ATTR_DH_PUBLIC_VALUE, &[]),
        Attribute::new(ATTR_DH_PRIVATE_VALUE, &hex(DH_X_B)),
    ];
    let [without_order, with_order] = [2, 3].map(|count| {
        populate(TYPE_DH_KEYPAIR, 1024, [&dh_group()[..count], &own].concat()).unwrap()
    });
    let mut minus_one = hex(DH_P);
    minus_one[127] -= 1;
    for key in [&without_order, &with_order] {
        assert_eq!(dh_derive(key, &hex(DH_Y_A)), Ok(hex(DH_Z)));
        for peer in [&[][..], &[0], &[1], &minus_one, &hex(DH_P), &[1; 1024]] {
            assert_eq!(dh_derive(key, peer), Err(Error::BAD_PARAMETERS));
        }
    }
    // 2 is outside the subgroup.
    assert!(dh_derive(&without_order, &[2]).is_ok());
    assert_eq!(dh_derive(&with_order, &[2]), Err(Error::BAD_PARAMETERS));
}

#[test]
fn new_dh_keys_agree_and_have_the_length_that_was_asked_for() {
    let group = dh_group();
    for (count, bits, length) in [(2, 0, 128), (2, 256, 32), (3, 0, 20), (3, 121, 16)] {
        let [a, b] = [(); 2].map(|()| dh_generate(1024, &group[..count], bits).unwrap());
        assert_eq!(a.attribute(ATTR_DH_PRIVATE_VALUE).unwrap().len(), length);
        let secret = |own, peer: &Key| dh_derive(own, peer.attribute(ATTR_DH_PUBLIC_VALUE)?);
        assert_eq!(secret(&a, &b).unwrap(), secret(&b, &a).unwrap());
    }
    for (size, bits) in [(1024, 1), (1024, 161), (1024, u32::MAX), (2048, 0)] {
        assert_eq!(
            dh_generate(size, &group, bits).err(),
            Some(Error::BAD_PARAMETERS)
        );
    }
}

const SM2_PARTS: [u32; 3] = [
    ATTR_ECC_PUBLIC_VALUE_X,
    ATTR_ECC_PUBLIC_VALUE_Y,
    ATTR_ECC_PRIVATE_VALUE,
];

/// The key of GM/T 0003.5's examples.
fn sm2_key(kind: u32) -> Key {
    let numbers = [
        "09f9df311e5421a150dd7d161e4bc5c672179fad1833fc076bb08ff356f35020",
        "ccea490ce26775a52dc6ea718cc1aa600aed05fbf35e084a6632f6072da9ad13",
        "3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8",
    ];
    let part = |(id, text)| Attribute::new(id, &hex(text));
    populate(
        kind,
        256,
        SM2_PARTS.into_iter().zip(numbers).map(part).collect(),
    )
    .unwrap()
}

#[test]
fn sm2_accepts_the_standards_signature_and_no_other() {
    let key = sm2_key(TYPE_SM2_DSA_KEYPAIR);
    let digest = hex("f0b43e94ba45accaace692ed534382eb17e6ab5a19ce7b31f4486fdfc0d28640");
    let r = hex("f5a03b0648d2c4630eeac513e1bb81a15944da3827d5b74143ac7eaceee720b3");
    let s = hex("b1b6aa29df212fd8763182bc0d421ca1bb9038fd1f7f42d4840b69c485bbc1aa");
    let check = |halves: [&[u8]; 2]| verify(SM2_DSA_SM3, &key, &digest, &halves.concat());
    assert_eq!(check([&r, &s]), Ok(()));
    for halves in [[&s[..], &r], [&r, &[]], [&r, &[0; 32]], [&[0xff; 32], &s]] {
        assert_eq!(check(halves), Err(Error::SIGNATURE_INVALID));
    }
    let short = operate(SM2_DSA_SM3, MODE_SIGN, &key, &[], &digest[1..]);
    assert_eq!(short, Err(Error::BAD_PARAMETERS));
}

const SM2_CIPHERTEXT: &str = "\
    0404ebfc718e8d1798620432268e77feb6415e2ede0e073c0f4f640ecd2e149a73e858f9d81e5430a57b36da\
    ab8f950a3c64e6ee6a63094d99283aff767e124df021886ca989ca9c7d58087307ca93092d651efa59983c18\
    f809e262923c53aec295d30383b54e39d609d160afcb1908d0bd8766";

#[test]
fn sm2_decrypts_the_standards_message_but_no_damaged_copy() {
    let (key, sealed) = (sm2_key(TYPE_SM2_PKE_KEYPAIR), hex(SM2_CIPHERTEXT));
    let open = |sealed: &[u8]| operate(SM2_PKE, MODE_DECRYPT, &key, &[], sealed);
    assert_eq!(open(&sealed).unwrap(), b"encryption standard");
    for (index, error) in [
        (0, Error::BAD_PARAMETERS),
        (64, Error::BAD_PARAMETERS),
        (65, Error::CIPHERTEXT_INVALID),
        (115, Error::CIPHERTEXT_INVALID),
    ] {
        let mut damaged = sealed.clone();
        damaged[index] ^= 4;
        assert_eq!(open(&damaged), Err(error));
    }
    assert!((0..=97).all(|length| open(&sealed[..length]) == Err(Error::BAD_PARAMETERS)));
}

#[test]
fn largest_dh_key_and_sm2_message_fit_the_workspace() {
    let key = generate(TYPE_SM2_PKE_KEYPAIR, 256);
    let seal = |message: &[u8]| operate(SM2_PKE, MODE_ENCRYPT, &key, &[], message);
    let message = [7; 8193];
    assert_eq!(seal(&message), Err(Error::BAD_PARAMETERS));
    assert_eq!(seal(&[]), Err(Error::BAD_PARAMETERS));
    HELD.set((0, 0));
    let opened = operate(
        SM2_PKE,
        MODE_DECRYPT,
        &key,
        &[],
        &seal(&message[1..]).unwrap(),
    );
    assert!(opened.unwrap() == message[1..]);
    let group = [
        Attribute::new(ATTR_DH_PRIME, &[0xfb; 512]),
        Attribute::new(ATTR_DH_BASE, &[2]),
    ];
    dh_derive(&dh_generate(4096, &group, 0).unwrap(), &[3]).unwrap();
    let (_, most) = HELD.get();
    assert!((8192..WORKSPACE as isize).contains(&most), "{most}");
}

/// Numbers at the edges, and odd ones of the sizes that pass the first checks.
fn number() -> impl Strategy<Value = Vec<u8>> {
    let sized = prop::sample::select(&[1, 20, 32, 48, 64, 66])
        .prop_flat_map(|length| vec(any::<u8>(), length));
    let full = sized.prop_map(|mut bytes| {
        bytes[0] |= 0x80;
        *bytes.last_mut().unwrap() |= 1;
        bytes
    });
    let repeated = (
        prop::sample::select(&[0, 1, 2, 0xff]),
        prop::sample::select(&[0, 1, 32, 64, 513, 1024]),
    );
    prop_oneof![4 => full, 1 => repeated.prop_map(|(byte, length)| vec![byte; length])]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 400, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_numbers_make_it_panic(numbers in vec(number(), 8), input in number(), curve in 0..7_u32, value: u32, shift in 0..32_u32) {
        let rsa: Vec<_> = [ATTR_RSA_MODULUS, ATTR_RSA_PUBLIC_EXPONENT].into_iter().chain((ATTR_RSA_PRIVATE_EXPONENT..=ATTR_RSA_COEFFICIENT).step_by(0x100)).collect();
        let ecc = [ATTR_ECC_PUBLIC_VALUE_X, ATTR_ECC_PUBLIC_VALUE_Y, ATTR_ECC_CURVE, ATTR_ECC_PRIVATE_VALUE];
        let paddings = [RSA_NOPAD, RSAES_PKCS1_V1_5, RSAES_PKCS1_OAEP_MGF1_MD5, RSASSA_PKCS1_V1_5, RSASSA_PKCS1_V1_5_SHA256, RSASSA_PKCS1_PSS_MGF1_SHA256];
        let part = |(&id, bytes): (&u32, &Vec<u8>)| match id {
            ATTR_ECC_CURVE => Attribute::value(id, curve),
            _ if id & ATTR_FLAG_VALUE != 0 => Attribute::value(id, value >> shift),
            _ => Attribute::new(id, bytes),
        };
        let make = |ids: &[u32]| ids.iter().zip(&numbers).map(part).collect::<Vec<_>>();
        for (kind, size, ids, algorithms, parameters) in [
            (TYPE_RSA_KEYPAIR, 4096, &rsa[..], &paddings[..], &[ATTR_RSA_PSS_SALT_LENGTH, ATTR_RSA_OAEP_LABEL][..]),
            (TYPE_RSA_KEYPAIR, 4096, &rsa[..3], &paddings, &[]),
            (TYPE_DSA_KEYPAIR, 3072, &[ATTR_DSA_PRIME, ATTR_DSA_SUBPRIME, ATTR_DSA_BASE, ATTR_DSA_PUBLIC_VALUE, ATTR_DSA_PRIVATE_VALUE], &[DSA_SHA1], &[]),
            (TYPE_ECDSA_KEYPAIR, 521, &ecc, &[ECDSA_SHA256], &[]),
            (TYPE_ECDSA_PUBLIC_KEY, 521, &ecc[..3], &[ECDSA_SHA256], &[]),
            (TYPE_ECDH_KEYPAIR, 521, &ecc, &[ECDH_P256], &ecc[..2]),
            (TYPE_ED25519_KEYPAIR, 256, &[ATTR_ED25519_PUBLIC_VALUE, ATTR_ED25519_PRIVATE_VALUE], &[ED25519], &[ATTR_EDDSA_CTX]),
            (TYPE_DH_KEYPAIR, 4096, &[ATTR_DH_PRIME, ATTR_DH_BASE, ATTR_DH_PUBLIC_VALUE, ATTR_DH_PRIVATE_VALUE, ATTR_DH_SUBPRIME], &[DH_DERIVE_SHARED_SECRET], &[ATTR_DH_PUBLIC_VALUE]),
            (TYPE_SM2_DSA_KEYPAIR, 256, &SM2_PARTS, &[SM2_DSA_SM3], &[]),
            (TYPE_SM2_PKE_KEYPAIR, 256, &SM2_PARTS, &[SM2_PKE], &[]),
            (TYPE_HKDF_IKM, 4096, &[ATTR_HKDF_IKM], &[HKDF], &[ATTR_HKDF_SALT, ATTR_KDF_KEY_SIZE]),
        ] {
            let (Ok(key), parameters) = (populate(kind, size, make(ids)), make(parameters)) else { continue };
            for &algorithm in algorithms {
                for mode in MODE_ENCRYPT..=MODE_DERIVE {
                    let Ok(operation) = Operation::new(algorithm, mode, Some(kind)) else { continue };
                    let _ = operation.operate(&key, &parameters, &input, &mut random);
                    let _ = operation.derive(&key, &parameters);
                    prop_assert!(operation.verify(&key, &parameters, &DIGEST, &input).is_err());
                }
            }
        }
    }
}
