//! Key pairs against other crates, and with the numbers that a careless or hostile TA might give.
//! `xtest` has the published vectors.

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
const SIGNERS: [(u32, u32, u32); 5] = [
    (RSASSA_PKCS1_V1_5_SHA256, TYPE_RSA_KEYPAIR, 1025),
    (RSASSA_PKCS1_PSS_MGF1_SHA256, TYPE_RSA_KEYPAIR, 1025),
    (ECDSA_SHA256, TYPE_ECDSA_KEYPAIR, 256),
    (ECDSA_SHA384, TYPE_ECDSA_KEYPAIR, 384),
    (ED25519, TYPE_ED25519_KEYPAIR, 256),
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
