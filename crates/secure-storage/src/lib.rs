#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod anchor;
mod crypto;
mod directory;
mod error;
mod files;
mod flash;
mod layout;
mod medium;
mod root;
mod space;
mod store;
mod tree;
mod volume;

pub use anchor::{Anchor, Mark, NoAnchor, RamAnchor};
pub use crypto::Entropy;
pub use error::Error;
pub use files::{FileMedium, Files};
pub use flash::FlashMedium;
pub use medium::{Medium, RamMedium};
pub use store::{Cursor, ObjectInfo, Store};

/// The longest name of an object, in bytes.
pub const MAX_NAME_LENGTH: usize = 64;

/// The largest size of an object, in bytes.
pub const MAX_OBJECT_SIZE: u64 = u32::MAX as u64;

/// Whose object it is, such as a trusted application's UUID. Each owner has its own names and keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Owner(pub [u8; 16]);
