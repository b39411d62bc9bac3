//! Why a boot or an update fails.

use crate::CardError;

/// Why a boot or an update fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The card did not complete a transfer.
    #[error("the card did not complete a transfer")]
    Card,
    /// Sector 0 describes no slots.
    #[error("the card has no slots")]
    NoLayout,
    /// The card was written in another version of the format.
    #[error("the card is in format {0}, which is not known")]
    UnknownFormat(u16),
    /// Neither copy of the state is intact.
    #[error("both copies of the device's state are damaged")]
    StateDamaged,
    /// The device has made a secret, and neither copy is intact.
    #[error("both copies of the device's secret are damaged")]
    SecretDamaged,
    /// The secret was made in an emulator, and this is a board.
    #[error("the card made its secret in the emulator")]
    EmulatorsSecret,
    /// The random source failed, so the device has no secret yet.
    #[error("the random number generator failed")]
    NoEntropy,
    /// The OTP cannot be read, or does not take what is burned.
    #[error("the board's OTP cannot be read or burned")]
    OtpFailed,
    /// The OTP holds something other than a key of ours.
    #[error("the board's OTP holds other data")]
    OtpInUse,
    /// The secret is bound to a key that this board's OTP does not hold.
    #[error("the card belongs to another board")]
    OtherBoard,
    /// The secret is bound to the OTP, and the image does not promise to keep that from its guest.
    #[error("the device takes only images that are built with secret.otp")]
    NeedsOtp,
    /// The image is refused.
    #[error(transparent)]
    Image(#[from] ravelin_signed_image::Error),
    /// The confirmed image is a production build, and this one is not.
    #[error("the device takes only production builds")]
    NotProduction,
    /// The image has the confirmed one's version, and is not that image.
    #[error("the confirmed image has the same version, and is a different one")]
    SameVersion,
    /// The image was built for the emulator.
    #[error("the image is for the emulator")]
    ForEmulator,
    /// The image is larger than a slot.
    #[error("the image is larger than the card's slots")]
    TooLarge,
    /// A slot holds another image than the one that was confirmed or booted.
    #[error("the image is not the one that was confirmed or booted")]
    Replaced,
    /// No slot holds an image that boots.
    #[error("no slot holds an image that boots")]
    NothingToBoot,
    /// An update would overwrite the last good image.
    #[error("the running image is not confirmed: confirm it or reboot first")]
    Unconfirmed,
    /// A piece is not the next whole sectors of an update that has begun.
    #[error("the update was interrupted: start it again")]
    OutOfOrder,
}

impl From<CardError> for Error {
    fn from(_: CardError) -> Self {
        Self::Card
    }
}
