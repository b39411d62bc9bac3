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
numbers!("TEE_DATA_FLAG_", u32:
    ACCESS_READ = 1, ACCESS_WRITE = 2, ACCESS_WRITE_META = 4,
    SHARE_READ = 0x10, SHARE_WRITE = 0x20, OVERWRITE = 0x400,
);
numbers!("TEE_DATA_", u32: SEEK_SET = 0, SEEK_CUR = 1, SEEK_END = 2);

/// The longest name of a persistent object.
pub const MAX_ID_LENGTH: usize = 64;

/// One attribute of a key, as a TA passes it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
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
