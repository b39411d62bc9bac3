//! The log's serial port: whichever UART the firmware put on the header's pins.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_hal::uart::{MiniUart, Pl011, Transmit};
use ravelin_hal::{Register, register_bitfields};

use crate::map::{AUX, GPIO, UART0};

register_bitfields![u32, Functions [PIN_14 OFFSET(12) NUMBITS(3) [MiniUart = 2]]];

/// GPFSEL1, which chooses the functions of pins 10 to 19.
const FUNCTIONS: Register<Functions::Register> = Register::at(0x04);

static IS_MINI_UART: AtomicBool = AtomicBool::new(false);

/// Picks the UART once, before a guest can move the pins. Under QEMU it is the PL011.
pub fn choose() {
    let functions = FUNCTIONS.read(GPIO);
    IS_MINI_UART.store(functions.matches_all(Functions::PIN_14::MiniUart), Relaxed);
}

/// Sends a byte, or says that there is no room yet.
pub fn try_put(byte: u8) -> bool {
    match IS_MINI_UART.load(Relaxed) {
        true => MiniUart(AUX).try_put(byte),
        false => Pl011(UART0).try_put(byte),
    }
}
