//! The `head` file, which names the last commit.
//!
//! The catalog alone cannot tell a commit that a power cut tore from one that was lost later. This
//! file is written once a commit is durable, so a catalog that lacks the commit has lost it. It is
//! not synced or encrypted: an old, torn or forged one only names too little, or stops the mount.

use std::io;

use ravelin_encfs::protocol::Head;
use zerocopy::{FromBytes, IntoBytes};

use crate::{Disk, Name};

/// The error for a store that is authentic, but is not the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Outdated {
    /// The catalog lacks the commit that the `head` file names.
    #[error("its last commit is damaged or missing in both catalogs")]
    Catalog,
    /// The catalog lacks the commit that secure storage names.
    #[error(
        "it does not show the last commit that you saw in it, so it is an older copy, or another \
         user has changed it since"
    )]
    Store,
}

impl Outdated {
    /// The cause of this error, if it is one of these.
    pub fn of(error: &io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }
}

/// A head and its complement, which shows that it is whole.
fn encode(head: Head) -> Vec<u8> {
    let bytes = head.as_bytes().iter();
    bytes
        .clone()
        .copied()
        .chain(bytes.map(|byte| !byte))
        .collect()
}

pub fn read(disk: &mut dyn Disk) -> Option<Head> {
    let mut bytes = [0; 2 * size_of::<Head>()];
    disk.read(Name::Head, 0, &mut bytes).ok()?;
    let (head, _) = Head::read_from_prefix(&bytes).ok()?;
    (encode(head) == bytes).then_some(head)
}

pub fn write(disk: &mut dyn Disk, head: Head) -> io::Result<()> {
    disk.write(Name::Head, 0, &encode(head))
}
