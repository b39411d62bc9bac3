//! Response codes (`TPM_RC`), and the numbers in them that say which input is at fault.

use crate::platform::CryptoError;

pub(crate) type Result<T = ()> = core::result::Result<T, Code>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code(pub u32);

impl Code {
    pub const BAD_TAG: Self = Self(0x01e);
    pub const ATTRIBUTES: Self = Self(0x082);
    pub const HASH: Self = Self(0x083);
    pub const VALUE: Self = Self(0x084);
    pub const HIERARCHY: Self = Self(0x085);
    pub const KEY_SIZE: Self = Self(0x087);
    pub const MODE: Self = Self(0x089);
    pub const TYPE: Self = Self(0x08a);
    pub const HANDLE: Self = Self(0x08b);
    pub const KDF: Self = Self(0x08c);
    pub const RANGE: Self = Self(0x08d);
    pub const AUTH_FAIL: Self = Self(0x08e);
    pub const NONCE: Self = Self(0x08f);
    pub const SCHEME: Self = Self(0x092);
    pub const SIZE: Self = Self(0x095);
    pub const SYMMETRIC: Self = Self(0x096);
    pub const TAG: Self = Self(0x097);
    pub const INSUFFICIENT: Self = Self(0x09a);
    pub const SIGNATURE: Self = Self(0x09b);
    pub const KEY: Self = Self(0x09c);
    pub const POLICY_FAIL: Self = Self(0x09d);
    pub const INTEGRITY: Self = Self(0x09f);
    pub const TICKET: Self = Self(0x0a0);
    pub const RESERVED_BITS: Self = Self(0x0a1);
    pub const BAD_AUTH: Self = Self(0x0a2);
    pub const EXPIRED: Self = Self(0x0a3);
    pub const POLICY_CC: Self = Self(0x0a4);
    pub const BINDING: Self = Self(0x0a5);
    pub const CURVE: Self = Self(0x0a6);
    pub const ECC_POINT: Self = Self(0x0a7);
    pub const INITIALIZE: Self = Self(0x100);
    pub const FAILURE: Self = Self(0x101);
    pub const SEQUENCE: Self = Self(0x103);
    pub const DISABLED: Self = Self(0x120);
    pub const EXCLUSIVE: Self = Self(0x121);
    pub const AUTH_TYPE: Self = Self(0x124);
    pub const AUTH_MISSING: Self = Self(0x125);
    pub const POLICY: Self = Self(0x126);
    pub const PCR_CHANGED: Self = Self(0x128);
    pub const AUTH_UNAVAILABLE: Self = Self(0x12f);
    pub const COMMAND_SIZE: Self = Self(0x142);
    pub const COMMAND_CODE: Self = Self(0x143);
    pub const AUTH_CONTEXT: Self = Self(0x145);
    pub const NV_RANGE: Self = Self(0x146);
    pub const NV_LOCKED: Self = Self(0x148);
    pub const NV_AUTHORIZATION: Self = Self(0x149);
    pub const NV_UNINITIALIZED: Self = Self(0x14a);
    pub const NV_SPACE: Self = Self(0x14b);
    pub const NV_DEFINED: Self = Self(0x14c);
    pub const CPHASH: Self = Self(0x151);
    pub const SENSITIVE: Self = Self(0x155);
    pub const OBJECT_MEMORY: Self = Self(0x902);
    pub const SESSION_HANDLES: Self = Self(0x905);
    pub const LOCALITY: Self = Self(0x907);
    pub const REFERENCE_H0: Self = Self(0x910);
    pub const REFERENCE_S0: Self = Self(0x918);
    pub const LOCKOUT: Self = Self(0x921);
    pub const NV_UNAVAILABLE: Self = Self(0x923);

    /// Blames a parameter, counting from 1.
    pub fn parameter(self, number: usize) -> Self {
        self.numbered(0x040, number)
    }

    /// Blames a handle, counting from 1.
    pub fn handle(self, number: usize) -> Self {
        self.numbered(0, number)
    }

    /// Blames a session, counting from 1.
    pub fn session(self, number: usize) -> Self {
        self.numbered(0x800, number)
    }

    /// Only codes of format one have room for a number, and the first one given stays.
    fn numbered(self, kind: u32, number: usize) -> Self {
        match self.0 & 0xfc0 {
            0x080 => Self(self.0 | kind | (number as u32) << 8),
            _ => self,
        }
    }
}

pub(crate) fn require(condition: bool, otherwise: Code) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub(crate) trait Blame<T> {
    /// Numbers the error as this parameter's.
    fn in_parameter(self, number: usize) -> Result<T>;
}

impl<T> Blame<T> for Result<T> {
    fn in_parameter(self, number: usize) -> Self {
        self.map_err(|code| code.parameter(number))
    }
}

pub(crate) trait Rejected<T> {
    /// Gives `code` if the back end rejected the input, and `FAILURE` if it broke down.
    fn if_rejected(self, code: Code) -> Result<T>;
}

impl<T> Rejected<T> for core::result::Result<T, CryptoError> {
    fn if_rejected(self, code: Code) -> Result<T> {
        self.map_err(|error| match error {
            CryptoError::Rejected => code,
            CryptoError::Failed => Code::FAILURE,
        })
    }
}

impl From<CryptoError> for Code {
    fn from(_: CryptoError) -> Self {
        Self::FAILURE
    }
}
