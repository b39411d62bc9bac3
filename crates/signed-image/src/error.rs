//! Why an image is refused.

use crate::{FORMAT, Kind, MAX_KEYS, MAX_PARTS};

/// Why an image is refused, or cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start with the format's magic number.
    #[error("not a Ravelin image")]
    NotAnImage,
    /// The image is in another version of the format.
    #[error("the image is in format {0}; only {FORMAT} is known")]
    UnknownFormat(u16),
    /// The bytes end before the image does.
    #[error("the image is damaged: it is cut short")]
    Truncated,
    /// The manifest breaks the format's rules, or padding is not zero.
    #[error("the image is damaged: its layout is invalid")]
    Malformed,
    /// The image carries no signature.
    #[error("the image is not signed")]
    Unsigned,
    /// The signer is not among the trusted keys.
    #[error("the image is signed by a key that is not trusted")]
    UntrustedKey,
    /// The signature does not match the manifest.
    #[error("the signature does not match the manifest")]
    BadSignature,
    /// The image is for another board.
    #[error("the image is for another board")]
    WrongBoard,
    /// The image is older than the policy allows.
    #[error("the image is version {version}, older than the lowest allowed, {lowest}")]
    TooOld {
        /// The image's version.
        version: u64,
        /// The lowest allowed version.
        lowest: u64,
    },
    /// A part does not match its hash.
    #[error("the image is damaged: its {0} does not match its hash")]
    Damaged(Kind),
    /// A part was encrypted with another key.
    #[error("the part was encrypted with another key")]
    WrongEncryptionKey,
    /// A key list is empty, too long, or holds something that is not a usable key.
    #[error("a key list holds 1 to {MAX_KEYS} Ed25519 public keys")]
    BadKeyList,
    /// A board or part name is too long, or holds a control character.
    #[error("a board's name takes up to 32 bytes and a part's 64, with no control characters")]
    BadName,
    /// Two parts have the same kind and name.
    #[error("two {0} parts have the same name")]
    DuplicatePart(Kind),
    /// A part is larger than its size in memory, or its addresses or alignment are impossible.
    #[error("the {0} does not fit its address, size or alignment")]
    BadPlacement(Kind),
    /// There are too many parts, or too many bytes.
    #[error("an image holds up to {MAX_PARTS} parts, in under 4 GiB")]
    TooLarge,
}
