//! How a TA is entered, and the records of its calls.
//!
//! The entry point takes the function, the session, the address of the [`Parameters`] and the
//! command, on an empty stack. It ends with [`syscall::RETURN`](crate::syscall::RETURN).

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

numbers!("UTEE_ENTRY_FUNC_", u64: OPEN_SESSION = 0, CLOSE_SESSION = 1, INVOKE_COMMAND = 2);
numbers!("UTEE_", u64: TIME_CAT_SYSTEM = 0, TIME_CAT_TA_PERSISTENT = 1, TIME_CAT_REE = 2);
numbers!("TA_FLAG_", u32:
    SINGLE_INSTANCE = 1 << 2, MULTI_SESSION = 1 << 3, INSTANCE_KEEP_ALIVE = 1 << 4,
    CACHE_MAINTENANCE = 1 << 7, DONT_CLOSE_HANDLE_ON_CORRUPT_OBJECT = 1 << 11,
    DEVICE_ENUM = 1 << 9, DEVICE_ENUM_SUPP = 1 << 10, DEVICE_ENUM_TEE_STORAGE_PRIVATE = 1 << 12,
    INSTANCE_KEEP_CRASHED = 1 << 13,
);
numbers!("TEE_PARAM_TYPE_", u8:
    NONE = 0, VALUE_INPUT = 1, VALUE_OUTPUT = 2, VALUE_INOUT = 3,
    MEMREF_INPUT = 5, MEMREF_OUTPUT = 6, MEMREF_INOUT = 7,
);
numbers!("TEE_", u32:
    LOGIN_PUBLIC = 0, LOGIN_USER = 1, LOGIN_GROUP = 2, LOGIN_APPLICATION = 4,
    LOGIN_APPLICATION_USER = 5, LOGIN_APPLICATION_GROUP = 6, LOGIN_REE_KERNEL = 0x8000_0000,
    LOGIN_TRUSTED_APP = 0xf000_0000, TIMEOUT_INFINITE = 0xffff_ffff,
    PROPSET_TEE_IMPLEMENTATION = 0xffff_fffd, PROPSET_CURRENT_CLIENT = 0xffff_fffe,
    PROPSET_CURRENT_TA = 0xffff_ffff,
    MEMORY_ACCESS_READ = 1, MEMORY_ACCESS_WRITE = 2, MEMORY_ACCESS_ANY_OWNER = 4,
    MEMORY_ACCESS_NONSECURE = 0x1000_0000, MEMORY_ACCESS_SECURE = 0x2000_0000,
);
numbers!("USER_TA_", u32:
    PROP_TYPE_BOOL = 0, PROP_TYPE_U32 = 1, PROP_TYPE_UUID = 2, PROP_TYPE_IDENTITY = 3,
    PROP_TYPE_STRING = 4,
);

/// What a TA says of itself, at its symbol `ta_head`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Head {
    /// Its name, in [native](crate::Uuid::to_native) order.
    pub uuid: [u8; 16],
    /// The size of its stack.
    pub stack_size: u32,
    /// How it is instantiated.
    pub flags: u32,
    /// All ones, except in TAs from before OP-TEE 3.6.
    pub legacy_entry: u64,
}

/// The four parameters of a call.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Parameters {
    /// Four bits for the type of each.
    pub types: u64,
    /// Two values, or an address and a size.
    pub values: [[u64; 2]; 4],
}

impl Parameters {
    /// Packs four types.
    pub fn pack(types: [u8; 4]) -> u64 {
        let pack = |packed, kind: &u8| packed << 4 | u64::from(kind & 0xf);
        types.iter().rev().fold(0, pack)
    }

    /// The type of each.
    pub fn kinds(&self) -> [u8; 4] {
        core::array::from_fn(|index| (self.types >> (4 * index) & 0xf) as u8)
    }
}

/// Who a client is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Identity {
    /// How it logged in.
    pub login: u32,
    /// Its name under that login, in [native](crate::Uuid::to_native) order.
    pub uuid: [u8; 16],
}

impl Identity {
    /// Root, logged in as a user. Linux's name for it is the version-5 UUID of `uid=0`.
    pub const ROOT: Self = Self {
        login: LOGIN_USER,
        uuid: crate::Uuid::from_text("ef0180a3-13f3-5d1c-b7f5-888c0e21059a").to_native(),
    };
}

/// A point in time.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Time {
    /// Whole seconds.
    pub seconds: u32,
    /// Less than 1,000.
    pub milliseconds: u32,
}
