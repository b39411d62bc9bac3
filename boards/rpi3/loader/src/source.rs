//! Finding an image, and verifying it.

use ravelin_arch::mmu;
use ravelin_rpi3_common::{BOARD, map};
use ravelin_signed_image::{Image, Policy};

use crate::machine::{SETTINGS, fatal};

/// The verified image, and the end of the memory that it and the loader take.
pub fn image(ram_end: u64) -> (Image<'static>, u64) {
    let start = mmu::image().start + map::IMAGE_OFFSET;
    let size = SETTINGS.image_size.get().min(ram_end.saturating_sub(start));
    // SAFETY: it is RAM, and the plan keeps every later write away from it.
    let bytes = unsafe { core::slice::from_raw_parts(start as *const u8, size as usize) };
    let policy = Policy {
        board: BOARD,
        keys: &[SETTINGS.key],
        lowest_version: 0,
    };
    match Image::verify(bytes, &policy) {
        Ok(image) => (image, start + size),
        Err(error) => fatal(format_args!("the image in kernel8.img is refused: {error}")),
    }
}
