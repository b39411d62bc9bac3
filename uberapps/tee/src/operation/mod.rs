//! The cryptographic operations that TAs can ask for: an algorithm, applied with a key.

mod asymmetric;
mod scheme;
mod state;

pub use self::state::Operation;
