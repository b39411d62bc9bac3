//! The provided methods of [`Crypto`](crate::Crypto) and the arithmetic of ECDAA, from RustCrypto.

pub(crate) mod aes;
pub(crate) mod ecc;
pub(crate) mod rsa;

type Result<T> = core::result::Result<T, crate::platform::CryptoError>;
