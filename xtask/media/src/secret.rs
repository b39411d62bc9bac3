//! The secret of a card that is about to run in the emulator.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use ravelin_boot_slots::{Device, mark_as_emulators};
use ravelin_rpi3_common::emulator::MAKING_A_SECRET;
use ravelin_tool_host::private;

use super::disk::Disk;

/// Gives a card that has no secret yet one that is marked as the emulator's, if its `loader` would
/// make an unmarked one. Returns whether it did.
pub fn make_emulators_secret(path: &Path, loader: &[u8]) -> Result<bool> {
    if memchr::memmem::find(loader, MAKING_A_SECRET.as_bytes()).is_some() {
        return Ok(false);
    }
    let context = || format!("cannot use the card {}", path.display());
    let file = File::options().read(true).write(true).open(path);
    let mut device = Device::open(Disk(file.with_context(context)?)).with_context(context)?;
    let (mut fresh, mut is_new) = (private::random_secret()?, false);
    mark_as_emulators(&mut fresh);
    let outcome = device.secret(&mut [0; _], |secret| {
        (*secret, is_new) = (fresh, true);
        Ok(())
    });
    // A secret that is damaged is the loader's to report.
    if is_new {
        outcome.with_context(context)?;
    }
    Ok(is_new)
}

#[cfg(test)]
mod tests {
    use ravelin_boot_slots::{Error, Secret, is_emulators};
    use ravelin_signed_image::{Builder, SecretKey, sign};

    use super::super::disk::{NewDisk, Table};
    use super::*;

    const OLD_LOADER: &[u8] = b"making the device's secret";

    fn new_card(path: &Path) {
        let (key, layout) = (
            SecretKey::from_seed(&[1; 32]),
            ravelin_boot_slots::Layout::new(1).unwrap(),
        );
        let mut image = Builder::new("rpi3", 1).build().unwrap();
        sign(&mut image, &key).unwrap();
        let image = ravelin_tool_signing::verify(&image, &key.public()).unwrap();
        let mut new = NewDisk::create(path, layout.end()).unwrap();
        new.write_slots(Table::new(), layout, &image).unwrap();
        new.finish().unwrap();
    }

    /// The card's secret, after a boot that would make `fresh` if the card had none.
    fn boot(path: &Path, fresh: Option<Secret>) -> Option<Secret> {
        let file = File::options().read(true).write(true).open(path).unwrap();
        let (mut device, mut secret) = (Device::open(Disk(file)).unwrap(), [0; _]);
        let generate = |into: &mut Secret| fresh.map(|it| *into = it).ok_or(Error::NoEntropy);
        device.secret(&mut secret, generate).ok().map(|()| secret)
    }

    #[test]
    fn only_a_blank_card_with_an_old_loader_is_given_a_marked_secret() {
        let directory = tempfile::tempdir().unwrap();
        let [blank, used] = ["blank", "used"].map(|name| directory.path().join(name));
        new_card(&blank);
        assert!(!make_emulators_secret(&blank, MAKING_A_SECRET.as_bytes()).unwrap());
        assert_eq!(boot(&blank, None), None);
        assert!(make_emulators_secret(&blank, OLD_LOADER).unwrap());
        assert!(is_emulators(&boot(&blank, None).unwrap()));

        new_card(&used);
        boot(&used, Some([7; _]));
        assert!(!make_emulators_secret(&used, OLD_LOADER).unwrap());
        assert_eq!(boot(&used, None), Some([7; _]));
    }
}
