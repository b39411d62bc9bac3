//! Why a guest cannot be booted.

use core::fmt;

use ravelin_signed_image::Kind;

/// Why a guest cannot be booted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The firmware passed no device tree, and the guest needs one.
    NoDeviceTree,
    /// The device tree or the ATAGS cannot be read, or are too large.
    DamagedBootData,
    /// They describe no RAM.
    NoMemory,
    /// The secret in the device tree is not 32 bytes.
    SecretSize,
    /// The image lacks a part.
    Missing(Kind),
    /// A part is not one that this loader can use.
    Unusable(Kind),
    /// A part lies outside RAM, or over something else.
    DoesNotFit {
        /// The part.
        kind: Kind,
        /// Where RAM ends.
        ram_end: u64,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDeviceTree => f.write_str(
                "no device tree: put the board's .dtb on the boot partition, or give QEMU -dtb",
            ),
            Self::DamagedBootData => f.write_str(
                "the device tree is damaged or over 256 KiB: replace it with the board's own .dtb",
            ),
            Self::NoMemory => f.write_str(
                "the device tree describes no RAM: replace it with the board's own .dtb",
            ),
            Self::SecretSize => write!(f, "{} must be 32 bytes", crate::secret::PROPERTY),
            Self::Missing(kind) => write!(f, "the image has no {kind}: build it again"),
            Self::Unusable(kind) => {
                write!(
                    f,
                    "this loader cannot use the image's {kind}: flash a new card"
                )
            }
            Self::DoesNotFit { kind, ram_end } => write!(
                f,
                "the image's {kind} does not fit in RAM, which ends at {ram_end:#x}: \
                 lower gpu_mem in config.txt, or hypervisor.address in board.toml"
            ),
        }
    }
}

impl core::error::Error for Error {}
