//! Why an image is refused.

use core::fmt;

use crate::{FORMAT, Kind, MAX_KEYS, MAX_PARTS};

/// Why an image is refused, or cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The bytes do not start with the format's magic number.
    NotAnImage,
    /// The image is in another version of the format.
    UnknownFormat(u16),
    /// The bytes end before the image does.
    Truncated,
    /// The manifest breaks the format's rules, or padding is not zero.
    Malformed,
    /// The image carries no signature.
    Unsigned,
    /// The signer is not among the trusted keys.
    UntrustedKey,
    /// The signature does not match the manifest.
    BadSignature,
    /// The image is for another board.
    WrongBoard,
    /// The image is older than the policy allows.
    TooOld {
        /// The image's version.
        version: u64,
        /// The lowest allowed version.
        lowest: u64,
    },
    /// A part does not match its hash.
    Damaged(Kind),
    /// A part was encrypted with another key.
    WrongEncryptionKey,
    /// A key list is empty, too long, or holds something that is not a usable key.
    BadKeyList,
    /// A board or part name is too long, or holds a control character.
    BadName,
    /// Two parts have the same kind and name.
    DuplicatePart(Kind),
    /// A part is larger than its size in memory, or its addresses or alignment are impossible.
    BadPlacement(Kind),
    /// There are too many parts, or too many bytes.
    TooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnImage => f.write_str("not a Ravelin image"),
            Self::UnknownFormat(format) => {
                write!(f, "the image is in format {format}; only {FORMAT} is known")
            }
            Self::Truncated => f.write_str("the image is damaged: it is cut short"),
            Self::Malformed => f.write_str("the image is damaged: its layout is invalid"),
            Self::Unsigned => f.write_str("the image is not signed"),
            Self::UntrustedKey => f.write_str("the image is signed by a key that is not trusted"),
            Self::BadSignature => f.write_str("the signature does not match the manifest"),
            Self::WrongBoard => f.write_str("the image is for another board"),
            Self::TooOld { version, lowest } => write!(
                f,
                "the image is version {version}, older than the lowest allowed, {lowest}"
            ),
            Self::Damaged(kind) => {
                write!(
                    f,
                    "the image is damaged: its {kind} does not match its hash"
                )
            }
            Self::WrongEncryptionKey => f.write_str("the part was encrypted with another key"),
            Self::BadKeyList => write!(f, "a key list holds 1 to {MAX_KEYS} Ed25519 public keys"),
            Self::BadName => f.write_str(
                "a board's name takes up to 32 bytes and a part's 64, with no control characters",
            ),
            Self::DuplicatePart(kind) => write!(f, "two {kind} parts have the same name"),
            Self::BadPlacement(kind) => {
                write!(f, "the {kind} does not fit its address, size or alignment")
            }
            Self::TooLarge => write!(f, "an image holds up to {MAX_PARTS} parts, in under 4 GiB"),
        }
    }
}

impl core::error::Error for Error {}
