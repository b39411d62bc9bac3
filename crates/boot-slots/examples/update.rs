//! Makes a device on a card in memory, and installs an update on it.

use std::collections::HashMap;
use std::error::Error;

use ravelin_boot_slots::{Card, CardError, Device, Layout, Sector, Slot, Updater};
use ravelin_signed_image::{Builder, Image, Kind, NewPart, Policy, SecretKey, sign};

#[derive(Default)]
struct MemoryCard(HashMap<u32, Sector>);

impl Card for MemoryCard {
    fn read(&mut self, first: u32, into: &mut [Sector]) -> Result<(), CardError> {
        for (number, sector) in (first..).zip(into) {
            *sector = self.0.get(&number).copied().unwrap_or([0; _]);
        }
        Ok(())
    }

    fn write(&mut self, first: u32, from: &[Sector]) -> Result<(), CardError> {
        self.0.extend((first..).zip(from.iter().copied()));
        Ok(())
    }
}

fn release(key: &SecretKey, version: u64) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut image = Builder::new("my-board", version)
        .part(NewPart::new(Kind::APPLICATION, "blink", *b"code"))
        .build()?;
    sign(&mut image, key)?;
    Ok(image)
}

fn main() -> Result<(), Box<dyn Error>> {
    let key = SecretKey::from_seed(&[7; 32]);
    let policy = Policy {
        board: "my-board",
        keys: &[key.public()],
        lowest_version: 0,
    };
    let layout = Layout::new(4 << 20).ok_or("no such layout")?;
    let mut device = Device::new(MemoryCard::default(), layout);
    device.format(&Image::verify(&release(&key, 1)?, &policy)?)?;

    let update = release(&key, 2)?;
    let mut updater = Updater::new("my-board", Slot::A);
    updater.begin(&mut device, update.len() as u64)?;
    updater.write(&mut device, 0, update.as_chunks().0)?;
    let version = updater.finish(&mut device)?;
    println!("version {version} is {:?}", device.state()?.trial());
    Ok(())
}
