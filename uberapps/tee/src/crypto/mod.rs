//! The cryptographic algorithms that TAs can ask for.

mod aead;
#[cfg(not(target_os = "none"))]
mod backend;
mod bytes;
mod ccm;
mod cipher;
pub(crate) mod curve25519;
pub(crate) mod dh;
pub(crate) mod dsa;
mod gcm;
mod hash;
pub(crate) mod kdf;
mod key_pair;
mod modes;
pub(crate) mod modular;
pub(crate) mod nist;
mod nist_p256;
pub(crate) mod pkcs1;
pub(crate) mod rsa;
mod shake;
pub(crate) mod sm2;
pub(crate) mod sm2_exchange;
mod xts;

#[cfg(target_os = "none")]
use ravelin_aws_lc as backend;

pub use self::aead::Aead;
pub use self::bytes::{Allocate, Bytes, Random};
pub(crate) use self::bytes::{random_bytes, require};
pub use self::hash::Hash;
pub(crate) use self::key_pair::{generate_pair, measure_pair};
pub use self::modes::Cipher;
pub use self::shake::Shake;

/// The most memory that making or using one asymmetric key allocates at once.
pub const WORKSPACE: usize = 32 << 10;
