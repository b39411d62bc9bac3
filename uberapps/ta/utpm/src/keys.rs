//! Keys that a quote can vouch for. `docs/guides/pkcs11.md` describes their tokens.
//!
//! The TPM has the PKCS#11 TA make each key, and gives it a *voucher*, a MAC of its public half, as
//! its `CKA_ID`. No other key has one.

use alloc::format;
use alloc::string::String;

use ravelin_ta::Error;
use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// What shows the TPM that it had a key made.
pub type Voucher = [u8; 32];

/// The most keys in one user's token. The PKCS#11 TA's heap holds three such tokens.
pub const MOST_KEYS: usize = 6;
/// The most bytes in a key's name.
pub const LONGEST_NAME: usize = 64;
/// The most slots that are looked at.
pub const MOST_SLOTS: u32 = 64;

/// Every slot holds a token that is in use, or is not the TPM's.
pub const NO_FREE_SLOT: Error = Error::new(0x5256_0001);
/// The user has [`MOST_KEYS`] keys.
pub const TOO_MANY_KEYS: Error = Error::new(0x5256_0002);

/// A PKCS#11 token that the TPM set up for one Linux user.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Token {
    /// Its slot.
    pub slot: U32,
    /// Its user's id.
    pub user: U32,
}

pub(crate) const LABEL_PREFIX: &str = "ravelin-";

/// The label of a user's token.
pub fn token_label(user: u32) -> String {
    format!("{LABEL_PREFIX}{user}")
}

/// Whether a key may have this name, which is safe in a file's name and in a URI.
pub fn is_name(name: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let starts_well = name.first().is_some_and(u8::is_ascii_alphanumeric);
    starts_well && name.len() <= LONGEST_NAME && name.iter().all(is_plain)
}
