//! The secret of a card that is about to run in the emulator.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use ravelin_boot_slots::{Device, mark_as_emulators};
use ravelin_rpi3_common::emulator::MAKING_A_SECRET;

use super::disk::Disk;
use crate::device_secret;

/// Gives a card that has no secret yet one that is marked as the emulator's, if its `loader` would
/// make an unmarked one. Returns whether it did.
pub fn make_emulators_secret(path: &Path, loader: &[u8]) -> Result<bool> {
    if memchr::memmem::find(loader, MAKING_A_SECRET.as_bytes()).is_some() {
        return Ok(false);
    }
    let context = || format!("cannot use the card {}", path.display());
    let file = File::options().read(true).write(true).open(path);
    let mut device = Device::open(Disk(file.with_context(context)?)).with_context(context)?;
    let (mut fresh, mut is_new) = (device_secret::random()?, false);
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
