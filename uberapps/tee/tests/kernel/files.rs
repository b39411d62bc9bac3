//! TA files that a subkey signs, or that are encrypted.

use std::sync::LazyLock;

use aes_gcm::{AeadInPlace, Aes256Gcm, KeyInit};
use ravelin_abi::trusted_os::inventory;
use ravelin_optee_abi::algorithm::{AES_GCM, RSASSA_PKCS1_V1_5_SHA256};
use ravelin_optee_abi::message::{Parameter, TMEM_INPUT, VALUE_INOUT};
use ravelin_optee_abi::object::{ATTR_RSA_MODULUS, ATTR_RSA_PUBLIC_EXPONENT};
use ravelin_optee_abi::signed::*;
use ravelin_optee_abi::{Error, Result, Uuid};
use ravelin_tee::fake::linux::CLIENT_PAGES;
use ravelin_tee::fake::*;
use ravelin_tee::trust::uuid_under;
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, Pkcs1v15Sign, RsaPrivateKey};
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

use crate::helpers::*;

const VENDOR: Uuid = Uuid([8; 16]);

/// Its factors are Mersenne primes.
static SUBKEY_PAIR: LazyLock<RsaPrivateKey> = LazyLock::new(|| {
    let [p, q] = [2203, 127].map(|bits| (BigUint::from(1_u8) << bits) - 1_u8);
    RsaPrivateKey::from_p_q(p, q, 65_537_u32.into()).unwrap()
});

#[derive(Clone, Copy, PartialEq)]
enum By {
    Root,
    Subkey,
}

fn sign(by: By, kind: u32, size: usize, rest: &[u8]) -> Vec<u8> {
    let header = Header {
        magic: MAGIC,
        kind,
        image_size: size as u32,
        algorithm: RSASSA_PKCS1_V1_5_SHA256,
        digest_size: 32,
        signature_size: match by {
            By::Root => samples::modulus().len() as u16,
            By::Subkey => SUBKEY_PAIR.size() as u16,
        },
    };
    if by == By::Root {
        return samples::sign(header.as_bytes(), rest);
    }
    let digest = Sha256::digest([header.as_bytes(), rest].concat());
    let signature = SUBKEY_PAIR.sign(Pkcs1v15Sign::new::<Sha256>(), &digest);
    [header.as_bytes(), &digest, &signature.unwrap(), rest].concat()
}

fn subkey(by: By, uuid: Uuid, version: u32, max_depth: u32, name: &[u8]) -> Vec<u8> {
    let fields = SubkeyHeader {
        uuid,
        name_size: name.len() as u32,
        version,
        max_depth,
        algorithm: RSASSA_PKCS1_V1_5_SHA256,
        attribute_count: 2,
    };
    let modulus = SUBKEY_PAIR.n().to_bytes_be();
    let table = [
        [ATTR_RSA_PUBLIC_EXPONENT, 60, 8],
        [ATTR_RSA_MODULUS, 68, modulus.len() as u32],
    ];
    let body = [
        fields.as_bytes(),
        table.as_bytes(),
        &samples::EXPONENT,
        &modulus,
    ]
    .concat();
    [&sign(by, SUBKEY, body.len(), &body), name].concat()
}

fn ta(by: By, uuid: Uuid) -> Vec<u8> {
    let (subject, elf) = (Subject { uuid, version: 0 }, samples::ta(uuid, 0));
    sign(
        by,
        BOOTSTRAP_TA,
        elf.len(),
        &[subject.as_bytes(), &elf].concat(),
    )
}

fn open(device: &Device, uuid: Uuid, parts: &[&[u8]]) -> Result<u32> {
    with(|world| world.linux.tas.insert(uuid, parts.concat()));
    device.open(uuid)
}

#[test]
fn subkey_signs_only_within_its_namespace_and_depth() {
    let device = Device::boot();
    let (own, foreign) = (uuid_under(VENDOR, b"app"), Uuid([9; 16]));
    let first = |depth| subkey(By::Root, VENDOR, 0, depth, b"app\0\0");
    let (second, app) = (subkey(By::Subkey, own, 0, 0, b""), ta(By::Subkey, own));
    open(&device, own, &[&first(0), &app]).unwrap();
    open(&device, own, &[&first(1), &second, &app]).unwrap();

    let unrooted = subkey(By::Subkey, VENDOR, 0, 0, b"app");
    let identity = subkey(By::Root, VENDOR, 0, 1, b"");
    let stray = subkey(By::Subkey, foreign, 0, 0, b"");
    let (first_0, first_1, other) = (first(0), first(1), ta(By::Subkey, foreign));
    for (uuid, parts, reason) in [
        (own, &[&app[..]][..], "no key in board.toml"),
        (own, &[&unrooted, &app], "no key in board.toml"),
        (own, &[&first_0, &ta(By::Root, own)], "no key in board.toml"),
        (own, &[&first_0, &second, &app], "longer than one of them"),
        (own, &[&identity, &app], "outside its own namespace"),
        (foreign, &[&first_0, &other], "outside its own namespace"),
        (
            foreign,
            &[&first_1, &stray, &other],
            "outside its own namespace",
        ),
        (own, &[&first_0], "not as long as its header says"),
    ] {
        with(|world| world.log.clear());
        assert_eq!(open(&device, uuid, parts), Err(Error::SECURITY), "{reason}");
        assert!(is_logged(reason), "{reason}");
    }
}

/// A TA of this name, under that version of the vendor's subkey.
fn vendors_file(version: u32, name: &[u8]) -> (Uuid, Vec<u8>) {
    let uuid = uuid_under(VENDOR, name);
    let chain = subkey(By::Root, VENDOR, version, 0, name);
    (uuid, [chain, ta(By::Subkey, uuid)].concat())
}

#[test]
fn newer_subkey_revokes_all_that_the_older_one_signed() {
    let ((old, old_file), (new, new_file)) = (vendors_file(1, b"old"), vendors_file(2, b"new"));
    let device = Device::boot();
    let session = open(&device, old, &[&old_file]).unwrap();
    open(&device, new, &[&new_file]).unwrap();
    assert_eq!(device.invoke(session, &mut [], []), Err(Error::TARGET_DEAD));
    let device = device.restart();
    assert_eq!(device.open(old), Err(Error::ACCESS_CONFLICT));
    // A TA's version is apart from that of a subkey with its UUID.
    open(&device, VENDOR, &[&ta(By::Root, VENDOR)]).unwrap();
}

/// `elf` under a class-wide key of ones, with the signature of `signed`.
fn encrypt(signed: &[u8], mut elf: Vec<u8>) -> Vec<u8> {
    let (uuid, nonce) = (VENDOR, [3; 12]);
    let cipher = Aes256Gcm::new(&[1; 32].into());
    let tag = cipher.encrypt_in_place_detached(&nonce.into(), &[], &mut elf);
    let fields = Encryption {
        algorithm: AES_GCM,
        flags: 1,
        nonce_size: 12,
        tag_size: 16,
    };
    let subject = Subject { uuid, version: 0 };
    let rest = [
        subject.as_bytes(),
        fields.as_bytes(),
        &nonce,
        &tag.unwrap(),
        signed,
    ];
    let file = sign(By::Root, ENCRYPTED_TA, elf.len(), &rest.concat());
    [&file[..file.len() - elf.len()], &elf].concat()
}

fn set_key(device: &Device, is_class_wide: u64, byte: u8) {
    with(|world| world.linux.put(CLIENT_PAGES.start, &[byte; 32]));
    let mut parameters = [
        Parameter::new(TMEM_INPUT, CLIENT_PAGES.start, 32, 0),
        Parameter::new(VALUE_INOUT, is_class_wide, 0, 0),
    ];
    invoke_inventory(device, inventory::SET_TA_KEY, &mut parameters).unwrap();
}

#[test]
fn encrypted_file_needs_its_key_and_its_signature() {
    let uuid = VENDOR;
    let (device, elf) = (Device::boot(), samples::ta(uuid, 0));
    let file = encrypt(&elf, elf.clone());
    set_key(&device, 0, 1);
    assert_eq!(open(&device, uuid, &[&file]), Err(Error::SECURITY));
    assert!(is_logged("set-ta-key --class-wide"));
    set_key(&device, 1, 2);
    assert_eq!(device.open(uuid), Err(Error::SECURITY));
    assert!(is_logged("under another key"));
    set_key(&device, 1, 1);
    let device = device.restart();
    device.open(uuid).unwrap();

    let forged = encrypt(&elf, samples::ta(uuid, 4));
    assert_eq!(open(&device, uuid, &[&forged]), Err(Error::SECURITY));
}

/// The fixture is the rollback record and then the store's file.
#[test]
fn stored_subkey_version_file_key_and_rpmb_owner_are_still_read() {
    let (record, file) = include_bytes!("../fixtures/records-2.bin")
        .split_first_chunk()
        .unwrap();
    let device = Device::boot();
    with(|world| {
        world.hypervisor.rollback_record = *record;
        world.linux.files.insert("ravelin.db".into(), file.to_vec());
    });
    let ((old, old_file), elf) = (vendors_file(1, b"old"), samples::ta(VENDOR, 0));
    assert_eq!(
        open(&device, old, &[&old_file]),
        Err(Error::ACCESS_CONFLICT)
    );
    open(&device, VENDOR, &[&encrypt(&elf, elf.clone())]).unwrap();
    assert_eq!(ask_inventory(&device, inventory::OWNERS).unwrap(), PLAIN.0);
    answer(
        &device,
        device.open(PLAIN).unwrap(),
        in_rpmb(open_object("a", 0)),
    )
    .unwrap();
}
