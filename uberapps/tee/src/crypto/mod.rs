//! The cryptographic algorithms that TAs can ask for.

mod bytes;
mod cipher;
pub(crate) mod curve25519;
pub(crate) mod dsa;
mod gcm;
mod hash;
pub(crate) mod kdf;
mod key_pair;
pub(crate) mod modular;
pub(crate) mod nist;
pub(crate) mod pkcs1;
pub(crate) mod rsa;

pub use self::bytes::{Bytes, Random};
pub(crate) use self::bytes::{random_bytes, require};
pub use self::cipher::Cipher;
pub use self::gcm::Gcm;
pub use self::hash::Hash;
pub(crate) use self::key_pair::{generate_pair, measure_pair};

/// The most memory that making or using one asymmetric key allocates at once.
pub const WORKSPACE: usize = 32 << 10;
