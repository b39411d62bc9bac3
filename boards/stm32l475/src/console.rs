//! The console: USART1 on PB6 and PB7, which the Discovery board wires to its USB serial port.

use ravelin_kage_trusted::machine::Register;

use crate::devices::Bus;
use crate::{CLOCK, rcc};

const BAUD: u32 = 115_200;

// SAFETY: USART1, which cannot write memory.
const CR1: Register = unsafe { Register::new(0x4001_3800) };
const BRR: Register = CR1.at(0x0c);
const ISR: Register = CR1.at(0x1c);
const TDR: Register = CR1.at(0x28);
const ON_AND_SENDING: u32 = 1 << 3 | 1;
const COMPLETE: u32 = 1 << 6;
const EMPTY: u32 = 1 << 7;

// SAFETY: GPIOB, which cannot write memory.
const MODER: Register = unsafe { Register::new(0x4800_0400) };
const AFRL: Register = MODER.at(0x20);

/// Sets up the pins and the port, once the clock is at [`CLOCK`].
pub fn start() {
    const USART1_CLOCK: u32 = 1 << 14;
    const GPIOB_CLOCK: u32 = 1 << 1;
    rcc::enable(Bus::Apb2 as u32, USART1_CLOCK);
    rcc::enable(Bus::Ahb2 as u32, GPIOB_CLOCK);
    // Alternate function 7 on pins 6 and 7.
    AFRL.update(0xff << 24, 0x77 << 24);
    MODER.update(0xf << 12, 0b1010 << 12);
    BRR.write(CLOCK / BAUD);
    CR1.write(ON_AND_SENDING);
}

/// Sends a byte if there is room. A program that is granted the port may have turned it off,
/// which must not keep a report from ending.
pub fn try_put(byte: u8) -> bool {
    if CR1.read() & ON_AND_SENDING != ON_AND_SENDING {
        CR1.update(0, ON_AND_SENDING);
    }
    let room = wait_for(EMPTY, 1);
    if room {
        TDR.write(byte.into());
    }
    room
}

/// Waits for the last byte to leave, but not for ever.
pub fn flush() {
    wait_for(COMPLETE, CLOCK / 100);
}

fn wait_for(flag: u32, attempts: u32) -> bool {
    (0..attempts).any(|_| ISR.read() & flag != 0)
}

/// Sends text.
pub fn print(text: &str) {
    text.bytes().for_each(|byte| while !try_put(byte) {});
}
