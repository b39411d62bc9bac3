//! Why a boot or an update fails.

use core::fmt;

use crate::CardError;

/// Why a boot or an update fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The card did not complete a transfer.
    Card,
    /// Sector 0 describes no slots.
    NoLayout,
    /// The card was written in another version of the format.
    UnknownFormat(u16),
    /// Neither copy of the state is intact.
    StateDamaged,
    /// The device has made a secret, and neither copy is intact.
    SecretDamaged,
    /// The secret was made in an emulator, and this is a board.
    EmulatorsSecret,
    /// The random source failed, so the device has no secret yet.
    NoEntropy,
    /// The image is refused.
    Image(ravelin_signed_image::Error),
    /// The confirmed image is a production build, and this one is not.
    NotProduction,
    /// The image has the confirmed one's version, and is not that image.
    SameVersion,
    /// The image was built for the emulator.
    ForEmulator,
    /// The image is larger than a slot.
    TooLarge,
    /// A slot holds another image than the one that was confirmed or booted.
    Replaced,
    /// No slot holds an image that boots.
    NothingToBoot,
    /// An update would overwrite the last good image.
    Unconfirmed,
    /// A piece is not the next whole sectors of an update that has begun.
    OutOfOrder,
}

impl From<CardError> for Error {
    fn from(_: CardError) -> Self {
        Self::Card
    }
}

impl From<ravelin_signed_image::Error> for Error {
    fn from(error: ravelin_signed_image::Error) -> Self {
        Self::Image(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Card => "the card did not complete a transfer",
            Self::NoLayout => "the card has no slots",
            Self::UnknownFormat(format) => {
                return write!(f, "the card is in format {format}, which is not known");
            }
            Self::StateDamaged => "both copies of the device's state are damaged",
            Self::SecretDamaged => "both copies of the device's secret are damaged",
            Self::EmulatorsSecret => "the card made its secret in the emulator",
            Self::NoEntropy => "the random number generator failed",
            Self::Image(error) => return error.fmt(f),
            Self::NotProduction => "the device takes only production builds",
            Self::SameVersion => "the confirmed image has the same version, and is a different one",
            Self::ForEmulator => "the image is for the emulator",
            Self::TooLarge => "the image is larger than the card's slots",
            Self::Replaced => "the image is not the one that was confirmed or booted",
            Self::NothingToBoot => "no slot holds an image that boots",
            Self::Unconfirmed => "the running image is not confirmed: confirm it or reboot first",
            Self::OutOfOrder => "the update was interrupted: start it again",
        })
    }
}

impl core::error::Error for Error {}
