//! A card that loses power, and a device's software around it.
#![allow(missing_docs, reason = "only tests use it")]

use std::collections::{BTreeMap, BTreeSet};

use ravelin_boot_slots::*;
use ravelin_signed_image::{
    Builder, Image, Kind, Manifest, NewPart, Policy, SecretKey, Unverified, sign,
};

pub const BOARD: &str = "rpi3";
const ERASE_UNIT: u32 = 8192;

/// What a power cut leaves of the sector that was being written.
#[derive(Clone, Copy, Debug)]
pub enum Tear {
    Untouched,
    Written,
    FirstBytes(usize),
    Zeroed,
    Unreadable,
    WholeUnitErased,
}

#[derive(Clone, Default)]
pub struct ModelCard {
    pub sectors: BTreeMap<u32, Sector>,
    pub unreadable: BTreeSet<u32>,
    /// How many more sectors are written before the power goes, and how it goes.
    pub cut: Option<(usize, Tear)>,
    pub off: bool,
    pub writes: usize,
    pub touched: BTreeSet<u32>,
}

impl ModelCard {
    pub fn sector(&mut self, number: u32) -> &mut Sector {
        self.sectors.entry(number).or_insert([0; _])
    }

    fn tear(&mut self, number: u32, new: &Sector, tear: Tear) {
        match tear {
            Tear::Untouched => {}
            Tear::Written => *self.sector(number) = *new,
            Tear::FirstBytes(count) => self.sector(number)[..count].copy_from_slice(&new[..count]),
            Tear::Zeroed => self.sector(number).fill(0),
            Tear::Unreadable => _ = self.unreadable.insert(number),
            Tear::WholeUnitErased => {
                self.sector(number);
                let start = number - number % ERASE_UNIT;
                for (_, sector) in self.sectors.range_mut(start..start + ERASE_UNIT) {
                    sector.fill(0xff);
                }
            }
        }
    }
}

impl Card for ModelCard {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        for (number, sector) in (first..).zip(into) {
            self.touched.insert(number);
            if self.off || self.unreadable.contains(&number) {
                return Err(CardError);
            }
            *sector = self.sectors.get(&number).copied().unwrap_or([0; _]);
        }
        Ok(())
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        for (number, sector) in (first..).zip(from) {
            self.touched.insert(number);
            match &mut self.cut {
                _ if self.off => return Err(CardError),
                &mut Some((0, tear)) => {
                    self.tear(number, sector, tear);
                    self.off = true;
                    return Err(CardError);
                }
                Some((left, _)) => *left -= 1,
                None => {}
            }
            self.unreadable.remove(&number);
            *self.sector(number) = *sector;
            self.writes += 1;
        }
        Ok(())
    }
}

pub fn key(seed: u8) -> SecretKey {
    SecretKey::from_seed(&[seed; 32])
}

pub fn layout() -> Layout {
    Layout::new(4 << 20).unwrap()
}

/// An image that is a little longer than its head, signed by key `signer`, that trusts `keys`.
pub fn release(version: u64, signer: u8, keys: &[u8]) -> Vec<u8> {
    let code = NewPart::new(Kind::HYPERVISOR, "el2", vec![version as u8; 9000]);
    let mut builder = Builder::new(BOARD, version).part(code);
    if !keys.is_empty() {
        let list: Vec<u8> = keys.iter().flat_map(|&seed| key(seed).public()).collect();
        builder = builder.part(NewPart::new(Kind::KEY_LIST, "", list));
    }
    let mut image = builder.build().unwrap();
    sign(&mut image, &key(signer)).unwrap();
    image
}

/// A card as the factory leaves it.
pub fn flashed(image: &[u8]) -> ModelCard {
    let policy = Policy {
        board: BOARD,
        keys: &[*Unverified::parse(image).unwrap().signer().unwrap()],
        lowest_version: 0,
    };
    let mut card = ModelCard::default();
    layout().write_to(card.sector(0));
    let image = Image::verify(image, &policy).unwrap();
    Device::open(&mut card).unwrap().format(&image).unwrap();
    card.writes = 0;
    card
}

struct VersionLoader;

impl<C: Card> Loader<C> for VersionLoader {
    type Error = Error;
    type Loaded = u64;

    fn load(
        &mut self,
        device: &mut Device<C>,
        slot: Slot,
        manifest: &Manifest<'_>,
    ) -> Result<u64, Error> {
        let mut bytes = vec![0; manifest.image_size()];
        device.read_slot(slot, 0, bytes.as_chunks_mut().0)?;
        Image::with_manifest(*manifest, &bytes)?;
        Ok(manifest.version())
    }

    fn refused(&mut self, _: Slot, _: Error) {}

    fn fell_back(&mut self, _: Slot) {}
}

/// A booted device.
pub struct System<'a> {
    pub device: Device<&'a mut ModelCard>,
    pub updater: Updater<'static>,
    pub version: u64,
    pub confirmed: bool,
}

pub fn boot(card: &mut ModelCard) -> Result<System<'_>, Error> {
    let mut device = Device::open(card)?;
    let booted = device.boot(BOARD, &mut VersionLoader)?;
    Ok(System {
        device,
        updater: Updater::new(BOARD, booted.slot),
        version: booted.loaded,
        confirmed: booted.confirmed,
    })
}

impl System<'_> {
    pub fn install(&mut self, image: &[u8]) -> Result<u64, Error> {
        const PIECE: usize = 5;
        self.updater.begin(&mut self.device, image.len() as u64)?;
        for (index, piece) in image.as_chunks().0.chunks(PIECE).enumerate() {
            let offset = (index * PIECE * SECTOR_SIZE) as u64;
            self.updater.write(&mut self.device, offset, piece)?;
        }
        self.updater.finish(&mut self.device)
    }

    pub fn confirm(&mut self) -> Result<bool, Error> {
        self.updater.confirm(&mut self.device)
    }

    /// The device's secret. If it has to make one, every byte is `entropy`.
    pub fn secret(&mut self, entropy: u8) -> Result<Secret, Error> {
        let mut secret = [0; _];
        self.device.secret(&mut secret, |fresh| {
            fresh.fill(entropy);
            Ok(())
        })?;
        Ok(secret)
    }

    pub fn state(&mut self) -> State {
        self.device.state().unwrap()
    }
}
