//! The records of the catalog and the journal.

use std::io::Result;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ravelin_encfs::protocol::Seal;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::catalog::Tag;
use crate::damaged;

/// Signed nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Time([u8; 16]);

impl Time {
    pub(crate) fn now() -> Self {
        SystemTime::now().into()
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let nanoseconds = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos().cast_signed(),
            Err(before) => -before.duration().as_nanos().cast_signed(),
        };
        Self(nanoseconds.to_le_bytes())
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        const SECOND: u128 = 1_000_000_000;
        let nanoseconds = i128::from_le_bytes(time.0);
        let size = nanoseconds.unsigned_abs();
        let span = Duration::new((size / SECOND) as u64, (size % SECOND) as u32);
        let time = match nanoseconds {
            0.. => UNIX_EPOCH.checked_add(span),
            _ => UNIX_EPOCH.checked_sub(span),
        };
        time.unwrap_or(UNIX_EPOCH)
    }
}

/// What `stat` shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Attributes {
    /// In bytes.
    pub size: u64,
    /// A regular file's data file, a directory's parent, or a device's number.
    pub place: u64,
    /// The type and the permissions.
    pub mode: u32,
    /// How many names it has, with `.` and `..`.
    pub links: u32,
    /// Its owner.
    pub uid: u32,
    /// Its group.
    pub gid: u32,
    /// Reading does not change it.
    pub atime: Time,
    /// When its contents changed.
    pub mtime: Time,
    /// When anything about it changed.
    pub ctime: Time,
}

impl Attributes {
    /// Whether it is of a type such as `S_IFDIR`.
    pub fn is(&self, kind: u32) -> bool {
        self.mode & libc::S_IFMT == kind
    }
}

/// Where a block lies in its data file. No other bytes pass its seal, not even an older version.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C, packed)]
pub struct Pointer {
    /// Counted from 1. A hole has 0.
    pub slot: u32,
    pub seal: Seal,
}

/// The top of a file's tree.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Root {
    pub pointer: Pointer,
    /// The levels of pointer blocks. With none, the pointer is to the only block of data.
    pub height: u32,
    /// The blocks of data that are not holes.
    pub blocks: u32,
}

pub enum Record<'a> {
    /// An inode, with a link's target. One with no links is gone.
    Inode(u64, Attributes, &'a [u8]),
    /// A directory, a name in it, and its inode or 0.
    Entry(u64, &'a [u8], u64),
    /// A data file's tree. Only in the catalog.
    Tree(u64, Root),
    /// A data file's new blocks, from this one on. Only in the journal.
    Blocks(u64, u64, &'a [Pointer]),
    /// A data file and the last block that it keeps. Only in the journal.
    Cut(u64, u64),
    /// A commit that this catalog descends from. Only in a catalog's first commit.
    Ancestor(Tag),
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Head {
    kind: u8,
    numbers: [u64; 2],
    length: u16,
}

const INODE: u8 = 1;
const ENTRY: u8 = 2;
const TREE: u8 = 3;
const BLOCKS: u8 = 4;
const CUT: u8 = 5;

impl<'a> Record<'a> {
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let (kind, numbers, body): (_, _, [&[u8]; 2]) = match self {
            Self::Inode(number, inode, target) => (INODE, [*number, 0], [inode.as_bytes(), target]),
            Self::Entry(parent, name, inode) => (ENTRY, [*parent, *inode], [name, &[]]),
            Self::Tree(id, root) => (TREE, [*id, 0], [root.as_bytes(), &[]]),
            Self::Blocks(id, first, pointers) => {
                (BLOCKS, [*id, *first], [pointers.as_bytes(), &[]])
            }
            Self::Cut(id, last) => (CUT, [*id, *last], [&[], &[]]),
            // Every release skips a `CUT` in the catalog, so this leaves a store's format as it is.
            Self::Ancestor(tag) => (CUT, [0; 2], [tag, &[]]),
        };
        let length = (body[0].len() + body[1].len()) as u16;
        bytes.extend_from_slice(
            Head {
                kind,
                numbers,
                length,
            }
            .as_bytes(),
        );
        body.iter().for_each(|part| bytes.extend_from_slice(part));
    }

    pub fn parse_all(mut bytes: &'a [u8]) -> Result<Vec<Self>> {
        let mut records = Vec::new();
        while !bytes.is_empty() {
            records.push(Self::take(&mut bytes).ok_or_else(damaged)?);
        }
        Ok(records)
    }

    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (head, rest) = Head::read_from_prefix(bytes).ok()?;
        let (body, rest) = rest.split_at_checked(head.length.into())?;
        let [first, second] = head.numbers;
        *bytes = rest;
        Some(match head.kind {
            INODE => {
                let (attributes, target) = Attributes::read_from_prefix(body).ok()?;
                Self::Inode(first, attributes, target)
            }
            ENTRY => Self::Entry(first, body, second),
            TREE => Self::Tree(first, Root::read_from_bytes(body).ok()?),
            BLOCKS => Self::Blocks(first, second, <[Pointer]>::ref_from_bytes(body).ok()?),
            CUT if body.is_empty() => Self::Cut(first, second),
            CUT => Self::Ancestor(body.try_into().ok()?),
            _ => return None,
        })
    }
}
