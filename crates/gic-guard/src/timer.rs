//! Letting EL2's timer interrupt code that runs in the guest's place, such as a TEE.

use ravelin_hal::Registers;

use crate::registers::{PRIORITY, PRIORITY_MASK, SET_ENABLE, TIMER, VirtualControl};
use crate::{Gic, Hardware, SystemRegister, Version};

/// A priority mask that only the timer passes. Linux's interrupts and reserved ones are below it.
const TIMER_ONLY: u32 = 0x40;

/// Enables the timer's interrupt in the registers of a core's private interrupts. It is needed
/// before each use, because Linux disables the private interrupts that it does not know.
///
/// With a GICv2 and interruptible code, this one write does all that [`Gic::lend_core`] would, and
/// there is nothing to restore.
#[inline(always)]
pub fn enable_timer(mut private: impl Registers) {
    let (offset, bit) = SET_ENABLE.field(TIMER);
    private.write(offset, bit);
}

impl<H: Hardware> Gic<H> {
    /// Prepares this core to run other code than the guest's. The timer can interrupt that code,
    /// and unless it `is_interruptible`, the guest's interrupts cannot. `private` is what
    /// [`Self::enable_core`] returned on this core.
    ///
    /// Returns the guest's priority mask, for [`Self::restore_core`].
    #[inline]
    pub fn lend_core(&self, private: u64, is_interruptible: bool) -> u32 {
        let private = &mut self.hardware.frame(private);
        enable_timer(&mut *private);
        let guest_mask = match self.version {
            Version::V2 => self.interface_frame().read(PRIORITY_MASK),
            Version::V3 => {
                // Otherwise everything that borrows the core would share the virtual interface.
                self.set_traps(
                    VirtualControl::TRAP_COMMON::SET
                        + VirtualControl::TRAP_GROUP_0::SET
                        + VirtualControl::TRAP_GROUP_1::SET,
                );
                self.hardware.read(SystemRegister::PriorityMask) as u32
            }
        };
        if !is_interruptible {
            PRIORITY.set(private, TIMER, 0);
            self.set_priority_mask(TIMER_ONLY);
        }
        guest_mask
    }

    /// Undoes [`Self::lend_core`].
    #[inline]
    pub fn restore_core(&self, guest_mask: u32) {
        self.set_priority_mask(guest_mask);
        if self.version == Version::V3 {
            self.set_guest_traps();
        }
    }

    #[inline]
    fn set_priority_mask(&self, mask: u32) {
        match self.version {
            Version::V2 => self.interface_frame().write(PRIORITY_MASK, mask),
            Version::V3 => self
                .hardware
                .write(SystemRegister::PriorityMask, mask.into()),
        }
        self.hardware.barrier();
    }
}
