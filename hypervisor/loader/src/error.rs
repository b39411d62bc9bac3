//! Why a guest cannot be booted.

use ravelin_signed_image::Kind;

/// Why a guest cannot be booted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The firmware passed no device tree, and the guest needs one.
    #[error("no device tree: put the board's .dtb on the boot partition, or give QEMU -dtb")]
    NoDeviceTree,
    /// The device tree is malformed.
    #[error(
        "the device tree is damaged at offset {offset:#x}: replace it with the board's own .dtb"
    )]
    DamagedTree {
        /// Where, in bytes from its start.
        offset: usize,
    },
    /// The device tree or the ATAGS are too large, or cannot be edited.
    #[error("the device tree is damaged or over 256 KiB: replace it with the board's own .dtb")]
    DamagedBootData,
    /// They describe no RAM.
    #[error("the device tree describes no RAM: replace it with the board's own .dtb")]
    NoMemory,
    /// The secret in the device tree is not 32 bytes.
    #[error("{} must be 32 bytes", crate::secret::PROPERTY)]
    SecretSize,
    /// The image lacks a part.
    #[error("the image has no {0}: build it again")]
    Missing(Kind),
    /// A part is not one that this loader can use.
    #[error("this loader cannot use the image's {0}: flash a new card")]
    Unusable(Kind),
    /// A part lies outside RAM, or over something else.
    #[error(
        "the image's {kind} does not fit in RAM, which ends at {ram_end:#x}: \
         lower gpu_mem in config.txt, or hypervisor.address in board.toml (the part goes at {address:#x})"
    )]
    DoesNotFit {
        /// The part.
        kind: Kind,
        /// Where the image puts it.
        address: u64,
        /// Where RAM ends.
        ram_end: u64,
    },
}
