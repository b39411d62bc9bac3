//! The boot measurements. Sealed data depends on these, so they never change.

use alloc::format;
use alloc::vec::Vec;

use ravelin_signed_image::{Kind, Unverified, digest};

use crate::{Event, Events, MANIFEST_PCR, PCRS, Pcrs, extend, sha256};

/// The PCR of the signer, the board and the production mark, which most updates leave alone.
const ORIGIN: usize = 5;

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
    record(ORIGIN, "signer", &[image.named_signer()]);
    record(ORIGIN, "board", &[image.board().as_bytes()]);
    record(
        ORIGIN,
        "production mark",
        &[&[image.is_production().into()]],
    );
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

/// The PCRs that a log leads to.
pub fn replay(log: &[u8]) -> Pcrs {
    let mut pcrs = [[0; 32]; PCRS];
    Events(log).for_each(|event| extend(&mut pcrs[event.pcr()], event.digest()));
    pcrs
}
