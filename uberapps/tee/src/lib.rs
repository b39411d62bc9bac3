//! The trusted OS, as a library. [`kernel::Kernel`] serves Linux's calls on any
//! [`machine::Machine`]: the real one is in `src/firmware`, and the `fake` feature adds one for the
//! host.

#![cfg_attr(not(any(test, feature = "fake")), no_std)]
#![cfg_attr(not(feature = "fake"), forbid(unsafe_code))]
#![deny(unsafe_code)]

extern crate alloc;

mod attribute;
pub mod crypto;
pub mod derivation;
pub mod descriptor;
pub mod elf;
#[cfg(feature = "fake")]
pub mod fake;
pub mod kernel;
pub mod key;
pub mod machine;
pub mod numbers;
pub mod operation;
pub mod optee_object;
pub mod trust;
