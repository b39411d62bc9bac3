//! Why pages stay where they are.

use ravelin_hal::GuestAddress;

use crate::machine::OutOfTables;

/// Why a range did not change hands. The address is the range's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// It is not whole pages, or it overlaps the addresses of the TEE's private memory.
    #[error("the range at {:#x} is not whole pages outside the TEE's memory", .0.0)]
    BadRange(GuestAddress),
    /// The VM that would part with it does not hold all of it, or lacks the permissions.
    #[error("the range at {:#x} is not all the VM's to part with", .0.0)]
    NotHeld(GuestAddress),
    /// Part of it is lent to a TEE.
    #[error("part of the range at {:#x} is lent", .0.0)]
    Lent(GuestAddress),
    /// Part of it keeps its contents across a reset, so no TEE may keep a secret there.
    #[error("no boot scrubs the range at {:#x}", .0.0)]
    SurvivesReset(GuestAddress),
    /// A device's transfer or a TEE's call may still use it. Try again.
    #[error("the range at {:#x} is still in use", .0.0)]
    Busy(GuestAddress),
    /// A VM has no translation table left.
    #[error("no translation table is left")]
    OutOfTables,
}

impl From<OutOfTables> for Error {
    fn from(_: OutOfTables) -> Self {
        Self::OutOfTables
    }
}
