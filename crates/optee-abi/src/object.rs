//! Objects: keys and data, transient or persistent.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

numbers!("TEE_", u32:
    TYPE_AES = 0xa000_0010, TYPE_HMAC_SHA1 = 0xa000_0002, TYPE_HMAC_SHA224 = 0xa000_0003,
    TYPE_HMAC_SHA256 = 0xa000_0004, TYPE_HMAC_SHA384 = 0xa000_0005, TYPE_HMAC_SHA512 = 0xa000_0006,
    TYPE_GENERIC_SECRET = 0xa000_0000, TYPE_CORRUPTED_OBJECT = 0xa000_00be, TYPE_DATA = 0xa000_00bf,
    ATTR_SECRET_VALUE = 0xc000_0000, ATTR_FLAG_PUBLIC = 1 << 28, ATTR_FLAG_VALUE = 1 << 29,
    USAGE_EXTRACTABLE = 1, USAGE_DEFAULT = 0xffff_ffff,
    HANDLE_FLAG_PERSISTENT = 1 << 16, HANDLE_FLAG_INITIALIZED = 1 << 17,
    STORAGE_PRIVATE = 1, STORAGE_PRIVATE_REE = 0x8000_0000,
);
numbers!("TEE_", u32:
    TYPE_DES = 0xa000_0011, TYPE_DES3 = 0xa000_0013, TYPE_HMAC_MD5 = 0xa000_0001,
    TYPE_HMAC_SHA3_224 = 0xa000_0008, TYPE_HMAC_SHA3_256 = 0xa000_0009,
    TYPE_HMAC_SHA3_384 = 0xa000_000a, TYPE_HMAC_SHA3_512 = 0xa000_000b,

    TYPE_RSA_PUBLIC_KEY = 0xa000_0030, TYPE_RSA_KEYPAIR = 0xa100_0030,
    ATTR_RSA_MODULUS = 0xd000_0130, ATTR_RSA_PUBLIC_EXPONENT = 0xd000_0230,
    ATTR_RSA_PRIVATE_EXPONENT = 0xc000_0330, ATTR_RSA_PRIME1 = 0xc000_0430,
    ATTR_RSA_PRIME2 = 0xc000_0530, ATTR_RSA_EXPONENT1 = 0xc000_0630,
    ATTR_RSA_EXPONENT2 = 0xc000_0730, ATTR_RSA_COEFFICIENT = 0xc000_0830,
    ATTR_RSA_OAEP_LABEL = 0xd000_0930, ATTR_RSA_OAEP_MGF_HASH = 0xd000_0931,
    ATTR_RSA_PSS_SALT_LENGTH = 0xf000_0a30,

    TYPE_DSA_PUBLIC_KEY = 0xa000_0031, TYPE_DSA_KEYPAIR = 0xa100_0031,
    ATTR_DSA_PRIME = 0xd000_1031, ATTR_DSA_SUBPRIME = 0xd000_1131, ATTR_DSA_BASE = 0xd000_1231,
    ATTR_DSA_PUBLIC_VALUE = 0xd000_0131, ATTR_DSA_PRIVATE_VALUE = 0xc000_0231,

    TYPE_ECDSA_PUBLIC_KEY = 0xa000_0041, TYPE_ECDSA_KEYPAIR = 0xa100_0041,
    TYPE_ECDH_PUBLIC_KEY = 0xa000_0042, TYPE_ECDH_KEYPAIR = 0xa100_0042,
    ATTR_ECC_PUBLIC_VALUE_X = 0xd000_0141, ATTR_ECC_PUBLIC_VALUE_Y = 0xd000_0241,
    ATTR_ECC_PRIVATE_VALUE = 0xc000_0341, ATTR_ECC_CURVE = 0xf000_0441,
    ECC_CURVE_NIST_P192 = 1, ECC_CURVE_NIST_P224 = 2, ECC_CURVE_NIST_P256 = 3,
    ECC_CURVE_NIST_P384 = 4, ECC_CURVE_NIST_P521 = 5,

    TYPE_ED25519_PUBLIC_KEY = 0xa000_0043, TYPE_ED25519_KEYPAIR = 0xa100_0043,
    ATTR_ED25519_PUBLIC_VALUE = 0xd000_0743, ATTR_ED25519_PRIVATE_VALUE = 0xc000_0843,
    ATTR_EDDSA_CTX = 0xd000_0643, ATTR_EDDSA_PREHASH = 0xf000_0004,
    TYPE_X25519_PUBLIC_KEY = 0xa000_0044, TYPE_X25519_KEYPAIR = 0xa100_0044,
    ATTR_X25519_PUBLIC_VALUE = 0xd000_0944, ATTR_X25519_PRIVATE_VALUE = 0xc000_0a44,

    TYPE_HKDF_IKM = 0xa100_00c0, ATTR_HKDF_IKM = 0xc000_01c0, ATTR_HKDF_SALT = 0xd000_0946,
    ATTR_HKDF_INFO = 0xd000_0a46, ATTR_HKDF_HASH_ALGORITHM = 0xf000_0b46,
    ATTR_HKDF_OKM_LENGTH = 0xf000_04c0, ATTR_KDF_KEY_SIZE = 0xf000_0c46,
    TYPE_CONCAT_KDF_Z = 0xa100_00c1, ATTR_CONCAT_KDF_Z = 0xc000_01c1,
    ATTR_CONCAT_KDF_OTHER_INFO = 0xd000_02c1, ATTR_CONCAT_KDF_DKM_LENGTH = 0xf000_03c1,
    TYPE_PBKDF2_PASSWORD = 0xa100_00c2, ATTR_PBKDF2_PASSWORD = 0xc000_01c2,
    ATTR_PBKDF2_SALT = 0xd000_02c2, ATTR_PBKDF2_ITERATION_COUNT = 0xf000_03c2,
    ATTR_PBKDF2_DKM_LENGTH = 0xf000_04c2,
);
numbers!("TEE_", u32:
    TYPE_DH_KEYPAIR = 0xa100_0032, ATTR_DH_PRIME = 0xd000_1032, ATTR_DH_SUBPRIME = 0xd000_1132,
    ATTR_DH_BASE = 0xd000_1232, ATTR_DH_X_BITS = 0xf000_1332,
    ATTR_DH_PUBLIC_VALUE = 0xd000_0132, ATTR_DH_PRIVATE_VALUE = 0xc000_0232,

    TYPE_SM4 = 0xa000_0014, TYPE_HMAC_SM3 = 0xa000_0007,
    TYPE_SM2_DSA_PUBLIC_KEY = 0xa000_0045, TYPE_SM2_DSA_KEYPAIR = 0xa100_0045,
    TYPE_SM2_PKE_PUBLIC_KEY = 0xa000_0047, TYPE_SM2_PKE_KEYPAIR = 0xa100_0047,
    TYPE_SM2_KEP_PUBLIC_KEY = 0xa000_0046, TYPE_SM2_KEP_KEYPAIR = 0xa100_0046,
    ATTR_SM2_ID_INITIATOR = 0xd000_0446, ATTR_SM2_ID_RESPONDER = 0xd000_0546,
    ATTR_SM2_KEP_USER = 0xf000_0646,
    ATTR_SM2_KEP_CONFIRMATION_IN = 0xd000_0746, ATTR_SM2_KEP_CONFIRMATION_OUT = 0xd000_0846,
    ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_X = 0xd000_0146, ATTR_ECC_EPHEMERAL_PUBLIC_VALUE_Y = 0xd000_0246,
    ATTR_SM2_LEGACY_EPHEMERAL_X = 0xd000_0946, ATTR_SM2_LEGACY_EPHEMERAL_Y = 0xd000_0a46,

    TYPE_ED448_KEYPAIR = 0xa100_0048, TYPE_X448_KEYPAIR = 0xa100_0049,
);
/// What TAs from before GlobalPlatform's version 1.3 pass for [`ATTR_HKDF_SALT`].
pub const ATTR_HKDF_LEGACY_SALT: u32 = 0xd000_02c0;
/// What those pass for [`ATTR_HKDF_INFO`].
pub const ATTR_HKDF_LEGACY_INFO: u32 = 0xd000_03c0;
/// The bit by which a key pair's type differs from its public key's.
pub const TYPE_FLAG_PAIR: u32 = 1 << 24;
numbers!("TEE_DATA_FLAG_", u32:
    ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_WRITE_META = 4,
    SHARE_READ = 0x10, SHARE_WRITE = 0x20, OVERWRITE = 0x400,
);
numbers!("TEE_DATA_", u32: SEEK_SET = 0, SEEK_CUR = 1, SEEK_END = 2);

/// The longest name of a persistent object.
pub const MAX_ID_LENGTH: usize = 64;

/// One attribute of a key, as a TA passes it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Attribute {
    /// A value, or an address.
    pub a: u64,
    /// A value, or a size.
    pub b: u64,
    /// Which attribute it is.
    pub id: u32,
    /// Unused.
    pub padding: u32,
}

/// What a TA is told about an object.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Info {
    /// Its type.
    pub kind: u32,
    /// Its key's size, in bits.
    pub size: u32,
    /// The largest key that it can hold.
    pub max_size: u32,
    /// What its key may be used for.
    pub usage: u32,
    /// The length of its data.
    pub data_size: u32,
    /// The handle's position in that data.
    pub data_position: u32,
    /// The handle's flags.
    pub handle_flags: u32,
}
