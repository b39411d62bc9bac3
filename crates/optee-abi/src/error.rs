//! GlobalPlatform's result codes.

use core::fmt;
use core::num::NonZeroU32;

/// Any result code but success. A TA may define its own.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Error(NonZeroU32);

/// A value, or a result code.
pub type Result<T = ()> = core::result::Result<T, Error>;

macro_rules! errors {
    ($($name:ident = $code:literal),* $(,)?) => {
        impl Error {
            $(
                #[doc = concat!("`TEE_ERROR_", stringify!($name), "`.")]
                pub const $name: Self = Self::new($code);
            )*

            fn name(self) -> Option<&'static str> {
                match self.code() {
                    $($code => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

errors! {
    CORRUPT_OBJECT = 0xf010_0001, STORAGE_NOT_AVAILABLE = 0xf010_0003,
    CIPHERTEXT_INVALID = 0xf010_0006,
    GENERIC = 0xffff_0000, ACCESS_DENIED = 0xffff_0001, CANCEL = 0xffff_0002,
    ACCESS_CONFLICT = 0xffff_0003, EXCESS_DATA = 0xffff_0004, BAD_FORMAT = 0xffff_0005,
    BAD_PARAMETERS = 0xffff_0006, BAD_STATE = 0xffff_0007, ITEM_NOT_FOUND = 0xffff_0008,
    NOT_IMPLEMENTED = 0xffff_0009, NOT_SUPPORTED = 0xffff_000a, NO_DATA = 0xffff_000b,
    OUT_OF_MEMORY = 0xffff_000c, BUSY = 0xffff_000d, COMMUNICATION = 0xffff_000e,
    SECURITY = 0xffff_000f, SHORT_BUFFER = 0xffff_0010, OVERFLOW = 0xffff_300f,
    TARGET_DEAD = 0xffff_3024, STORAGE_NO_SPACE = 0xffff_3041, MAC_INVALID = 0xffff_3071,
    SIGNATURE_INVALID = 0xffff_3072, TIME_NOT_SET = 0xffff_5000,
}

impl Error {
    /// The error with this code. Panics if it is zero.
    pub const fn new(code: u32) -> Self {
        Self(NonZeroU32::new(code).expect("zero means success"))
    }

    /// Its code.
    pub const fn code(self) -> u32 {
        self.0.get()
    }

    /// Reads a result code.
    pub fn check(code: u32) -> Result {
        NonZeroU32::new(code).map_or(Ok(()), |code| Err(Self(code)))
    }

    /// The code of a result.
    pub fn code_of(result: Result) -> u32 {
        result.err().map_or(0, Self::code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => formatter.write_str(name),
            None => write!(formatter, "{:#010x}", self.code()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl core::error::Error for Error {}

/// Who produced a result code.
pub mod origin {
    numbers!("TEE_ORIGIN_", u32: TEE = 3, TRUSTED_APP = 4);
}
