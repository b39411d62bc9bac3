//! Why an operation failed.

/// Why an operation failed. It changed nothing, except that after [`Error::Io`] it may have
/// happened in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The owner has no object of that name.
    #[error("no such object")]
    NotFound,
    /// The owner already has an object of that name.
    #[error("an object of that name exists: remove it or choose another name")]
    Exists,
    /// The name is longer than [`MAX_NAME_LENGTH`](crate::MAX_NAME_LENGTH).
    #[error("the name is longer than 64 bytes")]
    NameTooLong,
    /// The object would outgrow [`MAX_OBJECT_SIZE`](crate::MAX_OBJECT_SIZE).
    #[error("an object must stay under 4 GiB")]
    TooLarge,
    /// The medium is full.
    #[error("the medium is full: remove objects or make room")]
    NoSpace,
    /// Bytes that the operation needs are not those that were written.
    #[error("the object is damaged: restore the medium's bytes or remove it")]
    Corrupt,
    /// The store's root does not authenticate.
    #[error("the store belongs to another device secret, or its root is damaged")]
    WrongKey,
    /// The medium does not hold the state that the anchor names.
    #[error("the store was rolled back or wiped: put its latest copy back")]
    RolledBack,
    /// The store's file is not there, as when its disk is not mounted. Nothing is known to be lost.
    #[error("the store's file is absent: mount its disk, or put the file back")]
    Absent,
    /// The medium holds something else, such as OP-TEE's store.
    #[error("the medium holds other data, such as OP-TEE's: move that away first")]
    Foreign,
    /// The store has another format version or block size, or the medium cannot have such blocks.
    #[error("the format version or block size does not match the medium's")]
    Unsupported,
    /// The medium, the anchor or the entropy source failed.
    #[error("the medium, the rollback anchor or the entropy source failed")]
    Io,
}
