//! What an algorithm's number means.

use ravelin_optee_abi::algorithm::*;
use ravelin_optee_abi::object::*;

/// A family of algorithms, with the number of a digest where it has a choice of them.
#[derive(Clone, Copy)]
pub enum Scheme {
    Digest,
    /// With the type of its key.
    Mac(u32),
    /// Authenticated or not, with the type of its key.
    Cipher(u32),
    RsaRaw,
    RsaPkcs1Cipher,
    RsaOaep(u32),
    /// With no digest, it signs its input as it is.
    RsaPkcs1Signature(Option<u32>),
    RsaPss(u32),
    Dsa,
    Ecdsa,
    Ed25519,
    Sm2Signature,
    Sm2Cipher,
    Sm2Exchange,
    Dh,
    Ecdh,
    X25519,
    /// With no digest, a parameter names it.
    Hkdf(Option<u32>),
    ConcatKdf(u32),
    Pbkdf2,
}

const DIGESTS: [u32; 10] = [
    MD5, SHA1, SHA224, SHA256, SHA384, SHA512, SHA3_224, SHA3_256, SHA3_384, SHA3_512,
];

impl Scheme {
    pub fn of(algorithm: u32) -> Option<Self> {
        Some(match algorithm {
            AES_ECB_NOPAD | AES_CBC_NOPAD | AES_CTR | AES_CTS | AES_XTS | AES_GCM | AES_CCM => {
                Self::Cipher(TYPE_AES)
            }
            DES_ECB_NOPAD | DES_CBC_NOPAD => Self::Cipher(TYPE_DES),
            DES3_ECB_NOPAD | DES3_CBC_NOPAD => Self::Cipher(TYPE_DES3),
            SM4_ECB_NOPAD | SM4_CBC_NOPAD | SM4_CTR | SM4_XTS => Self::Cipher(TYPE_SM4),
            SM3 | SHAKE128 | SHAKE256 => Self::Digest,
            HMAC_SM3 => Self::Mac(TYPE_HMAC_SM3),
            AES_CMAC | AES_CBC_MAC_NOPAD | AES_CBC_MAC_PKCS5 => Self::Mac(TYPE_AES),
            DES_CBC_MAC_NOPAD | DES_CBC_MAC_PKCS5 => Self::Mac(TYPE_DES),
            DES3_CMAC | DES3_CBC_MAC_NOPAD | DES3_CBC_MAC_PKCS5 => Self::Mac(TYPE_DES3),
            RSA_NOPAD => Self::RsaRaw,
            RSAES_PKCS1_V1_5 => Self::RsaPkcs1Cipher,
            RSAES_PKCS1_OAEP_MGF1_MD5 => Self::RsaOaep(MD5),
            RSASSA_PKCS1_V1_5 => Self::RsaPkcs1Signature(None),
            RSASSA_PKCS1_PSS_MGF1_MD5 => Self::RsaPss(MD5),
            DSA_SHA1 | DSA_SHA224 | DSA_SHA256 => Self::Dsa,
            ECDSA_SHA1 | ECDSA_SHA224 | ECDSA_SHA256 | ECDSA_SHA384 | ECDSA_SHA512 => Self::Ecdsa,
            ECDSA_P192 | ECDSA_P224 | ECDSA_P256 | ECDSA_P384 | ECDSA_P521 => Self::Ecdsa,
            ECDH_DERIVE_SHARED_SECRET => Self::Ecdh,
            ECDH_P192 | ECDH_P224 | ECDH_P256 | ECDH_P384 | ECDH_P521 => Self::Ecdh,
            SM2_DSA_SM3 => Self::Sm2Signature,
            SM2_KEP => Self::Sm2Exchange,
            SM2_PKE => Self::Sm2Cipher,
            DH_DERIVE_SHARED_SECRET => Self::Dh,
            ED25519 => Self::Ed25519,
            X25519 => Self::X25519,
            HKDF => Self::Hkdf(None),
            PBKDF2_HMAC_SHA1_DERIVE_KEY => Self::Pbkdf2,
            _ => return (DIGESTS.iter()).find_map(|&digest| Self::with_digest(algorithm, digest)),
        })
    }

    /// These numbers have the digest's last four bits in one or two fields.
    fn with_digest(algorithm: u32, digest: u32) -> Option<Self> {
        const KEY: u32 = 1;
        const MESSAGE: u32 = 1 << 12;
        const MASK: u32 = 1 << 20;
        let like = |with_sha256: u32, fields: u32| {
            with_sha256 & !(0xf * fields) | ((digest & 0xf) * fields)
        };
        let families = [
            (SHA256, KEY, Self::Digest),
            (HMAC_SHA256, KEY, Self::Mac(like(TYPE_HMAC_SHA256, KEY))),
            (RSAES_PKCS1_OAEP_MGF1_SHA256, MASK, Self::RsaOaep(digest)),
            (
                RSASSA_PKCS1_V1_5_SHA256,
                MESSAGE,
                Self::RsaPkcs1Signature(Some(digest)),
            ),
            (
                RSASSA_PKCS1_PSS_MGF1_SHA256,
                MESSAGE | MASK,
                Self::RsaPss(digest),
            ),
            (HKDF_SHA256_DERIVE_KEY, MESSAGE, Self::Hkdf(Some(digest))),
            (
                CONCAT_KDF_SHA256_DERIVE_KEY,
                MESSAGE,
                Self::ConcatKdf(digest),
            ),
        ];
        families.into_iter().find_map(|(number, fields, scheme)| {
            (like(number, fields) == algorithm).then_some(scheme)
        })
    }

    /// Whether it runs in this mode with this type of key.
    pub fn allows(self, mode: u32, kind: Option<u32>) -> bool {
        let only = |wanted_mode, wanted_kind| mode == wanted_mode && kind == Some(wanted_kind);
        let either = |public_mode, private_mode, pair: u32| {
            only(private_mode, pair)
                || only(public_mode, pair)
                || only(public_mode, pair & !TYPE_FLAG_PAIR)
        };
        let signs = |pair| either(MODE_VERIFY, MODE_SIGN, pair);
        match self {
            Self::Digest => mode == MODE_DIGEST && kind.is_none(),
            Self::Mac(kind) => only(MODE_MAC, kind),
            Self::Cipher(kind) => only(MODE_ENCRYPT, kind) || only(MODE_DECRYPT, kind),
            Self::RsaRaw | Self::RsaPkcs1Cipher | Self::RsaOaep(_) => {
                either(MODE_ENCRYPT, MODE_DECRYPT, TYPE_RSA_KEYPAIR)
            }
            Self::RsaPkcs1Signature(_) | Self::RsaPss(_) => signs(TYPE_RSA_KEYPAIR),
            Self::Dsa => signs(TYPE_DSA_KEYPAIR),
            Self::Ecdsa => signs(TYPE_ECDSA_KEYPAIR),
            Self::Ed25519 => signs(TYPE_ED25519_KEYPAIR),
            Self::Sm2Signature => signs(TYPE_SM2_DSA_KEYPAIR),
            Self::Sm2Cipher => either(MODE_ENCRYPT, MODE_DECRYPT, TYPE_SM2_PKE_KEYPAIR),
            Self::Sm2Exchange => only(MODE_DERIVE, TYPE_SM2_KEP_KEYPAIR),
            Self::Dh => only(MODE_DERIVE, TYPE_DH_KEYPAIR),
            Self::Ecdh => only(MODE_DERIVE, TYPE_ECDH_KEYPAIR),
            Self::X25519 => only(MODE_DERIVE, TYPE_X25519_KEYPAIR),
            Self::Hkdf(_) => only(MODE_DERIVE, TYPE_HKDF_IKM),
            Self::ConcatKdf(_) => only(MODE_DERIVE, TYPE_CONCAT_KDF_Z),
            Self::Pbkdf2 => only(MODE_DERIVE, TYPE_PBKDF2_PASSWORD),
        }
    }
}
