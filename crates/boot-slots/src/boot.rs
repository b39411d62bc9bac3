//! The loader's choice of a slot.

use ravelin_signed_image::{Head, Manifest, Policy, Unverified};

use crate::{Card, Device, Error, Slot, State, Trial};

/// The part of a loader that knows where an image goes.
pub trait Loader<C> {
    /// Why an image cannot be loaded.
    type Error: From<Error>;
    /// An image that is ready to run.
    type Loaded;

    /// Reads the image's parts with [`Device::read_slot`], and checks each against `manifest`.
    fn load(
        &mut self,
        device: &mut Device<C>,
        slot: Slot,
        manifest: &Manifest<'_>,
    ) -> Result<Self::Loaded, Self::Error>;

    /// Hears why a slot is passed over.
    fn refused(&mut self, slot: Slot, error: Self::Error);

    /// Hears that the image in `slot` was tried by the last boot, and not confirmed.
    fn fell_back(&mut self, slot: Slot);
}

/// The image that a boot chose.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Booted<T> {
    /// Where it came from.
    pub slot: Slot,
    /// Whether it is the last good image.
    pub confirmed: bool,
    /// Whether it is a new image, which the next boot abandons unless it is confirmed. An image
    /// that stands in for a damaged one is neither confirmed nor on trial.
    pub on_trial: bool,
    /// What [`Loader::load`] made of it.
    pub loaded: T,
}

impl<C: Card> Device<C> {
    /// Loads a new image if one waits for its trial, and otherwise the confirmed one.
    ///
    /// If the confirmed image is damaged, the other slot is the last resort, under the same rules
    /// as an update.
    pub fn boot<L: Loader<C>>(
        &mut self,
        board: &str,
        loader: &mut L,
    ) -> Result<Booted<L::Loaded>, Error> {
        let mut stored = self.load()?;
        let confirmed = stored.state.confirmed_slot();
        let other = confirmed.other();
        let mut order = [confirmed, other];
        match stored.state.trial() {
            Trial::Ready => {
                // A trial that could not be recorded would repeat for ever.
                stored.state.set_trial(Trial::Started);
                match self.commit(&mut stored) {
                    Ok(()) => order.reverse(),
                    Err(error) => loader.refused(other, error.into()),
                }
            }
            Trial::Started => {
                loader.fell_back(other);
                self.record_failure();
            }
            // A card that can no longer be written still boots.
            _ if !stored.mirrored => _ = self.commit(&mut stored),
            _ => {}
        }
        for slot in order {
            let on_trial = slot == other && order[0] == other;
            match self.try_slot(slot, board, &stored.state, loader) {
                Ok(loaded) => {
                    let confirmed = slot == confirmed;
                    return Ok(Booted {
                        slot,
                        confirmed,
                        on_trial,
                        loaded,
                    });
                }
                Err(error) => loader.refused(slot, error),
            }
            if on_trial {
                self.record_failure();
            }
        }
        Err(Error::NothingToBoot)
    }

    /// Only status reports tell `Failed` from `Started`, so a write that fails changes no boot.
    fn record_failure(&mut self) {
        if let Ok(mut stored) = self.load() {
            stored.state.set_trial(Trial::Failed);
            _ = self.commit(&mut stored);
        }
    }

    fn try_slot<L: Loader<C>>(
        &mut self,
        slot: Slot,
        board: &str,
        state: &State,
        loader: &mut L,
    ) -> Result<L::Loaded, L::Error> {
        let mut head = Head::new();
        let manifest = self.read_manifest(slot, board, state, &mut head)?;
        if state.reuses_version(&manifest) {
            return Err(Error::SameVersion.into());
        }
        loader.load(self, slot, &manifest)
    }

    pub(crate) fn read_manifest<'h>(
        &mut self,
        slot: Slot,
        board: &str,
        state: &State,
        head: &'h mut Head,
    ) -> Result<Manifest<'h>, Error> {
        self.read_slot(slot, 0, head.bytes_mut().as_chunks_mut().0)?;
        if slot != state.confirmed_slot() {
            return state.admit(board, head);
        }
        // The confirmed image is known by its hash, because it may have revoked its own signer.
        let unverified = Unverified::parse(head.bytes())?;
        if !state.is_confirmed_image(&unverified) {
            return Err(Error::Replaced);
        }
        let signer = unverified.signer().copied();
        let keys = signer.as_slice();
        let policy = state.policy(board);
        Ok(head.verify(&Policy { keys, ..policy })?)
    }
}
