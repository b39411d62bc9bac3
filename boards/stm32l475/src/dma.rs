//! Checked calls that drive the DMA controllers, which the MPU does not restrain.

use ravelin_hal::{LocalRegisterCopy, register_bitfields};
use ravelin_kage_abi::Program;
use ravelin_kage_trusted::Violation;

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

register_bitfields![u32,
    CCR [
        EN OFFSET(0) NUMBITS(1) [],
        DIR OFFSET(4) NUMBITS(1) [FromMemory = 1],
        PINC OFFSET(6) NUMBITS(1) [],
        MINC OFFSET(7) NUMBITS(1) [],
        PSIZE OFFSET(8) NUMBITS(2) [],
        MSIZE OFFSET(10) NUMBITS(2) [],
        RESERVED OFFSET(15) NUMBITS(17) [],
    ],
];

impl Transfer {
    /// Checks that it writes only what any task may, and reads only the program's own memory and
    /// peripherals. It may not write a stack, where exceptions push their frames.
    pub fn check(&self, program: &Program) -> Result<(), (Violation, u32)> {
        let control = LocalRegisterCopy::<u32, CCR::Register>::new(self.control);
        if control.is_set(CCR::RESERVED) || !(1..=0xffff).contains(&self.count) || self.request > 7
        {
            return Err((Violation::BadArgument, self.control));
        }
        let from_memory = control.matches_all(CCR::DIR::FromMemory);
        for (address, increments, log2_width, written) in [
            (self.peripheral, CCR::PINC, CCR::PSIZE, from_memory),
            (self.memory, CCR::MINC, CCR::MSIZE, !from_memory),
        ] {
            let width = 1 << control.read(log2_width);
            let size = width
                * if control.is_set(increments) {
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
    use core::sync::atomic::{Ordering, fence};

    use ravelin_hal::{Field, Mmio, Register};
    use ravelin_kage_trusted::gates;
    use ravelin_kage_trusted::machine::{Refusal, copy_in, program};

    use super::{CCR, Transfer, Violation};
    use crate::devices::DMA_CLOCKS;

    // SAFETY: this page holds the two DMA controllers. They get only transfers that passed
    // `Transfer::check`, and those write no memory of the kernel's.
    const DMA1: Mmio = unsafe { Mmio::new(0x4002_0000) };
    const CONTROLLER_SIZE: u32 = 0x400;
    const FLAGS: Register<()> = Register::at(0x00);
    const CLEAR_FLAGS: Register<()> = Register::at(0x04);
    const REQUESTS: Register<()> = Register::at(0xa8);

    const FIRST_CHANNEL: u32 = 0x08;
    const CHANNEL_SIZE: u32 = 0x14;
    const CONTROL: Register<CCR::Register> = Register::at(0x00);
    const COUNT: u32 = 0x04;
    const PERIPHERAL_ADDRESS: u32 = 0x08;
    const MEMORY_ADDRESS: u32 = 0x0c;

    /// A channel of a granted controller.
    struct Channel {
        controller: Mmio,
        registers: Mmio,
        /// Its four bits in each of the controller's shared registers.
        field: Field<u32, ()>,
    }

    /// Both numbers count from one.
    fn find(controller: u32, channel: u32) -> Result<Channel, Refusal> {
        if !(1..=2).contains(&controller) || !(1..=7).contains(&channel) {
            return Err((Violation::BadArgument, channel));
        }
        if !DMA_CLOCKS[controller as usize - 1].is_granted(program()) {
            return Err((Violation::NotGranted, controller));
        }
        let controller = DMA1.at(CONTROLLER_SIZE * (controller - 1));
        Ok(Channel {
            controller,
            registers: controller.at(FIRST_CHANNEL + CHANNEL_SIZE * (channel - 1)),
            field: Field::new(0xf, 4 * (channel as usize - 1)),
        })
    }

    gates! {
        any fn dma_start(_, controller, channel, transfer) {
            let Channel { controller, registers, field } = find(controller, channel)?;
            let transfer: Transfer = copy_in(transfer)?;
            transfer.check(program())?;
            // The other registers ignore writes while the channel is on.
            CONTROL.modify(registers, CCR::EN::CLEAR);
            CLEAR_FLAGS.write(controller, field.val(u32::MAX));
            REQUESTS.modify(controller, field.val(transfer.request));
            registers.write(COUNT, transfer.count);
            registers.write(PERIPHERAL_ADDRESS, transfer.peripheral);
            registers.write(MEMORY_ADDRESS, transfer.memory);
            registers.write(CONTROL.offset, CCR::EN::CLEAR.modify(transfer.control));
            fence(Ordering::SeqCst);
            registers.write(CONTROL.offset, CCR::EN::SET.modify(transfer.control));
            Ok(0)
        }

        /// Returns and clears the channel's flags, with the count left in the upper word.
        any fn dma_status(_, controller, channel, stop) {
            /// Clearing the lowest flag would also clear events that came after the read.
            const EVENTS: u32 = 0b1110;
            let Channel { controller, registers, field } = find(controller, channel)?;
            if stop != 0 {
                CONTROL.modify(registers, CCR::EN::CLEAR);
            }
            let flags = FLAGS.read(controller).read(field) & EVENTS;
            CLEAR_FLAGS.write(controller, field.val(flags));
            Ok(u64::from(flags) | u64::from(registers.read(COUNT)) << 32)
        }
    }
}

#[cfg(test)]
mod tests {
    use ravelin_kage_abi::{Span, Window};
    use zerocopy::FromZeros;

    use super::*;
    use crate::{PROTECTED_RAM, RAM};

    const FROM_MEMORY: u32 = 1 << 4;
    const STEP_PERIPHERAL: u32 = 1 << 6;
    const STEP_MEMORY: u32 = 1 << 7;

    #[test]
    fn transfer_may_write_only_data_and_granted_peripherals() {
        let mut program = Program::new_zeroed();
        program.ram = RAM;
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
        let (usart, data, words) = (0x4001_3824, program.data.start, 2 << 10);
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
