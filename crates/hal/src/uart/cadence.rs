//! The Cadence UART of the Zynq-7000 (UG585, appendix B.33).

use super::{Receive, Transmit};
use crate::{Register, Registers, register_bitfields};

register_bitfields![u32,
    Control [RECEIVE 2, TRANSMIT 4, DISABLE_TRANSMIT 5],
    Interrupt [RECEIVE_TRIGGER 0],
    Status [RECEIVE_EMPTY 1, TRANSMIT_EMPTY 3, TRANSMIT_FULL 4, TRANSMITTING 11],
];

const CONTROL: Register<Control::Register> = Register::at(0x00);
const INTERRUPT_ENABLE: Register<Interrupt::Register> = Register::at(0x08);
const INTERRUPT_DISABLE: u32 = 0x0c;
const INTERRUPT_STATUS: u32 = 0x14;
const RECEIVE_TRIGGER_LEVEL: u32 = 0x20;
const STATUS: Register<Status::Register> = Register::at(0x2c);
const FIFO: u32 = 0x30;

/// A Cadence UART with these registers.
pub struct Cadence<R>(pub R);

impl<R: Registers> Cadence<R> {
    /// Whether the last byte has left the wire, so that a reset would cut nothing short.
    #[inline]
    pub fn is_idle(&mut self) -> bool {
        let idle = Status::TRANSMIT_EMPTY::SET + Status::TRANSMITTING::CLEAR;
        STATUS.read(&mut self.0).matches_all(idle)
    }

    fn enable(&mut self) {
        CONTROL.write(&mut self.0, Control::RECEIVE::SET + Control::TRANSMIT::SET);
    }
}

impl<R: Registers> Transmit for Cadence<R> {
    /// It turns the transmitter on first if that is off, as it is after a reset.
    #[inline]
    fn try_put(&mut self, byte: u8) -> bool {
        if CONTROL.read(&mut self.0).is_set(Control::DISABLE_TRANSMIT) {
            self.enable();
        }
        let has_room = !STATUS.read(&mut self.0).is_set(Status::TRANSMIT_FULL);
        if has_room {
            self.0.write(FIFO, byte.into());
        }
        has_room
    }
}

impl<R: Registers> Receive for Cadence<R> {
    fn enable_receive_interrupt(&mut self) {
        self.enable();
        self.0.write(INTERRUPT_DISABLE, u32::MAX);
        self.0.write(RECEIVE_TRIGGER_LEVEL, 1);
        INTERRUPT_ENABLE.write(&mut self.0, Interrupt::RECEIVE_TRIGGER::SET);
    }

    fn try_get(&mut self) -> Option<u8> {
        self.0.write(INTERRUPT_STATUS, u32::MAX);
        let is_empty = STATUS.read(&mut self.0).is_set(Status::RECEIVE_EMPTY);
        (!is_empty).then(|| self.0.read(FIFO) as u8)
    }
}
