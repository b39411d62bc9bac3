//! Linux's side of `ravelin encfs`: the store's files, and the FUSE file system over them.
//!
//! A [`Volume`] is the file system. It keeps its bytes on a [`Disk`], and has a [`Cipher`] encrypt
//! them. docs/guides/encfs.md describes the format.

#![forbid(unsafe_code)]

pub mod anchor;
mod catalog;
mod content;
mod disk;
mod fuse;
mod head;
pub mod header;
mod journal;
mod medium;
mod record;
mod space;
mod trusted_app;
mod volume;

pub use disk::{Directory, Disk, Name};
pub use fuse::Mount;
pub use head::Outdated;
pub use medium::{Cipher, damaged, is_damage};
pub use record::{Attributes, Time};
pub use trusted_app::{TrustedApp, call};
pub use volume::{Changes, NewInode, Options, ROOT, Volume};

// Records are stored as they lie in memory.
const _: () = assert!(cfg!(target_endian = "little"));

/// The unit of encryption and of allocation.
const BLOCK: usize = 4096;

fn error<T>(code: i32) -> std::io::Result<T> {
    Err(std::io::Error::from_raw_os_error(code))
}
