//! Selections of PCRs (`TPML_PCR_SELECTION`), and their digests.

use alloc::vec::Vec;

use crate::PCR_COUNT;
use crate::code::{Code, Result, require};
use crate::hash::{Hash, Hasher};
use crate::tpm::Tpm;
use crate::wire::{Reader, Writer};

pub(crate) const ALL_PCRS: u32 = (1 << PCR_COUNT) - 1;
pub(crate) const MASK_SIZE: u8 = 3;

/// Banks, each with a mask of PCRs.
pub(crate) struct Selection(pub Vec<(Hash, u32)>);

pub(crate) fn write_mask(mask: u32, out: &mut Vec<u8>) {
    out.u8(MASK_SIZE)
        .bytes(&mask.to_le_bytes()[..MASK_SIZE.into()]);
}

pub(crate) fn indices(mask: u32) -> impl Iterator<Item = u32> {
    (0..PCR_COUNT).filter(move |index| mask >> index & 1 == 1)
}

impl Selection {
    pub fn read(reader: &mut Reader) -> Result<Self> {
        let banks = reader.list(Hash::ALL.len() as u32, |reader| {
            let bank = Hash::read(reader)?;
            require(reader.u8()? == MASK_SIZE, Code::VALUE)?;
            let mask = [reader.u8()?, reader.u8()?, reader.u8()?, 0];
            Ok((bank, u32::from_le_bytes(mask)))
        });
        banks.map(Self)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.u32(self.0.len() as u32);
        (self.0.iter()).for_each(|&(bank, mask)| write_mask(mask, out.u16(bank as u16)));
    }
}

impl Tpm {
    /// Drops the PCRs of banks that do not exist.
    pub(crate) fn restrict(&self, selection: &mut Selection) {
        for (bank, mask) in &mut selection.0 {
            if !self.platform.banks().contains(bank) {
                *mask = 0;
            }
        }
    }

    /// Restricts the selection, and hashes the values of what remains.
    pub(crate) fn pcr_digest(&self, hash: Hash, selection: &mut Selection) -> Vec<u8> {
        self.restrict(selection);
        let mut hasher = Hasher::new(hash);
        for &(bank, mask) in &selection.0 {
            indices(mask).for_each(|index| hasher.update(self.platform.pcr(bank, index)));
        }
        hasher.finish()
    }

    pub(crate) fn pcr_updates(&self) -> u32 {
        self.platform.pcr_updates().wrapping_add(self.clears)
    }
}
