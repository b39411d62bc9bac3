//! The update service: which image runs, and the way to the next one.
//!
//! An image is installed by [`BEGIN`], then [`WRITE`] for each piece in order, then [`FINISH`]. A
//! call that answers [`CallError::BUSY`] has done nothing and may be repeated. Any other error of
//! this service ends the update.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::call::{CallError, function};

/// The service's number.
pub const SERVICE: u8 = 3;

/// Fills a buffer (arguments 0 and 1) with a [`Status`].
pub const STATUS: u32 = function(SERVICE, 0);
/// Fills a buffer (arguments 0 and 1) with the running image's manifest and signature, which hold
/// the measurement of each part. Returns their size.
pub const MANIFEST: u32 = function(SERVICE, 1);
/// Starts an update whose size is argument 0.
pub const BEGIN: u32 = function(SERVICE, 2);
/// Takes a buffer (arguments 0 and 1) of whole sectors that lies at offset argument 2 in the image.
pub const WRITE: u32 = function(SERVICE, 3);
/// Ends the update, so that the next boot tries it.
pub const FINISH: u32 = function(SERVICE, 4);
/// Keeps the running image. Returns 1, or 0 if it was confirmed already.
pub const CONFIRM: u32 = function(SERVICE, 5);

/// The most bytes in one [`WRITE`].
pub const PIECE_SIZE: usize = 32 << 10;

/// The system was not booted from a card's slot.
pub const NO_SLOTS: CallError = CallError(-256);
/// The bytes are not an image in a format that this hypervisor knows.
pub const NOT_AN_IMAGE: CallError = CallError(-257);
/// The image does not match its manifest or its signature.
pub const DAMAGED: CallError = CallError(-258);
/// The image is not signed.
pub const UNSIGNED: CallError = CallError(-259);
/// The device does not trust the image's signer.
pub const UNTRUSTED: CallError = CallError(-260);
/// The image is for another board.
pub const WRONG_BOARD: CallError = CallError(-261);
/// The image's version is below the lowest allowed.
pub const TOO_OLD: CallError = CallError(-262);
/// The image is larger than a slot.
pub const TOO_LARGE: CallError = CallError(-263);
/// The running image is not confirmed, so the other slot must be kept.
pub const UNCONFIRMED: CallError = CallError(-264);
/// The piece is not the next one of an update that has begun.
pub const OUT_OF_ORDER: CallError = CallError(-265);
/// The confirmed image is a production build, and this one is not.
pub const NOT_PRODUCTION: CallError = CallError(-266);
/// The image has the running one's version, and is not that image.
pub const SAME_VERSION: CallError = CallError(-267);
/// The image was built for the emulator.
pub const FOR_EMULATOR: CallError = CallError(-268);
/// The device's secret is bound to the chip's OTP, and the image was built without `secret.otp`.
pub const NEEDS_OTP: CallError = CallError(-272);

/// The running image and the device's state. Without slots, only `measurement`, `version` and
/// `device_id` are set.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(C)]
pub struct Status {
    /// The SHA-512 of the running image's manifest.
    pub measurement: [u8; 64],
    /// The running image's version.
    pub version: u64,
    /// Where it was booted from: see [`Provenance::slot`](crate::boot::Provenance::slot).
    pub slot: u32,
    /// 1 if it is confirmed.
    pub confirmed: u32,
    /// The other slot: [`Self::IDLE`], [`Self::READY`] or [`Self::FAILED`].
    pub other_slot: u32,
    /// How many of `keys` are in use.
    pub key_count: u32,
    /// Older images are refused.
    pub lowest_version: u64,
    /// The size of the largest image.
    pub slot_size: u64,
    /// Seconds left to confirm the running image before the board reboots; 0 if there is no limit.
    pub seconds_to_confirm: u64,
    /// A public name derived from the device's secret; zeros if it has none.
    pub device_id: [u8; 16],
    /// The Ed25519 keys that may sign an update.
    pub keys: [[u8; 32]; 8],
}

impl Status {
    /// No update waits there.
    pub const IDLE: u32 = 0;
    /// The next boot tries the image there.
    pub const READY: u32 = 1;
    /// The image there was tried and not confirmed.
    pub const FAILED: u32 = 2;
}
