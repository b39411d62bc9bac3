//! Installs an image that arrives in pieces from untrusted code, and confirms the running one.

use ravelin_signed_image::{self as image, Checker, Digest, Head, Kind, MAX_HEAD_SIZE, Manifest};

use crate::{Card, Device, Error, SECTOR_SIZE, Sector, Slot, Trial};

struct Progress {
    size: usize,
    received: usize,
    checker: Checker,
}

/// The running system's side of an update.
///
/// Nothing is written to the card until the image's manifest has been verified, and the image is
/// not tried unless all of it matched. Any error ends the update.
pub struct Updater<'a> {
    board: &'a str,
    running: Slot,
    /// The running image's measurement, if it is known.
    measurement: Option<Digest>,
    head: Head,
    progress: Option<Progress>,
}

impl<'a> Updater<'a> {
    /// An updater for a system that was booted from the slot `running`.
    pub const fn new(board: &'a str, running: Slot) -> Self {
        Self {
            board,
            running,
            measurement: None,
            head: Head::new(),
            progress: None,
        }
    }

    /// Corrects the slot, in an updater that was made before it was known, as a `static` is.
    pub fn set_running(&mut self, running: Slot) {
        (self.running, self.progress) = (running, None);
    }

    /// Names the running image by its measurement, so that [`Self::confirm`] keeps no other.
    pub fn set_measurement(&mut self, measurement: Digest) {
        self.measurement = Some(measurement);
    }

    /// Starts to receive an image of `size` bytes, dropping any that is half received.
    pub fn begin(&mut self, device: &mut Device<impl Card>, size: u64) -> Result<(), Error> {
        self.progress = None;
        if device.state()?.confirmed_slot() != self.running {
            return Err(Error::Unconfirmed);
        }
        if size > device.layout.slot_size() {
            return Err(Error::TooLarge);
        }
        self.head.bytes_mut().fill(0);
        self.progress = Some(Progress {
            size: size as usize,
            received: 0,
            checker: Checker::new(),
        });
        Ok(())
    }

    /// Takes the next sectors of the image, which lie `offset` bytes into it.
    pub fn write(
        &mut self,
        device: &mut Device<impl Card>,
        offset: u64,
        mut sectors: &[Sector],
    ) -> Result<(), Error> {
        let mut progress = self.progress.take().ok_or(Error::OutOfOrder)?;
        let room = progress.size - progress.received;
        if offset != progress.received as u64 || size_of_val(sectors) > room {
            return Err(Error::OutOfOrder);
        }
        let head_size = progress.size.min(MAX_HEAD_SIZE);
        if progress.received < head_size {
            let wanted = (head_size - progress.received) / SECTOR_SIZE;
            let (start, rest) = sectors.split_at(wanted.min(sectors.len()));
            let start = start.as_flattened();
            self.head.bytes_mut()[progress.received..][..start.len()].copy_from_slice(start);
            progress.received += start.len();
            sectors = rest;
            if progress.received == head_size {
                self.accept_head(device, progress.size)?;
                let head = self.head.bytes()[..head_size].as_chunks().0;
                self.store(device, &mut progress.checker, head)?;
            }
        }
        if !sectors.is_empty() {
            self.store(device, &mut progress.checker, sectors)?;
            progress.received += size_of_val(sectors);
        }
        self.progress = Some(progress);
        Ok(())
    }

    /// Ends the update, so that the next boot tries it. Returns its version.
    pub fn finish(&mut self, device: &mut Device<impl Card>) -> Result<u64, Error> {
        let progress = self.progress.take().ok_or(Error::OutOfOrder)?;
        let manifest = self.head.manifest().ok_or(image::Error::Truncated)?;
        progress.checker.finish(&manifest)?;
        let mut stored = device.load()?;
        stored.state.set_trial(Trial::Ready);
        device.commit(&mut stored)?;
        Ok(manifest.version())
    }

    /// Keeps the running image: its version becomes the lowest allowed, and its key list, if it
    /// has one, replaces the trusted keys. Returns false if it was confirmed already.
    pub fn confirm(&mut self, device: &mut Device<impl Card>) -> Result<bool, Error> {
        let mut stored = device.load()?;
        let state = &mut stored.state;
        if state.confirmed_slot() == self.running {
            // An earlier call may have failed between the two copies.
            if !stored.mirrored {
                device.commit(&mut stored)?;
            }
            return Ok(false);
        }
        self.progress = None;
        let manifest = device.read_manifest(self.running, self.board, state, &mut self.head)?;
        // The card is read again here, and may not give what it gave the loader.
        if self.measurement.is_some_and(|it| it != manifest.digest()) {
            return Err(Error::Replaced);
        }
        if let Some(part) = manifest.find(Kind::KEY_LIST) {
            let mut sector = [[0; SECTOR_SIZE]];
            device.read_slot(self.running, part.offset(), &mut sector)?;
            let list = sector[0].get(..part.size());
            let list = list.ok_or(image::Error::BadKeyList)?;
            part.verify(list)?;
            state.set_keys(list)?;
        }
        // The first release installs and boots such an image, so it must be possible to keep one.
        let reuses_version = state.reuses_version(&manifest);
        state.confirm(self.running, &manifest);
        device.commit(&mut stored)?;
        if reuses_version {
            // That release's loader would also fall back to the image that this one replaces.
            _ = device.write_slot(self.running.other(), 0, &[[0; SECTOR_SIZE]]);
        }
        Ok(true)
    }

    /// Verifies the manifest, and withdraws the image that is about to be overwritten.
    fn accept_head(&mut self, device: &mut Device<impl Card>, size: usize) -> Result<(), Error> {
        let mut stored = device.load()?;
        // The copy that `begin` saw may have failed since.
        if stored.state.confirmed_slot() != self.running {
            return Err(Error::Unconfirmed);
        }
        let manifest = stored.state.admit(self.board, &mut self.head)?;
        // It has a shell and trusts a public test key, and the development key may have signed it.
        if manifest
            .find(Kind::PURPOSE)
            .is_some_and(|part| part.marks_emulator())
        {
            return Err(Error::ForEmulator);
        }
        if stored.state.reuses_version(&manifest) {
            return Err(Error::SameVersion);
        }
        check_size(&manifest, size)?;
        // Copies that differ are written too: the older one may still confirm the target slot.
        if stored.state.trial() != Trial::None || !stored.mirrored {
            stored.state.set_trial(Trial::None);
            device.commit(&mut stored)?;
        }
        Ok(())
    }

    fn store(
        &self,
        device: &mut Device<impl Card>,
        checker: &mut Checker,
        sectors: &[Sector],
    ) -> Result<(), Error> {
        let manifest = self.head.manifest().ok_or(Error::OutOfOrder)?;
        let offset = checker.position();
        checker.update(&manifest, sectors.as_flattened())?;
        device.write_slot(self.running.other(), offset, sectors)
    }
}

fn check_size(manifest: &Manifest<'_>, size: usize) -> Result<(), image::Error> {
    match size.cmp(&manifest.image_size()) {
        core::cmp::Ordering::Less => Err(image::Error::Truncated),
        core::cmp::Ordering::Equal => Ok(()),
        core::cmp::Ordering::Greater => Err(image::Error::Malformed),
    }
}
