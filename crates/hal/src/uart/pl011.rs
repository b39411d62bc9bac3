//! Arm's PrimeCell UART (DDI 0183, chapter 3).

use super::{Receive, Transmit};
use crate::{Register, Registers, register_bitfields};

register_bitfields![u32,
    Flags [RECEIVE_EMPTY 4, TRANSMIT_FULL 5],
    Control [ENABLE 0, TRANSMIT 8, RECEIVE 9],
    Interrupt [RECEIVE 4, RECEIVE_TIMEOUT 6],
];

const DATA: u32 = 0x00;
const FLAGS: Register<Flags::Register> = Register::at(0x18);
const CONTROL: Register<Control::Register> = Register::at(0x30);
const INTERRUPT_MASK: Register<Interrupt::Register> = Register::at(0x38);
const INTERRUPT_CLEAR: u32 = 0x44;

/// A PL011 with these registers.
pub struct Pl011<R>(pub R);

impl<R: Registers> Transmit for Pl011<R> {
    #[inline]
    fn try_put(&mut self, byte: u8) -> bool {
        let has_room = !FLAGS.read(&mut self.0).is_set(Flags::TRANSMIT_FULL);
        if has_room {
            self.0.write(DATA, byte.into());
        }
        has_room
    }
}

impl<R: Registers> Receive for Pl011<R> {
    fn enable_receive_interrupt(&mut self) {
        let on = Control::ENABLE::SET + Control::TRANSMIT::SET + Control::RECEIVE::SET;
        CONTROL.write(&mut self.0, on);
        let received = Interrupt::RECEIVE::SET + Interrupt::RECEIVE_TIMEOUT::SET;
        INTERRUPT_MASK.write(&mut self.0, received);
    }

    fn try_get(&mut self) -> Option<u8> {
        self.0.write(INTERRUPT_CLEAR, u32::MAX);
        let is_empty = FLAGS.read(&mut self.0).is_set(Flags::RECEIVE_EMPTY);
        (!is_empty).then(|| self.0.read(DATA) as u8)
    }
}
