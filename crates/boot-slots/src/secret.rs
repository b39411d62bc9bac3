//! The device's secret: made once, and kept twice.

use core::slice;

use ravelin_kdf::derive_sha512;
use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use crate::otp::{self, Otp, Rows};
use crate::record::{self, Tag};
use crate::{Card, Device, Error, SECTOR_SIZE, Sector};

const MAGIC: [u8; 8] = *b"RVLNSECR";
const SECRET_AT: core::ops::Range<usize> = 32..64;
/// A record that holds only a share of the secret. The other share is the key in the board's OTP.
const BOUND_MAGIC: [u8; 8] = *b"RVLNSOTP";
/// Where that record keeps a value by which it knows its board.
const BOARD_CHECK_AT: core::ops::Range<usize> = 64..80;

/// Stands for the secret on a new card. It is not zeros, which some flashing tools skip.
pub(crate) const BLANK: Sector = [0x5a; SECTOR_SIZE];

/// The secret from which a device derives its keys.
pub type Secret = [u8; 32];

/// The end of a secret that was made in an emulator. The mark is part of the secret, so a loader
/// that knows nothing of it still passes it on. 192 random bits remain.
const EMULATORS_MARK: [u8; 8] = *b"EMULATED";
/// How often a copy is read before it counts as lost.
const READ_ATTEMPTS: usize = 4;

/// Marks a new secret as made in an emulator, where a card is a file that may be flashed many times.
pub fn mark_as_emulators(secret: &mut Secret) {
    secret[size_of::<Secret>() - EMULATORS_MARK.len()..].copy_from_slice(&EMULATORS_MARK);
}

/// Whether a secret was made in an emulator, so that a board must not use it.
pub fn is_emulators(secret: &Secret) -> bool {
    secret.ends_with(&EMULATORS_MARK)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Intact,
    Blank,
    Torn,
    Unreadable,
}

impl<C: Card> Device<C> {
    /// Reads the secret into `secret`. If the device has none yet, `generate` makes it.
    ///
    /// No secret is given out before both copies have been written, and a damaged pair is never
    /// replaced. Call this before untrusted code runs, and then wipe the stack.
    pub fn secret(
        &mut self,
        secret: &mut Secret,
        generate: impl FnOnce(&mut Secret) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.secret_with_otp(secret, &mut (), generate)
    }

    /// Like [`Self::secret`], on a board that has OTP.
    ///
    /// Only a card that [uses it](crate::State::uses_otp) reads the OTP, and burns it only while it
    /// makes its secret. In another board such a card gives no secret, and nothing is changed.
    pub fn secret_with_otp(
        &mut self,
        secret: &mut Secret,
        otp: &mut impl Otp,
        generate: impl FnOnce(&mut Secret) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut key = Zeroizing::new(Rows::default());
        let places = self.layout.secret_copies();
        let mut sectors = Zeroizing::new([[0; SECTOR_SIZE]; 2]);
        let [first, second] = &mut *sectors;
        let copies = (
            self.read_copy(places[0], first)?,
            self.read_copy(places[1], second)?,
        );
        let record = match copies {
            (Condition::Intact, Condition::Intact) => first,
            (Condition::Intact, Condition::Blank) => {
                self.card.write(places[1], slice::from_ref(first))?;
                first
            }
            // A failed repair loses nothing, so the device carries on with one copy.
            (Condition::Intact, _) => {
                _ = self.card.write(places[1], slice::from_ref(first));
                first
            }
            (_, Condition::Intact) => {
                _ = self.card.write(places[0], slice::from_ref(second));
                second
            }
            // The second copy is written last, so while it is blank no secret has been in use.
            (_, Condition::Blank) => {
                first.fill(0);
                let mut fresh = Zeroizing::new([0; _]);
                generate(&mut fresh)?;
                first[SECRET_AT].copy_from_slice(&*fresh);
                let mut magic = MAGIC;
                // The key comes first, so that no card ever depends on an unfinished one.
                if self.state()?.uses_otp() {
                    otp::provision(otp, &mut key)?;
                    first[BOARD_CHECK_AT].copy_from_slice(&*board_check(&key, &*fresh));
                    magic = BOUND_MAGIC;
                }
                first[..size_of::<Tag>()].copy_from_slice(Tag::new(magic).as_bytes());
                record::seal(first);
                for place in places {
                    self.card.write(place, slice::from_ref(first))?;
                }
                first
            }
            (Condition::Unreadable, _) | (_, Condition::Unreadable) => return Err(Error::Card),
            _ => return Err(Error::SecretDamaged),
        };
        if record.starts_with(&BOUND_MAGIC) {
            otp.read(&mut key)?;
            return combine(record, &key, secret);
        }
        secret.copy_from_slice(&record[SECRET_AT]);
        Ok(())
    }

    /// A read may fail, or give wrong bytes, and then succeed.
    fn read_copy(&mut self, place: u32, sector: &mut Sector) -> Result<Condition, Error> {
        for _ in 1..READ_ATTEMPTS {
            if let whole @ (Condition::Intact | Condition::Blank) = self.read_once(place, sector)? {
                return Ok(whole);
            }
        }
        self.read_once(place, sector)
    }

    fn read_once(&mut self, place: u32, sector: &mut Sector) -> Result<Condition, Error> {
        Ok(if self.card.read(place, slice::from_mut(sector)).is_err() {
            Condition::Unreadable
        } else if record::is_intact(sector, MAGIC)? || record::is_intact(sector, BOUND_MAGIC)? {
            Condition::Intact
        } else if *sector == BLANK {
            Condition::Blank
        } else {
            Condition::Torn
        })
    }
}

/// Derives the secret from the card's share and the board's.
fn combine(record: &Sector, key: &Rows, secret: &mut Secret) -> Result<(), Error> {
    let share = &record[SECRET_AT];
    if record[BOARD_CHECK_AT] != *board_check(key, share) {
        return Err(Error::OtherBoard);
    }
    *secret = *derive_sha512(key.as_bytes(), b"ravelin otp secret\0", &[share]);
    if share.ends_with(&EMULATORS_MARK) {
        mark_as_emulators(secret);
    }
    Ok(())
}

fn board_check(key: &Rows, share: &[u8]) -> Zeroizing<[u8; 16]> {
    derive_sha512(key.as_bytes(), b"ravelin otp check\0", &[share])
}
