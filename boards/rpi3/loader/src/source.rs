//! Finding an image, and verifying it.

use core::ops::Range;

use ravelin_abi::boot::{BootRecord, LoaderSettings};
use ravelin_arch::{mmu, now};
use ravelin_rpi3_common::BOARD;
use ravelin_rpi3_common::handover::Handover;
use ravelin_signed_image::{self as image, Image, Policy};

use crate::machine::{SETTINGS, fatal, log};
use crate::slots;

/// Puts a verified image's parts in place, fills in the record, and returns the entry point.
pub type Place<'a> = &'a dyn Fn(&Image<'_>, &mut BootRecord) -> Result<u64, ravelin_loader::Error>;

/// Where the image that came with the loader lies. A card's loader has none, so this is empty.
pub fn embedded_image() -> Range<u64> {
    let start = mmu::image().start + LoaderSettings::IMAGE_OFFSET;
    start..start.saturating_add(SETTINGS.image_size.get())
}

/// Gives `place` the image that came with the loader, or else one from the card's slots.
pub fn load(ram_end: u64, handover: &mut Handover, place: Place<'_>) -> u64 {
    let Range { start, end } = embedded_image();
    let space = start..ram_end.max(start);
    if start == end {
        return slots::load(space, handover, place);
    }
    let size = (end.min(space.end) - start) as usize;
    // SAFETY: `size` stops at the end of RAM, which is mapped. The plan puts every part above these
    // bytes, so nothing writes them while the slice lives.
    let bytes = unsafe { core::slice::from_raw_parts(start as *const u8, size) };
    let policy = Policy {
        board: BOARD,
        keys: &[SETTINGS.key],
        lowest_version: 0,
    };
    let image = timed(|| Image::verify(bytes, &policy)).unwrap_or_else(|error| {
        fatal(format_args!("the image in kernel8.img is refused: {error}"))
    });
    place(&image, &mut handover.record).unwrap_or_else(|error| fatal(format_args!("{error}")))
}

/// Runs a verification, and logs what it took if it succeeds.
pub fn timed<'a>(
    verify: impl FnOnce() -> Result<Image<'a>, image::Error>,
) -> Result<Image<'a>, image::Error> {
    let start = now();
    let image = verify()?;
    let microseconds = (now() - start).as_micros() as u64;
    let (version, size) = (image.manifest().version(), image.bytes().len());
    log(format_args!(
        "verified version {version}, {size} bytes in {microseconds} us"
    ));
    Ok(image)
}
