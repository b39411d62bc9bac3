//! What an uberapp may ask of the core.

use core::fmt;
use core::ops::RangeInclusive;
use core::sync::atomic::AtomicU32;
use core::time::Duration;

use ravelin_abi::boot::BootRecord;
use ravelin_hal::{GuestAddress, GuestMemory, Permissions};

/// The core, as one uberapp sees it. Its [`GuestMemory`] follows the guest's stage-2 permissions.
pub trait Hypervisor: GuestMemory {
    /// The number of the core that this runs on, from zero.
    fn core(&self) -> usize;

    /// Time since the board's counter started.
    fn now(&self) -> Duration;

    /// Adds a line to the log. Lines that the guest can provoke are rate-limited with refusals.
    fn log(&self, text: fmt::Arguments<'_>);

    /// Counts and logs a refusal, and tells every uberapp of it.
    fn refuse(&self, reason: &'static str, address: GuestAddress, value: u64);

    /// Chooses which accesses to these 32-bit registers come to this uberapp, from now on.
    ///
    /// Accesses to the rest of their page still exit, but take a short path to the device, if the
    /// guest has one there. On return no core is making an access that should now trap. One that
    /// had already trapped may still arrive. A register has one owner at a time.
    fn trap_registers(&self, start: GuestAddress, length: u64, trap: Trap) -> Result<(), Error>;

    /// Starts or stops trapping the guest's writes to a system register: on this core at once,
    /// on the others by their next tick.
    fn trap_system_register(&self, register: SystemRegister, trapped: bool);

    /// The guest's value of a system register on this core.
    fn system_register(&self, register: SystemRegister) -> u64;

    /// Sets what the guest, and the devices that it drives, may do with whole pages of its RAM.
    ///
    /// After [`Error::Busy`] the permissions hold for the guest's cores and for new transfers, but
    /// an earlier transfer is still running: call again until it succeeds.
    fn protect(
        &self,
        start: GuestAddress,
        length: u64,
        permissions: Permissions,
    ) -> Result<(), Error>;

    /// Lets every uberapp wipe its secrets, then resets the board.
    fn reset(&self, kind: Reset) -> !;
}

/// What an uberapp may ask for only before the guest starts.
pub trait Setup: Hypervisor {
    /// Claims hypercall functions, given without their width bit.
    fn answer_calls(&self, functions: RangeInclusive<u32>) -> Result<(), Error>;

    /// Zeroed, uncached memory that only the hypervisor and devices can reach. It is page-aligned,
    /// and its address is physical. Only load and store it: exclusives need a cache.
    fn uncached(&self, words: usize) -> Result<&'static [AtomicU32], Error>;

    /// What the loader handed over. It is wiped before the guest starts.
    fn boot_record(&self) -> &BootRecord;
}

/// Which accesses to a register trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Trap {
    /// None: the register is the guest's again.
    Nothing,
    /// Writes.
    Writes,
    /// Reads and writes. Every read of its page then exits.
    Accesses,
}

/// A guest system register whose writes can trap. A 32-bit guest's is its counterpart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SystemRegister {
    /// `SCTLR_EL1`.
    Sctlr,
    /// `TTBR0_EL1`.
    Ttbr0,
    /// `TTBR1_EL1`.
    Ttbr1,
    /// `TCR_EL1`.
    Tcr,
    /// `MAIR_EL1`.
    Mair,
    /// `CONTEXTIDR_EL1`.
    ContextId,
}

/// How the board goes down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Reset {
    /// It boots again.
    Reboot,
    /// It stays off.
    PowerOff,
}

/// Why the core refused an uberapp's request, or why an uberapp cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The range is misaligned, or is not the kind of memory that the request is for.
    BadRange,
    /// Another uberapp has claimed it.
    Taken,
    /// One of the core's fixed pools is used up.
    Full,
    /// A device is still using the range.
    Busy,
    /// The uberapp's own reason, with the fix.
    Other(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BadRange => "a range is misaligned or is the wrong kind of memory",
            Self::Taken => "another uberapp has claimed the same register or call",
            Self::Full => "the hypervisor has no room left for it",
            Self::Busy => "a device is still using the range",
            Self::Other(reason) => reason,
        })
    }
}

impl core::error::Error for Error {}
