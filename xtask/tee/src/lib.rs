//! The TEEs of an image: the user's own, OP-TEE, and Ravelin's trusted OS with its TAs.

pub mod attestation;
pub mod endorsement;
pub mod pcr_policy;
mod pem;
pub mod tees;
pub mod trusted_os;
mod trustzone;
