//! Filters the guest's writes to the distributor, so that none touches a reserved interrupt.
//!
//! Linux writes every interrupt's fields as it boots, so a dropped field is not reported.

use core::ops::Range;

use ravelin_hal::Registers;

use crate::registers::*;
use crate::{Error, Version};

/// The offsets in the distributor at which writes must go through the [`Guard`].
pub const GUARDED: Range<u32> = SET_PENDING_BY_NUMBER..0xd80;

const SHARED: Range<u32> = 32..1020;
/// More urgent than Linux's interrupts, and less than EL2's timer.
const RESERVED_PRIORITY: u32 = 0x80;
const EVERY_CORE: u32 = 0xff;

/// What makes an interrupt pending. Each value is that of its field in GICD_ICFGR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Trigger {
    /// Its line is high.
    Level = 0,
    /// Its line has risen.
    Edge = 2,
}

/// The interrupts that are kept from the guest.
///
/// Its writes read a word and write it back, so they take `&mut self`: cores share it under a lock.
#[derive(Default)]
pub struct Guard {
    /// A bit for each interrupt.
    reserved: [u32; 32],
}

impl Guard {
    /// A guard with no interrupt reserved.
    pub const fn new() -> Self {
        Self { reserved: [0; _] }
    }

    /// Takes an interrupt from the guest, configures it and enables it.
    pub fn reserve(
        &mut self,
        distributor: &mut impl Registers,
        version: Version,
        number: u32,
        trigger: Trigger,
    ) -> Result<(), Error> {
        if !SHARED.contains(&number) {
            return Err(Error::NotShared(number));
        }
        self.reserved[number as usize / 32] |= 1 << (number % 32);
        TRIGGER.set(distributor, number, trigger as u32);
        match version {
            Version::V2 => TARGETS.set(distributor, number, EVERY_CORE),
            Version::V3 => GROUP.set(distributor, number, 1),
        }
        PRIORITY.set(distributor, number, RESERVED_PRIORITY);
        self.enable(distributor, number);
        Ok(())
    }

    /// Whether an interrupt is reserved.
    #[inline]
    pub fn is_reserved(&self, number: u32) -> bool {
        let word = self.reserved.get(number as usize / 32);
        word.is_some_and(|word| word & 1 << (number % 32) != 0)
    }

    /// Enables a reserved interrupt again, after
    /// [`Gic::acknowledge_for_guest`](crate::Gic::acknowledge_for_guest) has disabled it.
    pub fn enable(&self, distributor: &mut impl Registers, number: u32) {
        if self.is_reserved(number) {
            SET_ENABLE.set(distributor, number, 1);
        }
    }

    /// Carries out the guest's write of a word, less the fields of reserved interrupts.
    pub fn write(&mut self, distributor: &mut impl Registers, offset: u32, mut value: u32) {
        let offset = offset & !3;
        if let Some((array, first)) = Array::containing(offset) {
            let in_word = first..first + 32 / u32::from(array.width);
            let reserved = in_word.filter(|&number| self.is_reserved(number));
            let bits = reserved.fold(0, |bits, number| bits | array.field(number).1);
            value &= !bits;
            if !array.ignores_zero {
                value |= distributor.read(offset) & bits;
            }
        } else if matches!(offset, SET_PENDING_BY_NUMBER | CLEAR_PENDING_BY_NUMBER)
            && self.is_reserved(Interrupt::NUMBER.read(value))
        {
            return;
        }
        distributor.write(offset, value);
    }

    /// Carries out the guest's write of a byte, which sets one interrupt's priority or cores, unless
    /// that interrupt is reserved. Returns false if no such byte is at `offset`.
    pub fn write_byte(&mut self, distributor: &mut impl Registers, offset: u32, value: u8) -> bool {
        let Some((array @ Array { width: 8, .. }, number)) = Array::containing(offset) else {
            return false;
        };
        if !self.is_reserved(number) {
            array.set(distributor, number, value.into());
        }
        true
    }
}
