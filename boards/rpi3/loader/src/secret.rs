//! The device's secret: made from the hardware's random numbers, and handed to the hypervisor.

use ravelin_abi::boot::Provenance;
use ravelin_boot_slots::{Device, Error, Secret, Slot};
use ravelin_rpi3_common::random;
use ravelin_signed_image::digest;

use crate::card::SdCard;
use crate::machine::log;

/// Fills in the secret and its public name. Copies are left on the stack, for the caller to wipe.
#[inline(never)]
pub fn read(device: &mut Device<SdCard>, into: &mut Provenance) -> Result<(), Error> {
    let outcome = device.secret(&mut into.secret, generate);
    // The guest gets the controller and the card, so their buffers must hold something else.
    _ = device.read_slot(Slot::A, 0, &mut [[0; _]; 2]);
    outcome?;
    let name = digest([*b"ravelin device id, from its key:", into.secret].as_flattened());
    into.device_id = core::array::from_fn(|index| name[index]);
    Ok(())
}

/// After a failure the device boots without a secret, and the next boot tries again.
fn generate(secret: &mut Secret) -> Result<(), Error> {
    let mut raw = [0; 8 * size_of::<Secret>()];
    random::fill(&mut raw).ok_or(Error::NoEntropy)?;
    secret.copy_from_slice(&digest(&raw)[..size_of::<Secret>()]);
    log(format_args!("making the device's secret"));
    Ok(())
}
