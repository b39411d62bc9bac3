//! The device's secret: made once, and kept twice.

use core::slice;

use zerocopy::IntoBytes;
use zeroize::Zeroizing;

use crate::record::{self, Tag};
use crate::{Card, Device, Error, SECTOR_SIZE, Sector};

const MAGIC: [u8; 8] = *b"RVLNSECR";
const SECRET_AT: core::ops::Range<usize> = 32..64;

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
                first[..size_of::<Tag>()].copy_from_slice(Tag::new(MAGIC).as_bytes());
                let mut fresh = Zeroizing::new([0; _]);
                generate(&mut fresh)?;
                first[SECRET_AT].copy_from_slice(&*fresh);
                record::seal(first);
                for place in places {
                    self.card.write(place, slice::from_ref(first))?;
                }
                first
            }
            (Condition::Unreadable, _) | (_, Condition::Unreadable) => return Err(Error::Card),
            _ => return Err(Error::SecretDamaged),
        };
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
        } else if record::is_intact(sector, MAGIC)? {
            Condition::Intact
        } else if *sector == BLANK {
            Condition::Blank
        } else {
            Condition::Torn
        })
    }
}
