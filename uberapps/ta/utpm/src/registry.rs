//! Keeps the [pins](crate::pins).
//!
//! Secure storage needs a supplicant, and sealing must work without one. So changes gather in
//! memory, and join the stored list only when a client asks for that.

use alloc::vec::Vec;

use ravelin_ta::system::Identity;
use ravelin_ta::{Error, Result};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::pins::{Id, MOST_PINS, Pin, UNLISTED};
use crate::{LONGEST_NAME, Pcrs};

/// The first byte of the stored list. Its pins follow.
const FORMAT: u8 = 1;

/// The changes that are not in the stored list.
#[derive(Default)]
pub(crate) struct Registry {
    noted: Vec<Pin>,
    /// With who asked, since the owner of a stored pin is not known until the list is read.
    forgotten: Vec<(Id, Identity)>,
}

/// Reads the stored list. No bytes are an empty list.
fn decode(stored: &[u8]) -> Result<&[Pin]> {
    match stored.split_first() {
        None => Ok(&[]),
        Some((&FORMAT, pins)) => <[Pin]>::ref_from_bytes(pins).or(Err(Error::BAD_FORMAT)),
        Some(_) => Err(Error::BAD_FORMAT),
    }
}

/// The bytes to store for a list.
pub(crate) fn encode(pins: &[Pin]) -> Vec<u8> {
    match pins {
        [] => Vec::new(),
        pins => [&[FORMAT], pins.as_bytes()].concat(),
    }
}

/// Adds a pin to a list, or gives its name to the one that is there.
fn insert(pins: &mut Vec<Pin>, pin: Pin) {
    if let Some(known) = pins.iter_mut().find(|known| known.id == pin.id) {
        if !pin.name().is_empty() {
            known.name = pin.name;
        }
    } else if pins.len() < MOST_PINS {
        pins.push(pin);
    } else if pins.iter().all(|known| known.id != UNLISTED) {
        pins.reserve_exact(1);
        pins.push(Pin::new_zeroed());
    }
}

impl Registry {
    pub fn note(&mut self, pin: Pin) {
        self.forgotten.retain(|(id, _)| *id != pin.id);
        insert(&mut self.noted, pin);
    }

    /// Notes a resealed blob's pin in place of the original's.
    pub fn replace(&mut self, old: Id, mut pin: Pin, client: &Identity) {
        if let Some(known) = self.noted.iter().find(|known| known.id == old) {
            pin.name = known.name;
        }
        self.forget(old, client);
        self.note(pin);
    }

    /// Any client may name a pin that has no name yet, since a TA's blobs are in its clients' files.
    pub fn name(&mut self, id: Id, name: &[u8], client: &Identity) -> Result {
        let is_text = str::from_utf8(name).is_ok_and(|name| !name.contains(char::is_control));
        if !is_text || name.len() > LONGEST_NAME {
            return Err(Error::BAD_PARAMETERS);
        }
        let pin = self.noted.iter_mut().find(|pin| pin.id == id);
        if let Some(pin) = pin.filter(|pin| pin.name().is_empty() || pin.is_managed_by(client)) {
            pin.name.fill(0);
            pin.name[..name.len()].copy_from_slice(name);
        }
        Ok(())
    }

    pub fn forget(&mut self, id: Id, client: &Identity) {
        self.noted
            .retain(|pin| pin.id != id || !pin.is_managed_by(client));
        // Losing the oldest request leaves a pin in place, which errs on the safe side.
        if self.forgotten.len() > MOST_PINS {
            self.forgotten.remove(0);
        }
        self.forgotten.push((id, *client));
    }

    /// The stored list with the changes, less the new pins that `is_wanted` refuses.
    pub fn merged(&self, stored: &[u8], is_wanted: impl Fn(&Pin) -> bool) -> Result<Vec<Pin>> {
        let is_kept = |pin: &&Pin| {
            let mut requests = self.forgotten.iter();
            !requests.any(|(id, client)| *id == pin.id && pin.is_managed_by(client))
        };
        let mut pins = Vec::with_capacity(MOST_PINS + 1);
        pins.extend(decode(stored)?.iter().filter(is_kept));
        for pin in self.noted.iter().filter(|pin| is_wanted(pin)) {
            insert(&mut pins, *pin);
        }
        Ok(pins)
    }

    /// Drops the changes, once the pins that open under this boot are stored.
    pub fn settle(&mut self, pcrs: &Pcrs) {
        self.noted.retain(|pin| !pin.opens_under(pcrs));
        self.forgotten.clear();
    }
}
