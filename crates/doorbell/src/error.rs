//! Why a call could not be made, or failed.

use std::io;

use ravelin_abi::call::CallError;

/// Why a call could not be made, or failed.
#[derive(Debug, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The device tree names no doorbell, or nothing answers at its address.
    #[error("found no doorbell: this system does not run under Ravelin, or /sys is not mounted")]
    Absent,
    /// `/dev/mem` cannot be opened, mapped or locked.
    #[error(
        "cannot use /dev/mem: {0}; run as root, on a kernel that has CONFIG_DEVMEM and is not locked down"
    )]
    Memory(#[cfg_attr(feature = "defmt", defmt(Display2Format))] io::Error),
    /// The call has too many arguments or too long a buffer.
    #[error("a call takes at most six arguments and 64 KiB")]
    TooLarge,
    /// The hypervisor answered with an error.
    #[error("{0}")]
    Call(CallError),
}
