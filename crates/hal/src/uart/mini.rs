//! The mini UART of the BCM2835 and its successors (BCM2835 ARM Peripherals, section 2.2).

use super::Transmit;
use crate::{Register, Registers, register_bitfields};

register_bitfields![u32, LineStatus [TRANSMITTER_HAS_ROOM 5]];

const DATA: u32 = 0x40;
const LINE_STATUS: Register<LineStatus::Register> = Register::at(0x54);

/// The mini UART in the block of auxiliary peripherals with these registers.
pub struct MiniUart<R>(pub R);

impl<R: Registers> Transmit for MiniUart<R> {
    #[inline]
    fn try_put(&mut self, byte: u8) -> bool {
        let status = LINE_STATUS.read(&mut self.0);
        let has_room = status.is_set(LineStatus::TRANSMITTER_HAS_ROOM);
        if has_room {
            self.0.write(DATA, byte.into());
        }
        has_room
    }
}
