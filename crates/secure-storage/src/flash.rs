//! The back end for NOR flash.

use crate::{Error, Medium};
use embedded_storage::nor_flash::NorFlash;

/// Blocks on NOR flash, which is programmed once between erases.
///
/// The store's block size must be a multiple of the flash's erase size.
#[derive(Debug)]
pub struct FlashMedium<F>(pub F);

impl<F: NorFlash> FlashMedium<F> {
    /// Where a block starts and ends, unless that is past the end of the flash.
    fn locate(&self, block: u32, size: usize) -> Result<Option<(u32, u32)>, Error> {
        if !size.is_multiple_of(F::ERASE_SIZE) {
            return Err(Error::Unsupported);
        }
        let end = (u64::from(block) + 1) * size as u64;
        let end = u32::try_from(end).ok();
        let end = end.filter(|&end| end as usize <= self.0.capacity());
        Ok(end.map(|end| (end - size as u32, end)))
    }
}

impl<F: NorFlash> Medium for FlashMedium<F> {
    fn read(&mut self, block: u32, into: &mut [u8]) -> Result<(), Error> {
        let Some((start, _)) = self.locate(block, into.len())? else {
            into.fill(0xFF);
            return Ok(());
        };
        self.0.read(start, into).map_err(|_| Error::Io)
    }

    fn write(&mut self, block: u32, from: &[u8]) -> Result<(), Error> {
        let (start, end) = self.locate(block, from.len())?.ok_or(Error::NoSpace)?;
        // Even a block that reads as blank is erased: an interrupted erase leaves weak bits.
        self.0.erase(start, end).map_err(|_| Error::Io)?;
        self.0.write(start, from).map_err(|_| Error::Io)
    }
}
