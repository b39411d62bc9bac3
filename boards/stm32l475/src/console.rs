//! The console: USART1 on PB6 and PB7, which the Discovery board wires to its USB serial port.

use ravelin_hal::{Mmio, Register, register_bitfields};

use crate::devices::{GPIOB_CLOCK, USART1_CLOCK};
use crate::{CLOCK, rcc};

const BAUD: u32 = 115_200;

register_bitfields![u32,
    CR1 [
        UE OFFSET(0) NUMBITS(1) [],
        TE OFFSET(3) NUMBITS(1) [],
    ],
    ISR [
        TC OFFSET(6) NUMBITS(1) [],
        TXE OFFSET(7) NUMBITS(1) [],
    ],
    MODER [
        MODE6 OFFSET(12) NUMBITS(2) [Alternate = 0b10],
        MODE7 OFFSET(14) NUMBITS(2) [Alternate = 0b10],
    ],
    AFRL [
        AFSEL6 OFFSET(24) NUMBITS(4) [Usart1 = 7],
        AFSEL7 OFFSET(28) NUMBITS(4) [Usart1 = 7],
    ],
];

// SAFETY: these are USART1's registers. Their page holds only devices, and a USART cannot reach memory.
const USART1: Mmio = unsafe { Mmio::new(0x4001_3800) };
const CONTROL: Register<CR1::Register> = Register::at(0x00);
const BAUD_DIVISOR: u32 = 0x0c;
const STATUS: Register<ISR::Register> = Register::at(0x1c);
const TRANSMIT: u32 = 0x28;

// SAFETY: these are GPIOB's registers. Their page holds only ports, which cannot reach memory.
const GPIOB: Mmio = unsafe { Mmio::new(0x4800_0400) };
const PIN_MODES: Register<MODER::Register> = Register::at(0x00);
const PIN_FUNCTIONS: Register<AFRL::Register> = Register::at(0x20);

/// Sets up the pins and the port, once the clock is at [`CLOCK`].
pub fn start() {
    rcc::enable(USART1_CLOCK);
    rcc::enable(GPIOB_CLOCK);
    PIN_FUNCTIONS.modify(GPIOB, AFRL::AFSEL6::Usart1 + AFRL::AFSEL7::Usart1);
    PIN_MODES.modify(GPIOB, MODER::MODE6::Alternate + MODER::MODE7::Alternate);
    USART1.write(BAUD_DIVISOR, CLOCK / BAUD);
    CONTROL.write(USART1, CR1::UE::SET + CR1::TE::SET);
}

/// Keeps the baud rate when the port's clock changes, unless the program has set another.
pub fn follow_clock(before: u32, after: u32) {
    let divisor = |clock: u32| ((clock + BAUD / 2) / BAUD).max(16);
    if before != after && USART1.read(BAUD_DIVISOR) == divisor(before) {
        // The divisor can be written only while the port is off.
        let control = CONTROL.read(USART1).get();
        CONTROL.modify(USART1, CR1::UE::CLEAR);
        USART1.write(BAUD_DIVISOR, divisor(after));
        USART1.write(CONTROL.offset, control);
    }
}

/// Sends a byte if there is room. A program that is granted the port may have turned it off,
/// which must not keep a report from ending.
pub fn try_put(byte: u8) -> bool {
    let sending = CR1::UE::SET + CR1::TE::SET;
    if !CONTROL.read(USART1).matches_all(sending) {
        CONTROL.modify(USART1, sending);
    }
    let has_room = STATUS.read(USART1).is_set(ISR::TXE);
    if has_room {
        USART1.write(TRANSMIT, byte.into());
    }
    has_room
}

/// Waits for the last byte to leave, but not for ever.
pub fn flush() {
    let _ = (0..CLOCK / 100).any(|_| STATUS.read(USART1).is_set(ISR::TC));
}

/// Sends bytes, but does not wait for ever: a program that is granted the console can stall it.
pub fn send(bytes: &[u8]) {
    for &byte in bytes {
        let _ = (0..CLOCK / 100).any(|_| try_put(byte));
    }
}
