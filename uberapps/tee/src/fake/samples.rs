//! Small ELF files and TAs, and a key that signs them.

use std::sync::LazyLock;

use ravelin_optee_abi::signed::{BOOTSTRAP_TA, Header, MAGIC, Subject};
use ravelin_optee_abi::ta::Head;
use ravelin_optee_abi::{Uuid, algorithm};
use rsa::traits::PublicKeyParts;
use rsa::{BigUint, Pkcs1v15Sign, RsaPrivateKey};
use sha2::{Digest, Sha256};
use zerocopy::IntoBytes;

/// Where [`ta`] has its entry point: in its one page of code, after its [`Head`].
pub const ENTRY: u64 = size_of::<Head>() as u64;
/// Where it has its data.
pub const DATA: u64 = 0x1000;
/// The size of that data.
pub const DATA_SIZE: u64 = 0x2000;

/// The public exponent of the key that signs these files.
pub const EXPONENT: [u8; 8] = 65_537_u64.to_be_bytes();
/// What PKCS #1 puts before a SHA-256 digest.
const SHA256_INFO: &[u8] =
    b"\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20";

/// Small, so that signing is quick. Its factors are Mersenne primes, so it is no secret.
static KEY: LazyLock<RsaPrivateKey> = LazyLock::new(|| {
    let [p, q] = [521, 127].map(|bits| (BigUint::from(1_u8) << bits) - 1_u8);
    RsaPrivateKey::from_p_q(p, q, BigUint::from_bytes_be(&EXPONENT)).unwrap()
});

/// The modulus of that key.
pub fn modulus() -> Vec<u8> {
    KEY.n().to_bytes_be()
}

/// A `.ta` file: `header`, a digest and a signature, and then `rest`.
pub fn sign(header: &[u8], rest: &[u8]) -> Vec<u8> {
    let digest = Sha256::digest([header, rest].concat());
    let padded = [SHA256_INFO, &digest].concat();
    let signature = KEY.sign(Pkcs1v15Sign::new_unprefixed(), &padded).unwrap();
    [header, &digest, &signature, rest].concat()
}

/// The `.ta` file of [`ta`].
pub fn signed_ta(uuid: Uuid, flags: u32, version: u32) -> Vec<u8> {
    let elf = ta(uuid, flags);
    let header = Header {
        magic: MAGIC,
        kind: BOOTSTRAP_TA,
        image_size: elf.len() as u32,
        algorithm: algorithm::RSASSA_PKCS1_V1_5_SHA256,
        digest_size: 32,
        signature_size: KEY.size() as u16,
    };
    let subject = Subject { uuid, version };
    sign(header.as_bytes(), &[subject.as_bytes(), &elf].concat())
}

/// The ELF file of a TA with no instructions, for a script to stand in for.
pub fn ta(uuid: Uuid, flags: u32) -> Vec<u8> {
    let head = Head {
        uuid: uuid.to_native(),
        stack_size: 4096,
        flags,
        legacy_entry: u64::MAX,
    };
    let segments = [
        [LOAD | READ_EXECUTE, 240, 0, 0, ENTRY, ENTRY + 4, 4096],
        [LOAD | READ_WRITE, 0, DATA, 0, 0, DATA_SIZE, 4096],
    ];
    let empty_section = [0; 8];
    let words = [
        &header(ENTRY, 2, 1)[..],
        segments.as_flattened(),
        &empty_section,
    ]
    .concat();
    [words.as_bytes(), head.as_bytes()].concat()
}

// A program header's first word holds its type and its flags.
const LOAD: u64 = 1;
const READ_EXECUTE: u64 = 5 << 32;
const READ_WRITE: u64 = 6 << 32;

/// The header of an AArch64 shared object whose program headers and section headers follow it.
fn header(entry: u64, segments: u64, sections: u64) -> [u64; 8] {
    [
        0x0001_0102_464c_457f,
        0,
        3 | 183 << 16 | 1 << 32,
        entry,
        64,
        64 + 56 * segments,
        64 << 32 | 56 << 48,
        segments | 64 << 16 | sections << 32,
    ]
}

/// One page of data that wants its own address at 8, and that of the symbol `f` at 16.
pub fn relocatable() -> Vec<u8> {
    let header = header(0, 1, 3);
    let segment = [LOAD | READ_WRITE, 0, 0, 0, 0, 4096, 4096];
    let section = |kind: u64, offset, size, link| [kind << 32, 0, 0, offset, size, link, 0, 0];
    let sections = [
        section(4, 312, 48, 0),
        section(11, 360, 24, 2),
        section(3, 384, 8, 0),
    ];
    let relocations = [8, 1027, 0x20, 16, 1025, 1];
    let (symbol, names) = ([1 | 0x10 << 32 | 1 << 48, 0x40, 0], [u64::from(b'f') << 8]);
    let words = [
        &header[..],
        &segment,
        sections.as_flattened(),
        &relocations,
        &symbol,
        &names,
    ]
    .concat();
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// The same as [`relocatable`] for AArch32, where each addend is in the word that it changes.
pub fn relocatable_32() -> Vec<u8> {
    let header = [
        0x464c_457f,
        0x0001_0101,
        0,
        0,
        3 | 40 << 16,
        1,
        0,
        52,
        84,
        0,
        52 | 32 << 16,
        1 | 40 << 16,
        3,
    ];
    let segment = [1, 0, 0, 0, 0, 4096, 6, 4096];
    let section = |kind: u32, offset, size, link| [0, kind, 0, 0, offset, size, link, 0, 0, 0];
    let sections = [
        section(9, 204, 16, 0),
        section(11, 220, 16, 2),
        section(3, 236, 4, 0),
    ];
    let relocations = [8, 23, 16, 2];
    let (symbol, names) = ([1, 0x40, 0, 0x10 | 1 << 16], [u32::from(b'f') << 8]);
    let words = [
        &header[..],
        &segment,
        sections.as_flattened(),
        &relocations,
        &symbol,
        &names,
    ];
    words.concat().as_bytes().to_vec()
}
