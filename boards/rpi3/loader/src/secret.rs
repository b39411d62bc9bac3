//! The device's secret: the card's own, or else the one that the emulator was given.
//!
//! These functions leave copies on the stack, which is wiped before the hypervisor starts.

use ravelin_abi::boot::Provenance;
use ravelin_boot_slots::{Device, Error, Secret, Slot, is_emulators, mark_as_emulators};
use ravelin_loader::{BootData, secret};
use ravelin_rpi3_common::handover::{Handover, Report};
use ravelin_rpi3_common::{emulator, random};
use ravelin_signed_image::digest;

use crate::card::SdCard;
use crate::machine::log;
use crate::otp::{self, CustomerOtp};

/// Hands over the secret in the firmware's device tree, and zeros it there.
///
/// A board ignores it, because its tree comes from a file that the guest can read.
#[inline(never)]
pub fn take_from_tree(
    boot_data: &mut [u8],
    into: &mut Provenance,
) -> Result<(), ravelin_loader::Error> {
    let BootData::Tree(tree) = BootData::parse(boot_data)? else {
        return Ok(());
    };
    if let Some(found) = secret::find(tree)? {
        if emulator::is_running() {
            hand_over(found, into);
        }
        let offset = found.as_ptr().addr() - boot_data.as_ptr().addr();
        boot_data[offset..][..size_of::<Secret>()].fill(0);
    }
    Ok(())
}

/// Gives the emulator the OTP in the firmware's device tree, and zeros it there. A board ignores it.
#[inline(never)]
pub fn restore_emulated_otp(boot_data: &mut [u8]) {
    if let Ok(BootData::Tree(tree)) = BootData::parse(boot_data)
        && let Some(rows) = secret::find_otp(tree)
    {
        if emulator::is_running() {
            otp::restore(rows);
        }
        let (offset, size) = (rows.as_ptr().addr() - boot_data.as_ptr().addr(), rows.len());
        boot_data[offset..][..size].fill(0);
    }
}

/// Hands over the card's secret, or else the reason why there is none. The device boots either way,
/// so that its owner can reach it.
#[inline(never)]
pub fn take_from_card(device: &mut Device<SdCard>, handover: &mut Handover) {
    let provenance = &mut handover.record.provenance;
    // Nothing stands in for a card's own secret.
    (provenance.secret, provenance.device_id) = ([0; _], [0; _]);
    let (mut secret, mut otp) = ([0; _], CustomerOtp::default());
    let mut outcome = device.secret_with_otp(&mut secret, &mut otp, generate);
    handover.report.uses_otp = otp.was_read.into();
    // The guest gets the controller and the card, so their buffers must hold something else.
    _ = device.read_slot(Slot::A, 0, &mut [[0; _]; 2]);
    if outcome.is_ok() && is_emulators(&secret) && !emulator::is_running() {
        outcome = Err(Error::EmulatorsSecret);
    }
    let Err(error) = outcome else {
        return hand_over(&secret, provenance);
    };
    log(format_args!("the device has no secret: {error}"));
    handover.report.no_secret = match error {
        Error::EmulatorsSecret => Report::MADE_IN_EMULATOR,
        Error::SecretDamaged => Report::DAMAGED,
        Error::OtherBoard => Report::OTHER_BOARD,
        Error::OtpInUse => Report::OTP_IN_USE,
        Error::OtpFailed => Report::OTP_FAILED,
        _ => 0,
    };
}

fn hand_over(secret: &Secret, into: &mut Provenance) {
    (into.secret, into.device_id) = (*secret, secret::device_id(secret));
}

/// After a failure the device boots without a secret, and the next boot tries again.
fn generate(secret: &mut Secret) -> Result<(), Error> {
    let mut raw = [0; 8 * size_of::<Secret>()];
    random::fill(&mut raw).ok_or(Error::NoEntropy)?;
    secret.copy_from_slice(&digest(&raw)[..size_of::<Secret>()]);
    if emulator::is_running() {
        mark_as_emulators(secret);
        log(format_args!("{}", emulator::MAKING_A_SECRET));
    } else {
        log(format_args!("making the device's secret"));
    }
    Ok(())
}
