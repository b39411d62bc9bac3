//! The boot measurements. Sealed data depends on these, so they never change.

use alloc::format;
use alloc::vec::Vec;

use ravelin_signed_image::{Kind, PublicKey, Unverified, digest};

use crate::{Event, Events, MANIFEST_PCR, ORIGIN_PCR, PCRS, Pcrs, SECURE_BOOT_PCR, extend, sha256};

/// The name of the event that measures that manifest.
pub const MANIFEST_EVENT: &str = "manifest";

fn pcr_of(kind: Kind) -> usize {
    match kind {
        Kind::TEE => 1,
        Kind::GUEST_KERNEL => 2,
        Kind::INITRAMFS => 3,
        Kind::COMMAND_LINE | Kind::DEVICE_TREE => 4,
        _ => 0,
    }
}

/// The event log of booting this image.
pub fn log(image: &Unverified) -> Vec<u8> {
    log_once_signed(image, image.named_signer())
}

/// The event log that this image will have once `signer` has signed it.
pub fn log_once_signed(image: &Unverified, signer: &PublicKey) -> Vec<u8> {
    let mut log = Vec::new();
    let mut record = |pcr, name: &str, pieces: &[&[u8]]| {
        // An image's names are short, and have no control characters.
        Event::new(pcr, sha256(pieces), name).inspect(|event| event.append_to(&mut log));
    };
    for part in image.parts() {
        let (kind, name) = (part.kind(), format!("{} {}", part.kind(), part.name()));
        let pieces = [
            &kind.0.to_le_bytes(),
            &part.digest()[..],
            part.name().as_bytes(),
        ];
        record(pcr_of(kind), name.trim_end(), &pieces);
    }
    for pcr in [ORIGIN_PCR, SECURE_BOOT_PCR] {
        record(pcr, "signer", &[signer]);
        record(pcr, "board", &[image.board().as_bytes()]);
        record(pcr, "production mark", &[&[image.is_production().into()]]);
    }
    let version = image.version();
    record(
        MANIFEST_PCR,
        &format!("version {version}"),
        &[&version.to_le_bytes()],
    );
    record(
        MANIFEST_PCR,
        MANIFEST_EVENT,
        &[&digest(image.signed_bytes())],
    );
    log
}

/// The PCRs after booting this image.
pub fn pcrs(image: &Unverified) -> Pcrs {
    replay(&log(image))
}

/// The PCRs that a log leads to.
pub fn replay(log: &[u8]) -> Pcrs {
    let mut pcrs = [[0; 32]; PCRS];
    Events(log).for_each(|event| extend(&mut pcrs[event.pcr()], event.digest()));
    pcrs
}
