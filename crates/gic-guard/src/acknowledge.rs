//! Serving reserved interrupts when the guest asks the GIC which interrupt has come.
//!
//! Outside the secure world there is no interrupt group to keep from the guest, so a reserved
//! interrupt enters the guest's vector like any other. The guest's acknowledgement then traps.

use ravelin_hal::Registers;

use crate::registers::*;
use crate::{Gic, Hardware, SystemRegister, Version};

/// The most reserved interrupts that one acknowledgement serves. The last of them is disabled.
pub const STORM: usize = 64;

/// How the owner of a reserved interrupt dealt with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Served {
    /// It handled the interrupt.
    Handled,
    /// It cannot handle any, so the interrupt is disabled.
    Failed,
    /// The guest has waited long enough, so the interrupt is disabled and no other is served.
    OutOfTime,
}

impl<H: Hardware> Gic<H> {
    /// Acknowledges interrupts until one is the guest's, and returns what the guest would have read.
    ///
    /// `serve` gets each, and returns `None` unless it is reserved. `on_disabled` is told of each
    /// reserved one that stays disabled until [`Guard::enable`](crate::Guard::enable).
    #[inline]
    pub fn acknowledge_for_guest(
        &self,
        mut serve: impl FnMut(u32) -> Option<Served>,
        mut on_disabled: impl FnMut(u32),
    ) -> u32 {
        for remaining in (0..STORM).rev() {
            let number = match self.version {
                Version::V2 => self.interface_frame().read(ACKNOWLEDGE),
                Version::V3 => self.hardware.read(SystemRegister::Acknowledge) as u32,
            };
            let Some(served) = serve(number) else {
                return number;
            };
            if served != Served::Handled || remaining == 0 {
                CLEAR_ENABLE.set(&mut self.distributor_frame(), number, 1);
                on_disabled(number);
            }
            self.end(number);
            if served == Served::OutOfTime {
                break;
            }
        }
        SPURIOUS
    }

    /// Drops the core's priority and deactivates the interrupt, which the guest may have made two steps.
    fn end(&self, number: u32) {
        let hardware = &self.hardware;
        if self.version == Version::V3 {
            hardware.write(SystemRegister::EndOfInterrupt, number.into());
            // It does nothing unless the guest has split the steps.
            return hardware.write(SystemRegister::Deactivate, number.into());
        }
        let mut interface = self.interface_frame();
        interface.write(END_OF_INTERRUPT, number);
        if INTERFACE_CONTROL
            .read(interface)
            .is_set(InterfaceControl::SPLIT_END)
        {
            hardware.frame(self.per_core + DEACTIVATE).write(0, number);
        }
    }
}
