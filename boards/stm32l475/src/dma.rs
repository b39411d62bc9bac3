//! Checked calls that drive the DMA controllers, which the MPU does not restrain.

use ravelin_kage_trusted::Violation;
use ravelin_kage_trusted::program::Program;

/// `DMA_Transfer`: the values for a channel's registers.
#[derive(Clone, Copy, Debug, zerocopy::FromBytes)]
#[repr(C)]
pub struct Transfer {
    /// DMA_CCR.
    pub control: u32,
    /// DMA_CNDTR.
    pub count: u32,
    /// DMA_CPAR.
    pub peripheral: u32,
    /// DMA_CMAR.
    pub memory: u32,
    /// The channel's field of DMA_CSELR.
    pub request: u32,
}

const FROM_MEMORY: u32 = 1 << 4;
const STEP_PERIPHERAL: u32 = 1 << 6;
const STEP_MEMORY: u32 = 1 << 7;
const PERIPHERAL_WIDTH_SHIFT: u32 = 8;
const MEMORY_WIDTH_SHIFT: u32 = 10;
const CONTROL_BITS: u32 = 0x7fff;

impl Transfer {
    /// Checks that it writes only what any task may, and reads only the program's own memory and
    /// peripherals. It may not write a stack, where exceptions push their frames.
    pub fn check(&self, program: &Program) -> Result<(), (Violation, u32)> {
        if self.control & !CONTROL_BITS != 0
            || !(1..=0xffff).contains(&self.count)
            || self.request > 7
        {
            return Err((Violation::BadArgument, self.control));
        }
        let from_memory = self.control & FROM_MEMORY != 0;
        for (address, step, shift, written) in [
            (
                self.peripheral,
                STEP_PERIPHERAL,
                PERIPHERAL_WIDTH_SHIFT,
                from_memory,
            ),
            (self.memory, STEP_MEMORY, MEMORY_WIDTH_SHIFT, !from_memory),
        ] {
            let width = 1 << (self.control >> shift & 3);
            let size = width
                * if self.control & step != 0 {
                    self.count
                } else {
                    1
                };
            let allowed =
                program.may_write(address, size) || !written && program.owns(address, size);
            if width > 4 || !address.is_multiple_of(width) || !allowed {
                return Err((Violation::BadPointer, address));
            }
        }
        Ok(())
    }
}

#[cfg(target_os = "none")]
mod calls {
    use ravelin_kage_trusted::gates;
    use ravelin_kage_trusted::machine::{Refusal, Register, copy_in, program};

    use super::{Transfer, Violation};
    use crate::devices::Bus;

    // SAFETY: the two DMA controllers, which get only transfers that passed `Transfer::check`.
    const DMA1: Register = unsafe { Register::new(0x4002_0000) };
    const IFCR: u32 = 0x04;
    const CSELR: u32 = 0xa8;
    const ENABLE: u32 = 1;

    /// The controller, the channel's CCR, and the shift of its four-bit fields.
    fn find(controller: u32, channel: u32) -> Result<(Register, Register, u32), Refusal> {
        if !(1..=2).contains(&controller) || !(1..=7).contains(&channel) {
            return Err((Violation::BadArgument, channel));
        }
        if program().clocks[Bus::Ahb1 as usize] & 1 << (controller - 1) == 0 {
            return Err((Violation::NotGranted, controller));
        }
        let base = DMA1.at(0x400 * (controller - 1));
        Ok((base, base.at(8 + 20 * (channel - 1)), 4 * (channel - 1)))
    }

    gates! {
        any fn dma_start(_, controller, channel, transfer) {
            let (base, control, shift) = find(controller, channel)?;
            let transfer: Transfer = copy_in(transfer)?;
            transfer.check(program())?;
            // The other registers ignore writes while the channel is on.
            control.update(ENABLE, 0);
            base.at(IFCR).write(0xf << shift);
            base.at(CSELR).update(0xf << shift, transfer.request << shift);
            control.at(4).write(transfer.count);
            control.at(8).write(transfer.peripheral);
            control.at(12).write(transfer.memory);
            control.write(transfer.control & !ENABLE);
            core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
            control.write(transfer.control | ENABLE);
            Ok(0)
        }

        /// Returns and clears the channel's flags, with the count left in the upper word.
        any fn dma_status(_, controller, channel, stop) {
            /// Clearing the lowest flag would also clear events that came after the read.
            const EVENTS: u32 = 0b1110;
            let (base, control, shift) = find(controller, channel)?;
            if stop != 0 {
                control.update(ENABLE, 0);
            }
            let flags = base.read() >> shift & EVENTS;
            base.at(IFCR).write(flags << shift);
            Ok(u64::from(flags) | u64::from(control.at(4).read()) << 32)
        }
    }
}

#[cfg(test)]
mod tests {
    use ravelin_kage_trusted::program::{RAM, Span, Window};
    use zerocopy::FromZeros;

    use super::*;
    use crate::PROTECTED_RAM;

    #[test]
    fn transfer_may_write_only_data_and_granted_peripherals() {
        let mut program = Program::new_zeroed();
        program.data = Span::new(RAM.end - 0x1000, 0x1000);
        program.windows[0] = Window {
            base: 0x4001_2000,
            granted: 1 << 6,
        };
        let allowed = |control, count, peripheral, memory| {
            let request = 2;
            Transfer {
                control,
                count,
                peripheral,
                memory,
                request,
            }
            .check(&program)
            .is_ok()
        };
        let (usart, data, words) = (0x4001_3824, program.data.start, 2 << MEMORY_WIDTH_SHIFT);
        assert!(allowed(STEP_MEMORY, 0x1000, usart, data));
        assert!(allowed(STEP_MEMORY | FROM_MEMORY, 16, usart, RAM.start));
        assert!(!allowed(STEP_MEMORY, 0x1001, usart, data));
        assert!(!allowed(STEP_MEMORY | words, 0x401, usart, data));
        assert!(!allowed(STEP_MEMORY, 16, usart, RAM.start));
        assert!(!allowed(0, 1, usart, PROTECTED_RAM.start));
        assert!(!allowed(FROM_MEMORY, 1, 0x4002_0008, data));
        assert!(!allowed(FROM_MEMORY | STEP_PERIPHERAL, 0x400, usart, data));
    }
}
