#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

/// Defines numbers whose documentation is their name in the C headers.
macro_rules! numbers {
    ($prefix:literal, $type:ty: $($name:ident = $value:expr),* $(,)?) => {
        $(
            #[doc = concat!("`", $prefix, stringify!($name), "`.")]
            pub const $name: $type = $value;
        )*
    };
}

mod error;
pub mod message;
pub mod object;
pub mod signed;
pub mod ta;
mod uuid;

pub use error::{Error, Result, origin};
pub use uuid::Uuid;

/// The calls that Linux makes with SMC or HVC. Each is 32-bit: wider values are (high, low) pairs.
pub mod smc {
    numbers!("OPTEE_SMC_", u32:
        CALLS_UID = 0xbf00_ff01, CALLS_REVISION = 0xbf00_ff03,
        CALL_GET_OS_UUID = 0xb200_0000, CALL_GET_OS_REVISION = 0xb200_0001,
        EXCHANGE_CAPABILITIES = 0xb200_0009, DISABLE_SHM_CACHE = 0xb200_000a,
        ENABLE_SHM_CACHE = 0xb200_000b, GET_THREAD_COUNT = 0xb200_000f,
        CALL_WITH_ARG = 0x3200_0004, CALL_WITH_RPC_ARG = 0x3200_0012,
        CALL_WITH_REGD_ARG = 0x3200_0013,
        SEC_CAP_DYNAMIC_SHM = 1 << 2, SEC_CAP_MEMREF_NULL = 1 << 4, SEC_CAP_RPC_ARG = 1 << 6,
        RETURN_OK = 0, RETURN_EBADADDR = 4, RETURN_EBADCMD = 5, RETURN_ENOTAVAIL = 7,
        RETURN_UNKNOWN_FUNCTION = 0xffff_ffff, RETURN_RPC_ALLOC = 0xffff_0000,
        RETURN_RPC_FREE = 0xffff_0002, RETURN_RPC_CMD = 0xffff_0005,
    );

    /// The answer to [`CALLS_UID`].
    pub const API_UID: [u32; 4] = [0x384f_b3e0, 0xe7f8_11e3, 0xaf63_0002, 0xa5d5_c51b];
    /// The answer to [`CALLS_REVISION`].
    pub const API_REVISION: [u32; 4] = [2, 0, 0, 0];
}

/// What the trusted OS asks of Linux and its supplicant.
pub mod rpc {
    numbers!("OPTEE_RPC_", u32:
        CMD_LOAD_TA = 0, CMD_FS = 2, CMD_GET_TIME = 3, CMD_NOTIFICATION = 4, CMD_SUSPEND = 5,
        CMD_SHM_ALLOC = 6, CMD_SHM_FREE = 7, CMD_SOCKET = 10, CMD_SUPP_PLUGIN = 12,
    );
    numbers!("OPTEE_RPC_", u64:
        NOTIFICATION_WAIT = 0, NOTIFICATION_SEND = 1, SHM_TYPE_APPL = 0, SUPP_PLUGIN_INVOKE = 0,
        FS_OPEN = 0, FS_CREATE = 1, FS_CLOSE = 2, FS_READ = 3, FS_WRITE = 4,
        FS_REMOVE = 6, FS_OPENDIR = 8, FS_CLOSEDIR = 9, FS_READDIR = 10,
        SOCKET_OPEN = 0, SOCKET_CLOSE = 1, SOCKET_CLOSE_ALL = 2, SOCKET_SEND = 3, SOCKET_RECV = 4,
        SOCKET_IOCTL = 5,
    );
}

/// A TA's system calls: `svc #0`, with the number in x8 and the arguments from x0.
pub mod syscall {
    numbers!("TEE_SCN_", u64:
        RETURN = 0, LOG = 1, PANIC = 2, GET_PROPERTY = 3, GET_PROPERTY_NAME_TO_INDEX = 4,
        OPEN_TA_SESSION = 5, CLOSE_TA_SESSION = 6, INVOKE_TA_COMMAND = 7, CHECK_ACCESS_RIGHTS = 8,
        GET_CANCELLATION_FLAG = 9, UNMASK_CANCELLATION = 10, MASK_CANCELLATION = 11,
        WAIT = 12, GET_TIME = 13, SET_TA_TIME = 14,
        CRYP_STATE_ALLOC = 15, CRYP_STATE_COPY = 16, CRYP_STATE_FREE = 17,
        HASH_INIT = 18, HASH_UPDATE = 19, HASH_FINAL = 20,
        CIPHER_INIT = 21, CIPHER_UPDATE = 22, CIPHER_FINAL = 23,
        CRYP_OBJ_GET_INFO = 24, CRYP_OBJ_RESTRICT_USAGE = 25, CRYP_OBJ_GET_ATTR = 26,
        CRYP_OBJ_ALLOC = 27, CRYP_OBJ_CLOSE = 28, CRYP_OBJ_RESET = 29, CRYP_OBJ_POPULATE = 30,
        CRYP_OBJ_COPY = 31, CRYP_DERIVE_KEY = 32, CRYP_RANDOM_NUMBER_GENERATE = 33,
        AUTHENC_INIT = 34, AUTHENC_UPDATE_AAD = 35, AUTHENC_UPDATE_PAYLOAD = 36,
        AUTHENC_ENC_FINAL = 37, AUTHENC_DEC_FINAL = 38, ASYMM_OPERATE = 39, ASYMM_VERIFY = 40,
        STORAGE_OBJ_OPEN = 41, STORAGE_OBJ_CREATE = 42, STORAGE_OBJ_DEL = 43,
        STORAGE_OBJ_RENAME = 44, STORAGE_ENUM_ALLOC = 45, STORAGE_ENUM_FREE = 46,
        STORAGE_ENUM_RESET = 47, STORAGE_ENUM_START = 48, STORAGE_ENUM_NEXT = 49,
        STORAGE_OBJ_READ = 50, STORAGE_OBJ_WRITE = 51, STORAGE_OBJ_TRUNC = 52,
        STORAGE_OBJ_SEEK = 53, CRYP_OBJ_GENERATE_KEY = 54, CACHE_OPERATION = 70,
    );
}

/// Cryptographic algorithms, and the modes that an operation runs them in.
pub mod algorithm {
    numbers!("TEE_ALG_", u32:
        AES_ECB_NOPAD = 0x1000_0010, AES_CBC_NOPAD = 0x1000_0110, AES_CTR = 0x1000_0210,
        AES_GCM = 0x4000_0810,
        SHA1 = 0x5000_0002, SHA224 = 0x5000_0003, SHA256 = 0x5000_0004, SHA384 = 0x5000_0005,
        SHA512 = 0x5000_0006,
        HMAC_SHA1 = 0x3000_0002, HMAC_SHA224 = 0x3000_0003, HMAC_SHA256 = 0x3000_0004,
        HMAC_SHA384 = 0x3000_0005, HMAC_SHA512 = 0x3000_0006,
        RSASSA_PKCS1_V1_5_SHA256 = 0x7000_4830, RSASSA_PKCS1_PSS_MGF1_SHA256 = 0x7041_4930,
        MD5 = 0x5000_0001, SHA3_224 = 0x5000_0008, SHA3_256 = 0x5000_0009, SHA3_384 = 0x5000_000a,
        SHA3_512 = 0x5000_000b,
        HMAC_MD5 = 0x3000_0001, HMAC_SHA3_224 = 0x3000_0008, HMAC_SHA3_256 = 0x3000_0009,
        HMAC_SHA3_384 = 0x3000_000a, HMAC_SHA3_512 = 0x3000_000b,
        AES_CBC_MAC_NOPAD = 0x3000_0110, AES_CBC_MAC_PKCS5 = 0x3000_0510, AES_CMAC = 0x3000_0610,
        DES_CBC_MAC_NOPAD = 0x3000_0111, DES_CBC_MAC_PKCS5 = 0x3000_0511,
        DES3_CBC_MAC_NOPAD = 0x3000_0113, DES3_CBC_MAC_PKCS5 = 0x3000_0513, DES3_CMAC = 0xf000_0613,
        RSA_NOPAD = 0x6000_0030, RSAES_PKCS1_V1_5 = 0x6000_0130, RSASSA_PKCS1_V1_5 = 0xf000_0830,
        RSAES_PKCS1_OAEP_MGF1_SHA256 = 0x6041_0230, RSAES_PKCS1_OAEP_MGF1_MD5 = 0xf011_0230,
        RSASSA_PKCS1_PSS_MGF1_MD5 = 0xf011_1930,
        DSA_SHA1 = 0x7000_2131, DSA_SHA224 = 0x7000_3131, DSA_SHA256 = 0x7000_4131,
        ECDSA_SHA1 = 0x7000_1042, ECDSA_SHA224 = 0x7000_2042, ECDSA_SHA256 = 0x7000_3042,
        ECDSA_SHA384 = 0x7000_4042, ECDSA_SHA512 = 0x7000_5042,
        ECDH_DERIVE_SHARED_SECRET = 0x8000_0042, ED25519 = 0x7000_6043, X25519 = 0x8000_0044,
        HKDF = 0x8000_0047, HKDF_SHA256_DERIVE_KEY = 0x8000_40c0,
        CONCAT_KDF_SHA256_DERIVE_KEY = 0x8000_40c1, PBKDF2_HMAC_SHA1_DERIVE_KEY = 0x8000_20c2,
    );
    numbers!("TEE_ALG_", u32:
        AES_CTS = 0x1000_0310, AES_XTS = 0x1000_0410, AES_CCM = 0x4000_0710,
        DES_ECB_NOPAD = 0x1000_0011, DES_CBC_NOPAD = 0x1000_0111,
        DES3_ECB_NOPAD = 0x1000_0013, DES3_CBC_NOPAD = 0x1000_0113,
        SM4_ECB_NOPAD = 0x1000_0014, SM4_CBC_NOPAD = 0x1000_0114, SM4_CTR = 0x1000_0214,
        SM4_XTS = 0xf000_0414, SM3 = 0x5000_0007, HMAC_SM3 = 0x3000_0007,
        SM2_DSA_SM3 = 0x7000_6045, SM2_PKE = 0x8000_0046, SM2_KEP = 0x6000_0045,
        SHAKE128 = 0x5000_0101, SHAKE256 = 0x5000_0102, DH_DERIVE_SHARED_SECRET = 0x8000_0032,
        ED448 = 0x7000_6044, X448 = 0x8000_0045,
    );
    numbers!("__OPTEE_ALG_", u32:
        ECDSA_P192 = 0x7000_1041, ECDSA_P224 = 0x7000_2041, ECDSA_P256 = 0x7000_3041,
        ECDSA_P384 = 0x7000_4041, ECDSA_P521 = 0x7000_5041,
        ECDH_P192 = 0x8000_1042, ECDH_P224 = 0x8000_2042, ECDH_P256 = 0x8000_3042,
        ECDH_P384 = 0x8000_4042, ECDH_P521 = 0x8000_5042,
    );
    numbers!("TEE_", u32:
        MODE_ENCRYPT = 0, MODE_DECRYPT = 1, MODE_SIGN = 2, MODE_VERIFY = 3, MODE_MAC = 4,
        MODE_DIGEST = 5, MODE_DERIVE = 6,
    );
}

/// The services that Linux's own drivers open.
pub mod devices {
    use crate::Uuid;

    /// The service that lists what those drivers can bind to.
    pub const ENUMERATION: Uuid = crate::system::DEVICE_ENUMERATION;
    /// The service behind `optee-rng`.
    pub const RNG: Uuid = Uuid::from_text("ab7a617c-b8e7-4d8f-8301-d09b61036b64");

    numbers!("PTA_CMD_", u32:
        GET_DEVICES = 0, GET_DEVICES_SUPP = 1, GET_DEVICES_RPMB = 2,
        GET_ENTROPY = 0, GET_RNG_INFO = 1,
    );
}

/// The service behind GlobalPlatform's TCP and UDP sockets, which a TA opens like another TA.
pub mod socket {
    use crate::Uuid;

    /// Its name.
    pub const UUID: Uuid = Uuid::from_text("3b996a7d-2c2b-4a49-a896-e1fb5766d2f4");

    numbers!("PTA_SOCKET_", u32: OPEN = 1, CLOSE = 2, SEND = 3, RECV = 4, IOCTL = 5);
}

/// The system service, which a TA opens like another TA.
pub mod system {
    use crate::Uuid;

    /// Its name.
    pub const UUID: Uuid = Uuid::from_text("3a2f8978-5dc0-11e8-9c2d-fa7ae01bbebc");
    /// The service that Linux asks for TAs to bind kernel drivers to.
    pub const DEVICE_ENUMERATION: Uuid = Uuid::from_text("7011a688-ddde-4053-a5a9-7b3c4ddf13b8");

    numbers!("PTA_SYSTEM_", u32:
        ADD_RNG_ENTROPY = 0, DERIVE_TA_UNIQUE_KEY = 1, MAP_ZI = 2, UNMAP = 3, DLOPEN = 10,
        DLSYM = 11, SUPP_PLUGIN_INVOKE = 13, MAP_FLAG_SHAREABLE = 1,
    );

    /// Ravelin's own command: fills an output buffer with the signed manifest of the running image.
    pub const BOOT_MANIFEST: u32 = 0x5256_0000;
    /// Ravelin's own command: succeeds once for each TA in each boot, unless the TEE has been
    /// restarted, and otherwise gives `BAD_STATE`.
    pub const FIRST_INSTANCE: u32 = 0x5256_0001;
    /// Ravelin's own command: fills one byte with 0 if the running image is not from a card's slot,
    /// 1 while it is on trial there, and otherwise 2.
    pub const SLOT_STATE: u32 = 0x5256_0003;
    /// Ravelin's own command: gives one of the `STORAGE_` numbers below, in output value 1.
    pub const STORAGE_KIND: u32 = 0x5256_0002;
    /// The device has no secure storage.
    pub const STORAGE_NONE: u64 = 0;
    /// An older copy of the store is detected only until the board resets.
    pub const STORAGE_PER_BOOT: u64 = 1;
    /// An older copy of the store is always detected.
    pub const STORAGE_ANCHORED: u64 = 2;
}
