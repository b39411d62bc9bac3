//! Compares a device's quote with the image that it should have booted.

mod fleet;
mod image;
mod key;

use anyhow::{Result, bail, ensure};
use ravelin_signed_image::{Kind, PublicKey, Unverified};
use ravelin_utpm::quote::Quote;
use ravelin_utpm::{Event, Events, SECURE_BOOT_PCR, boot};

pub use self::fleet::{Identities, Images};
pub use self::image::AllowedImage;
pub use self::key::{public_key_der, read_key};

/// The identity of every device whose secret is zeros. In the first release, that was every
/// development build without a secret.
pub const SECRETLESS_IDENTITY: PublicKey =
    *b"\x4b\x74\x0f\xe5\x78\x52\xf8\x74\xb3\x21\xc9\xf1\x5b\x46\xac\xf5\
      \x02\x44\xbe\xa3\xa3\x40\x11\xb1\x9c\x9f\xbc\x2b\xea\x4c\xa2\xc9";

/// How many PCRs tell images apart. The next one only repeats a part of them, or is zero.
const COMPARED: usize = SECURE_BOOT_PCR;

/// Fails, and names what differs, unless the quote's boot PCRs are those of this image.
pub fn check_boot(quote: &Quote, image: &Unverified) -> Result<()> {
    let expected = boot::log(image);
    if quote.pcrs[..COMPARED] == boot::replay(&expected)[..COMPARED] {
        return Ok(());
    }
    let agrees = quote.pcrs[..COMPARED] == boot::replay(quote.log)[..COMPARED];
    ensure!(
        agrees,
        "its boot PCRs match neither the image nor its own log"
    );
    let [booted, expected] = [quote.log, &expected]
        .map(|log| Vec::from_iter(Events(log).filter(|event| event.pcr() < COMPARED)));
    let has_name =
        |events: &[Event], event: &Event| events.iter().any(|it| it.name() == event.name());
    let changed = expected
        .iter()
        .filter(|event| !booted.contains(event))
        .map(|event| {
            let how = if has_name(&booted, event) {
                "differs"
            } else {
                "only in the image"
            };
            (event, how)
        });
    let added = booted.iter().filter(|event| !has_name(&expected, event));
    let mut lines: Vec<_> = changed
        .chain(added.map(|event| (event, "only on the device")))
        .collect();
    // These two change with any other part. The manifest alone covers the parts' addresses.
    for name in [boot::MANIFEST_EVENT, &Kind::PCR_POLICY.to_string()] {
        if lines.len() > 1 {
            lines.retain(|(event, _)| !event.name().starts_with(name));
        }
    }
    lines.sort_by_key(|(event, _)| event.pcr());
    let line =
        |(event, how): (&Event, _)| format!("\n  PCR {}, {}: {how}", event.pcr(), event.name());
    bail!(
        "the device booted something else:{}",
        String::from_iter(lines.into_iter().map(line))
    )
}
