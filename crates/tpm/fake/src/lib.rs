//! What the TPM's tests, its fuzz targets and its comparison with `swtpm` share.

pub mod client;
mod crypto;
mod host;
pub mod keys;
pub mod script;

pub use host::Host;
