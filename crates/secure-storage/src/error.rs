//! Why an operation failed.

use core::fmt;

/// Why an operation failed. It changed nothing, except that after [`Error::Io`] it may have
/// happened in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The owner has no object of that name.
    NotFound,
    /// The owner already has an object of that name.
    Exists,
    /// The name is longer than [`MAX_NAME_LENGTH`](crate::MAX_NAME_LENGTH).
    NameTooLong,
    /// The object would outgrow [`MAX_OBJECT_SIZE`](crate::MAX_OBJECT_SIZE).
    TooLarge,
    /// The medium is full.
    NoSpace,
    /// Bytes that the operation needs are not those that were written.
    Corrupt,
    /// The store's root does not authenticate.
    WrongKey,
    /// The medium does not hold the state that the anchor names.
    RolledBack,
    /// The store's file is not there, as when its disk is not mounted. Nothing is known to be lost.
    Absent,
    /// The medium holds something else, such as OP-TEE's store.
    Foreign,
    /// The store has another format version or block size, or the medium cannot have such blocks.
    Unsupported,
    /// The medium, the anchor or the entropy source failed.
    Io,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NotFound => "no such object",
            Self::Exists => "an object of that name exists: remove it or choose another name",
            Self::NameTooLong => "the name is longer than 64 bytes",
            Self::TooLarge => "an object must stay under 4 GiB",
            Self::NoSpace => "the medium is full: remove objects or make room",
            Self::Corrupt => "the object is damaged: restore the medium's bytes or remove it",
            Self::WrongKey => "the store belongs to another device secret, or its root is damaged",
            Self::RolledBack => "the store was rolled back or wiped: put its latest copy back",
            Self::Absent => "the store's file is absent: mount its disk, or put the file back",
            Self::Foreign => "the medium holds other data, such as OP-TEE's: move that away first",
            Self::Unsupported => "the format version or block size does not match the medium's",
            Self::Io => "the medium, the rollback anchor or the entropy source failed",
        })
    }
}

impl core::error::Error for Error {}
