//! The TA's commands, and the records that it makes.

use ravelin_optee_abi::Uuid;
use sha2::{Digest, Sha256};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The TA's name, as text.
pub const NAME: &str = "52564c4e-73d1-4b6e-8f27-5a1c9d04b3e6";
/// The TA's name.
pub const UUID: Uuid = Uuid::from_text(NAME);

/// The commands. All but [`ENCRYPT`](command::ENCRYPT) and [`DECRYPT`](command::DECRYPT) take two
/// inputs, which may be empty, and an output.
pub mod command {
    /// Makes a key. Takes a [`Policy`](super::Policy), and gives the store's header.
    pub const CREATE: u32 = 0;
    /// Takes a header, and keeps its key for the session.
    pub const OPEN: u32 = 1;
    /// Takes a header and the head of an image. Gives a header that opens under that image too.
    pub const RESEAL: u32 = 2;
    /// Takes any device's header, and gives a [`Request`](super::Request).
    pub const REQUEST: u32 = 3;
    /// Takes a [`Grant`](super::Grant), and gives a header for this device.
    pub const RECOVER: u32 = 4;
    /// Gives the X25519 key that grants for this device are wrapped to.
    pub const DEVICE_KEY: u32 = 5;
    /// Takes a buffer of messages followed by room for their [`Seal`](super::Seal)s, and a value:
    /// the length of each message and their number. Encrypts in place.
    pub const ENCRYPT: u32 = 6;
    /// The reverse of [`ENCRYPT`]. Gives `MAC_INVALID` unless every message is authentic.
    pub const DECRYPT: u32 = 7;
    /// Gives one byte, which is 1 if the device has secure storage. It needs no supplicant.
    pub const HAS_STORAGE: u32 = 8;
    /// Gives the open store's [`Anchor`](super::Anchor). Each user has anchors of their own, so this
    /// and the next three give `ACCESS_DENIED` unless the session has a user's login.
    pub const READ_ANCHOR: u32 = 9;
    /// Takes the anchor that the open store must have, or nothing for any, and its new one. Gives
    /// `BAD_STATE` if it has another, and `OVERFLOW` past [`MOST_ANCHORS`](super::MOST_ANCHORS).
    pub const WRITE_ANCHOR: u32 = 10;
    /// Removes the open store's anchor.
    pub const FORGET_ANCHOR: u32 = 11;
    /// Removes all of the user's anchors.
    pub const FORGET_ANCHORS: u32 = 12;
}

/// The longest message to encrypt.
pub const LONGEST_MESSAGE: usize = 8192;
/// No header, request or grant is longer.
pub const LONGEST_RECORD: usize = 4096;
/// How many stores of one user can have an anchor.
pub const MOST_ANCHORS: usize = 4096;

/// What decrypting a message takes, besides the key.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(C)]
pub struct Seal {
    /// Chosen by the TA, and never twice.
    pub nonce: [u8; 12],
    /// AES-GCM's.
    pub tag: [u8; 16],
}

/// Who may open a store. It is fixed when the key is made.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned,
)]
#[repr(C)]
pub struct Policy {
    /// [`Policy::MAGIC`].
    pub magic: [u8; 8],
    /// The format of the whole store: 2 if it is bound to the signer, and else 1.
    pub version: U32,
    /// The mask of the PCRs that the key is bound to, and perhaps [`Policy::SIGNER`].
    pub pcrs: U32,
    /// The owner's Ed25519 key, or zeros if there is no recovery copy.
    pub owner: [u8; 32],
}

impl Policy {
    /// How a header starts.
    pub const MAGIC: [u8; 8] = *b"RVLENCFS";
    /// The micro-TPM's bit for the signer, the production mark and this version or later.
    pub const SIGNER: u32 = 1 << 31;

    /// A policy in the earliest format that can hold it.
    pub fn new(pcrs: u32, owner: Option<[u8; 32]>) -> Self {
        Self {
            magic: Self::MAGIC,
            version: (if pcrs & Self::SIGNER == 0 { 1 } else { 2 }).into(),
            pcrs: pcrs.into(),
            owner: owner.unwrap_or_default(),
        }
    }

    /// Whether it is in a format of this release.
    pub fn is_known(&self) -> bool {
        *self == Self::new(self.pcrs.get(), self.owner())
    }

    /// The key that the recovery copy is wrapped to.
    pub fn owner(&self) -> Option<[u8; 32]> {
        Some(self.owner).filter(|owner| *owner != [0; 32])
    }
}

/// A store's key, encrypted to an X25519 key.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(C)]
pub struct Wrapped {
    pub(crate) ephemeral: [u8; 32],
    pub(crate) key: [u8; 32],
    pub(crate) tag: [u8; 16],
}

/// The part of a header that is the same on every device. The micro-TPM's blob follows it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned,
)]
#[repr(C)]
pub struct Header {
    /// Who may open the store.
    pub policy: Policy,
    /// The key, wrapped to the owner.
    pub recovery: Wrapped,
}

impl Header {
    /// Names the store, on every device. It is long enough that nobody can make a second store
    /// with the same name. Only stores that have a recovery copy differ in it.
    pub fn name(&self) -> [u8; 16] {
        let hash = Sha256::digest(self.as_bytes());
        core::array::from_fn(|index| hash[index])
    }
}

/// A device's request for a store's key. A ticket follows it: a blob that opens only while the
/// store's PCRs hold what they held when the request was made.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Request {
    /// [`Request::MAGIC`].
    pub magic: [u8; 8],
    /// The store.
    pub header: Header,
    /// The TA's key on that device.
    pub device: [u8; 32],
}

impl Request {
    /// How a request starts.
    pub const MAGIC: [u8; 8] = *b"RVLENCRQ";
}

/// The owner's answer. The request's ticket follows it, and then the owner's signature of both.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Grant {
    /// [`Grant::MAGIC`].
    pub magic: [u8; 8],
    /// The store.
    pub header: Header,
    /// Its key, wrapped to the device.
    pub key: Wrapped,
}

impl Grant {
    /// How a grant starts.
    pub const MAGIC: [u8; 8] = *b"RVLENCGR";
}

/// Names one commit of a store. All zeros names none.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Unaligned,
)]
#[repr(C)]
pub struct Head {
    /// How often the catalog had been rewritten.
    pub generation: U64,
    /// The tag of the commit's last block.
    pub tag: [u8; 16],
}

/// What secure storage remembers of a store. A store without one has the default.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Unaligned,
)]
#[repr(C)]
pub struct Anchor {
    /// A commit that has been durable.
    pub head: Head,
    /// The hashes of the headers that the store may have, or zeros. They differ while one replaces
    /// the other.
    pub headers: [[u8; 16]; 2],
}

impl Anchor {
    /// The commit, unless there is none yet.
    pub fn head(&self) -> Option<Head> {
        Some(self.head).filter(|head| *head != Head::default())
    }

    /// The hash of a header with its blob.
    pub fn hash(header: &[u8]) -> [u8; 16] {
        let hash = Sha256::digest(header);
        core::array::from_fn(|index| hash[index])
    }

    /// Whether this header is the latest, as far as the anchor knows.
    pub fn allows(&self, header: &[u8]) -> bool {
        self.headers == [[0; 16]; 2] || self.headers.contains(&Self::hash(header))
    }
}
