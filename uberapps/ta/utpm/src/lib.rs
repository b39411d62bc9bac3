//! A micro-TPM: SHA-256 PCRs with an event log, sealing, and signed quotes. `docs/guides/utpm.md` has its
//! commands and formats. Its TA is also a TPM 2.0 on the same PCRs: see `docs/guides/tpm.md`.
//!
//! Linux programs and other TAs reach it through [`Client`].
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(feature = "service")]
mod bank;
#[cfg(feature = "boot")]
pub mod boot;
mod client;
pub mod keys;
mod log;
#[cfg(feature = "service")]
mod officer;
pub mod pins;
pub mod pkcs11;
#[cfg(feature = "service")]
mod platform;
pub mod quote;
#[cfg(feature = "service")]
mod registry;
pub mod sealed;
#[cfg(feature = "service")]
mod service;
pub mod tpm2;

#[cfg(feature = "service")]
pub use bank::Bank;
pub use client::{Client, Transport, command};
pub use log::{Event, Events, extend, sha256};
#[cfg(feature = "service")]
pub use platform::Platform;
use ravelin_ta::Uuid;
#[cfg(feature = "service")]
pub use ravelin_ta::system::SlotState;
#[cfg(feature = "service")]
pub use service::Tpm;

/// The TA's name, as text.
pub const NAME: &str = "52564c4e-7574-4e6d-8f31-6b0d2a94c7e5";
/// The TA's name.
pub const UUID: Uuid = Uuid::from_text(NAME);

/// A PCR's value, or what extends one.
pub type Digest = [u8; 32];
/// Every PCR's value.
pub type Pcrs = [Digest; PCRS];

/// How many PCRs there are.
pub const PCRS: usize = 24;
/// The first ones hold the boot measurements, and clients cannot extend them.
pub const BOOT_PCRS: usize = 8;
/// A mask of those.
pub const BOOT_MASK: u32 = (1 << BOOT_PCRS) - 1;
/// In a mask for [`Client::seal`], binds a blob to the running image's signer, to its production mark,
/// and to its version or a later one. Such a blob outlives ordinary updates, so this is the usual mask.
///
/// On a card, the signer is any whom the card's key list trusts, and a blob that is sealed during a
/// trial boot also opens if the board falls back, unless that loses the production mark.
pub const SIGNER: u32 = 1 << 31;
/// The PCR of the whole manifest, with the version and the load addresses.
const MANIFEST_PCR: usize = 6;
/// The PCR of the signer, the board and the production mark, which most updates leave alone.
pub const ORIGIN_PCR: usize = 5;
/// It measures those again, because a PC has its signers there and TPM programs bind to it by
/// default. It adds nothing to the PCRs below it, and the first release left it at zero.
pub const SECURE_BOOT_PCR: usize = 7;
/// The most bytes that can be sealed, or drawn at random, in one call.
pub const LARGEST_DATA: usize = 64 << 10;
/// The most bytes in the event log.
pub const LARGEST_LOG: usize = 128 << 10;
/// The most bytes in an event's name.
pub const LONGEST_NAME: usize = 255;
/// The room for an image's head in the argument of [`Client::reseal`].
pub const HEAD_SIZE: usize = 8192;

/// The numbers of the PCRs in a mask.
pub fn selected(mask: u32) -> impl Iterator<Item = usize> + Clone {
    (0..PCRS).filter(move |index| mask >> index & 1 != 0)
}
