//! A card with slots, and the atomic change of its state.

use core::slice;

use ravelin_signed_image::{Image, Kind};

use crate::{Card, Error, Layout, RollbackRecord, SECTOR_SIZE, Sector, Slot, State};

/// A card with slots. It caches nothing, so a failed write cannot leave it out of step.
pub struct Device<C> {
    pub(crate) card: C,
    pub(crate) layout: Layout,
}

/// The state as the card holds it.
pub(crate) struct Stored {
    pub state: State,
    /// The copy to write first. The other holds `state`, and survives if that write is torn.
    spare: usize,
    /// Whether both copies hold `state`.
    pub mirrored: bool,
}

impl<C: Card> Device<C> {
    /// A card whose layout is known.
    pub fn new(card: C, layout: Layout) -> Self {
        Self { card, layout }
    }

    /// Reads the layout from the card.
    pub fn open(mut card: C) -> Result<Self, Error> {
        let layout = Layout::parse(&read_sector(&mut card, 0)?)?;
        Ok(Self { card, layout })
    }

    /// Where things lie on the card.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Makes a new device: `image` is confirmed in slot A, and there is no secret.
    ///
    /// It trusts the image's key list, or else its signer. Sector 0 is left to the caller.
    pub fn format(&mut self, image: &Image<'_>) -> Result<(), Error> {
        let manifest = image.manifest();
        if image.bytes().len() as u64 > self.layout.slot_size() {
            return Err(Error::TooLarge);
        }
        let mut state = State::blank(manifest.find(Kind::OTP).is_some());
        state.confirm(Slot::A, manifest);
        let list = image.find(Kind::KEY_LIST);
        state.set_keys(list.map_or(manifest.signer(), |(_, list)| list))?;

        self.write_slot(Slot::A, 0, image.bytes().as_chunks().0)?;
        self.write_slot(Slot::B, 0, &[[0; SECTOR_SIZE]])?;
        for copy in self.layout.secret_copies() {
            self.card.write(copy, &[crate::secret::BLANK])?;
        }
        for copy in self.layout.state_copies() {
            self.card.write(copy, &[state.encode()])?;
        }
        Ok(())
    }

    /// Reads the state. The secret's sectors are not touched.
    pub fn state(&mut self) -> Result<State, Error> {
        Ok(self.load()?.state)
    }

    /// Replaces the rollback record. After an error the card holds the old one or the new one.
    pub fn set_rollback_record(&mut self, record: &RollbackRecord) -> Result<(), Error> {
        let mut stored = self.load()?;
        stored.state.set_rollback_record(record);
        self.commit(&mut stored)
    }

    pub(crate) fn load(&mut self) -> Result<Stored, Error> {
        let mut error = Error::StateDamaged;
        let mut copies = [None, None];
        for (copy, sector) in copies.iter_mut().zip(self.layout.state_copies()) {
            // A card may answer a read of a torn sector with an error.
            match read_sector(&mut self.card, sector) {
                Ok(bytes) => *copy = State::decode(&bytes)?,
                Err(failure) => error = failure,
            }
        }
        let sequence = |copy: usize| copies[copy].as_ref().map(State::sequence);
        let newest = usize::from(sequence(1) > sequence(0));
        Ok(Stored {
            mirrored: copies[0] == copies[1],
            spare: 1 - newest,
            state: copies[newest].take().ok_or(error)?,
        })
    }

    /// Writes both copies in turn, so that losing one later cannot undo a change that succeeded.
    pub(crate) fn commit(&mut self, stored: &mut Stored) -> Result<(), Error> {
        stored.state.advance();
        let sector = stored.state.encode();
        let copies = self.layout.state_copies();
        for copy in [stored.spare, 1 - stored.spare] {
            self.card.write(copies[copy], &[sector])?;
        }
        Ok(())
    }

    /// Reads from `slot`, starting `offset` bytes into it, which is a whole number of sectors.
    pub fn read_slot(
        &mut self,
        slot: Slot,
        offset: usize,
        into: &mut [Sector],
    ) -> Result<(), Error> {
        let first = self.locate(slot, offset, into.len())?;
        Ok(self.card.read(first, into)?)
    }

    pub(crate) fn write_slot(
        &mut self,
        slot: Slot,
        offset: usize,
        from: &[Sector],
    ) -> Result<(), Error> {
        let first = self.locate(slot, offset, from.len())?;
        Ok(self.card.write(first, from)?)
    }

    fn locate(&self, slot: Slot, offset: usize, count: usize) -> Result<u32, Error> {
        let range = self.layout.slot(slot);
        let index = offset / SECTOR_SIZE;
        if !offset.is_multiple_of(SECTOR_SIZE) {
            return Err(Error::OutOfOrder);
        }
        if index + count > range.len() {
            return Err(Error::TooLarge);
        }
        Ok(range.start + index as u32)
    }
}

fn read_sector(card: &mut impl Card, number: u32) -> Result<Sector, Error> {
    let mut sector = [0; SECTOR_SIZE];
    card.read(number, slice::from_mut(&mut sector))?;
    Ok(sector)
}
