//! Templates, and keys that every TPM can be given.

use hex_literal::hex;
use ravelin_tpm::{Crypto, Curve, Hash};

use crate::Host;
use crate::client::{Bytes, alg};

/// Bits of `TPMA_OBJECT`.
#[allow(missing_docs)]
pub mod attribute {
    pub const FIXED_TPM: u32 = 1 << 1;
    pub const ST_CLEAR: u32 = 1 << 2;
    pub const FIXED_PARENT: u32 = 1 << 4;
    pub const GENERATED: u32 = 1 << 5;
    pub const USER_WITH_AUTH: u32 = 1 << 6;
    pub const ADMIN_WITH_POLICY: u32 = 1 << 7;
    pub const NO_DA: u32 = 1 << 10;
    pub const ENCRYPTED_DUPLICATION: u32 = 1 << 11;
    pub const RESTRICTED: u32 = 1 << 16;
    pub const DECRYPT: u32 = 1 << 17;
    pub const SIGN: u32 = 1 << 18;
    pub const FIXED: u32 = FIXED_TPM | FIXED_PARENT;
    pub const STORAGE: u32 = FIXED | GENERATED | USER_WITH_AUTH | RESTRICTED | DECRYPT | NO_DA;
}

pub(crate) const RSA_MODULUS: [u8; 256] = hex!(
    "f583b21e3446f18568b9ff29b09caddc63d6340ff7335fb1ff75da04b953d04f"
    "ce7acc1514d0bfb72ac285cb2977410188bce4e24033f661935324df74d24f97"
    "3395c63e3919c0bacf176ebeadd1f47abfe2b0e6b983652586572b0127d5e340"
    "f23390b6b14623e446650733e757ee1bb5cb272cf92b584e9283122dbc7777a5"
    "ffb90c34e9d16f63eb6728b6cddf7b9ca10e395de78762bc93e59143167e6b3b"
    "18a6cdbf695af67b3ca16548a89793089bd641ca3cf7d9cc3f238c0153a67877"
    "706adb3405c8e93b59c1bb99420ce7f037f6b5bbf1233d9c81d79f5c61f7c8b8"
    "23253fed1a07cc91d717c82ba44a6be1277e7f21f5ade80a213ad360baf1f5c9"
);
const RSA_PRIME: [u8; 128] = hex!(
    "fdaa71b53efd5e594ea1189808e3a396661c00d526f1e968545a393aa3cb4b6f"
    "a405e22d2f85bcc8653eb0b75900b924423f421e100aa3d026fbf707af53e7e8"
    "959e1c10f944ad53a4a66d136f5daeb2ee7af96160ef9af14c330ee063515c59"
    "83ba5a45dc243bc24a17a82c09f358e13323a2ad1ecd7efa7321b1aec56992bf"
);

/// AES-128 in CFB mode.
pub const AES_CFB: &[u16] = &[alg::AES, 128, alg::CFB];

/// A `TPMT_PUBLIC`, less its `unique`.
#[derive(Clone)]
pub struct Template {
    /// Its type.
    pub kind: u16,
    /// Its name's algorithm.
    pub hash: Hash,
    /// `TPMA_OBJECT`.
    pub attributes: u32,
    /// Its policy's digest.
    pub policy: Vec<u8>,
    /// `TPMT_SYM_DEF_OBJECT`.
    pub cipher: Vec<u16>,
    /// Its scheme's id and details.
    pub scheme: Vec<u16>,
    /// An RSA key's size.
    pub bits: u16,
    /// An ECC key's curve.
    pub curve: Curve,
}

impl Template {
    /// With SHA-256, no scheme, and a cipher where one is needed.
    pub fn new(kind: u16, attributes: u32) -> Self {
        let protects = attribute::RESTRICTED | attribute::DECRYPT;
        let has_cipher = kind == alg::SYMCIPHER || attributes & protects == protects;
        Self {
            kind,
            hash: Hash::Sha256,
            attributes,
            policy: Vec::new(),
            cipher: if has_cipher { AES_CFB } else { &[alg::NULL] }.to_vec(),
            scheme: vec![alg::NULL],
            bits: 2048,
            curve: Curve::P256,
        }
    }

    /// `TPMT_PUBLIC_PARMS`, less the type.
    pub fn parameters(&self) -> Bytes {
        let both = Bytes::new().words(&self.cipher).words(&self.scheme);
        match self.kind {
            alg::RSA => both.u16(self.bits).u32(0),
            alg::ECC => both.u16(self.curve as u16).u16(alg::NULL),
            alg::SYMCIPHER => Bytes::new().words(&self.cipher),
            _ => Bytes::new().words(&self.scheme),
        }
    }

    fn with_unique(&self, unique: &[u8]) -> Bytes {
        let start = Bytes::new()
            .u16(self.kind)
            .u16(self.hash as u16)
            .u32(self.attributes);
        Bytes::new().sized(
            &start
                .sized(&self.policy)
                .raw(&self.parameters())
                .raw(unique),
        )
    }

    /// `TPM2B_PUBLIC`, for making an object.
    pub fn blank(&self) -> Bytes {
        self.with_unique(&[0; 4][..if self.kind == alg::ECC { 4 } else { 2 }])
    }

    /// The parameters of `Create` or `CreatePrimary`.
    pub fn creation(&self, auth: &[u8], data: &[u8]) -> Bytes {
        let secrets = Bytes::new().sized(auth).sized(data);
        Bytes::new()
            .sized(&secrets)
            .raw(&self.blank())
            .sized(b"outside")
            .u32(0)
    }

    /// The `TPM2B_SENSITIVE` and `TPM2B_PUBLIC` of a key of this kind that is always the same.
    pub fn known(&self, auth: &[u8]) -> (Bytes, Bytes) {
        let seed = vec![5; self.hash.size()];
        let secret = match self.kind {
            alg::RSA => RSA_PRIME.to_vec(),
            alg::ECC => known_scalar(self.curve),
            alg::SYMCIPHER => vec![7; usize::from(self.cipher.get(1).unwrap_or(&128) / 8)],
            _ => vec![7; 40],
        };
        let unique = match self.kind {
            alg::RSA => Bytes::new().sized(&RSA_MODULUS),
            alg::ECC => public_point(self.curve, &secret),
            _ => Bytes::new().sized(&self.hash.digest(&[&seed, &secret])),
        };
        let sensitive = Bytes::new()
            .u16(self.kind)
            .sized(auth)
            .sized(&seed)
            .sized(&secret);
        (Bytes::new().sized(&sensitive), self.with_unique(&unique))
    }
}

pub(crate) fn known_scalar(curve: Curve) -> Vec<u8> {
    vec![0x42; curve.size()]
}

/// `TPMS_ECC_POINT`.
pub(crate) fn public_point(curve: Curve, scalar: &[u8]) -> Bytes {
    let point = Host::new(0, &[]).ecc_multiply(curve, scalar, None).unwrap();
    Bytes::new().sized(&point.x).sized(&point.y)
}
