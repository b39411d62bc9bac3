//! A TA's keys: as they are stored, and as a TA may bring them.

use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;
use ravelin_tee::key::{Attribute, Key};
use ravelin_tee::operation::Operation;

use crate::Target;
use crate::input::Input;

pub const TARGETS: &[Target] = &[
    Target {
        name: "ta-stored-key",
        asserts: "a stored key that is read is written back as the same bytes",
        run: stored,
        seeds,
        quick_runs: 2000,
    },
    Target {
        name: "ta-key-parts",
        asserts: "a key that is accepted can be stored, and its signatures have the promised length",
        run: brought,
        seeds,
        quick_runs: 80,
    },
];

const SIGNATURES: [u32; 6] = [
    RSASSA_PKCS1_V1_5_SHA256,
    RSASSA_PKCS1_PSS_MGF1_SHA256,
    DSA_SHA256,
    ECDSA_SHA256,
    ED25519,
    SM2_DSA_SM3,
];
const CIPHERS: [u32; 4] = [
    SM2_PKE,
    RSA_NOPAD,
    RSAES_PKCS1_V1_5,
    RSAES_PKCS1_OAEP_MGF1_MD5,
];

fn random() -> impl FnMut(&mut [u8]) -> ravelin_optee_abi::Result {
    let mut random = fastrand::Rng::with_seed(1);
    move |bytes| {
        random.fill(bytes);
        Ok(())
    }
}

/// Each is a stored key, and then a message for it.
fn seeds() -> Vec<Vec<u8>> {
    let curve = [Attribute::value(ATTR_ECC_CURVE, 3)];
    // Not a true group, which the TEE cannot tell quickly.
    let group = [
        (ATTR_DSA_PRIME, 64),
        (ATTR_DSA_SUBPRIME, 20),
        (ATTR_DSA_BASE, 8),
    ]
    .map(|(id, length)| Attribute::new(id, &vec![0xfb; length]));
    let dh_group = [
        (ATTR_DH_PRIME, 32),
        (ATTR_DH_SUBPRIME, 20),
        (ATTR_DH_BASE, 8),
    ]
    .map(|(id, length)| Attribute::new(id, &vec![0xfb; length]));
    let kinds: [(u32, u32, &[Attribute]); _] = [
        (TYPE_AES, 128, &[]),
        (TYPE_RSA_KEYPAIR, 544, &[]),
        (TYPE_DSA_KEYPAIR, 512, &group),
        (TYPE_ECDSA_KEYPAIR, 256, &curve),
        (TYPE_ECDH_KEYPAIR, 256, &curve),
        (TYPE_ED25519_KEYPAIR, 256, &[]),
        (TYPE_X25519_KEYPAIR, 256, &[]),
        (TYPE_DH_KEYPAIR, 256, &dh_group),
        (TYPE_SM2_DSA_KEYPAIR, 256, &[]),
        (TYPE_SM2_PKE_KEYPAIR, 256, &[]),
    ];
    let seed = |(kind, size, parameters)| {
        let mut key = Key::new(kind, size).unwrap();
        key.generate(size, parameters, &mut random()).unwrap();
        [&key.encode()[..], &[7; 68]].concat()
    };
    kinds.map(seed).into()
}

fn stored(bytes: &[u8]) -> bool {
    let Some(key) = Key::decode(bytes) else {
        return false;
    };
    assert_eq!(
        Some(&key.encode()[..]),
        bytes.get(..Key::encoded_length(bytes).unwrap())
    );
    true
}

fn brought(bytes: &[u8]) -> bool {
    let mut input = Input(bytes);
    let [_, length, kind, _, max_size, _] = [(); 6].map(|()| input.word());
    let parts = Input(input.bytes(length.saturating_sub(24) as usize)).steps(|input| {
        let (id, length) = (input.word(), input.word() % 1025);
        Attribute::new(id, input.bytes(length as usize))
    });
    let Ok(mut key) = Key::new(kind, max_size) else {
        return false;
    };
    if key.populate(parts.collect()).is_err() {
        return false;
    }
    assert!(key.size <= key.max_size && stored(&key.encode()));
    let (message, digest) = (input.0, input.bytes(32));
    let operation = |algorithm, mode| Operation::new(algorithm, mode, Some(kind));
    for algorithm in SIGNATURES {
        let Ok(verifier) = operation(algorithm, MODE_VERIFY) else {
            continue;
        };
        _ = verifier.verify(&key, &[], digest, message);
        let Ok(signer) = operation(algorithm, MODE_SIGN) else {
            continue;
        };
        let Ok(signature) = signer.operate(&key, &[], digest, &mut random()) else {
            continue;
        };
        assert_eq!(signer.signature_length(&key), Ok(Some(signature.len())));
        // Only RSA checks that a key's halves match.
        assert!(verifier.verify(&key, &[], digest, &signature).is_ok() || kind != TYPE_RSA_KEYPAIR);
    }
    for cipher in CIPHERS
        .iter()
        .flat_map(|&it| [MODE_ENCRYPT, MODE_DECRYPT].map(|mode| operation(it, mode)))
    {
        _ = cipher.and_then(|cipher| cipher.operate(&key, &[], message, &mut random()));
    }
    let (x, y) = message.split_at(message.len() / 2);
    let point = [
        Attribute::new(ATTR_ECC_PUBLIC_VALUE_X, x),
        Attribute::new(ATTR_ECC_PUBLIC_VALUE_Y, y),
    ];
    _ = operation(ECDH_DERIVE_SHARED_SECRET, MODE_DERIVE).and_then(|it| it.derive(&key, &point));
    _ = operation(DH_DERIVE_SHARED_SECRET, MODE_DERIVE)
        .and_then(|it| it.derive(&key, &[Attribute::new(ATTR_DH_PUBLIC_VALUE, digest)]));
    _ = operation(X25519, MODE_DERIVE)
        .and_then(|it| it.derive(&key, &[Attribute::new(ATTR_X25519_PUBLIC_VALUE, digest)]));
    true
}
