//! The recovery copy of a Debian device's data partition: a passphrase, wrapped to the owner's key
//! as a store's key is.

use ravelin_optee_abi::Result;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::protocol::Wrapped;
use crate::recovery::{Secret, owner_key, owner_secret, unwrap, wrap};

/// The LUKS2 key slot, and the token, of the passphrase that the TEE seals.
pub const SEALED_SLOT: &str = "0";
/// Those of the recovery passphrase.
pub const RECOVERY_SLOT: &str = "1";
/// With it, this copy and a store's cannot be taken for each other.
const CONTEXT: &[u8] = b"ravelin data partition 1";

/// The data of the recovery token.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct RecoveryToken {
    /// The owner's Ed25519 key.
    pub owner: [u8; 32],
    wrapped: Wrapped,
}

impl RecoveryToken {
    /// Wraps `secret`, whose hexadecimal digits are the passphrase. `ephemeral` must be fresh and
    /// random.
    pub fn new(owner: [u8; 32], secret: &Secret, ephemeral: &Secret) -> Result<Self> {
        let wrapped = wrap(secret, owner_key(owner)?, ephemeral, CONTEXT)?;
        Ok(Self { owner, wrapped })
    }

    /// Reads one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::read_from_bytes(bytes).ok()
    }

    /// Opens it with the seed of the owner's key.
    pub fn open(&self, seed: &[u8; 32]) -> Result<Secret> {
        unwrap(&self.wrapped, &owner_secret(seed), CONTEXT)
    }
}
