//! The log's serial port: whichever UART the firmware put on the header's pins.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use ravelin_hal::Registers;

use crate::map::{AUX, GPIO, UART0};

const FUNCTIONS_10_TO_19: u32 = 0x04;
const PIN_14: u32 = 12;
const ALTERNATE_5: u32 = 2;

const PL011_DATA: u32 = 0x00;
const PL011_FLAGS: u32 = 0x18;
const PL011_FULL: u32 = 1 << 5;
const MINI_DATA: u32 = 0x40;
const MINI_STATUS: u32 = 0x54;
const MINI_HAS_ROOM: u32 = 1 << 5;

static IS_MINI_UART: AtomicBool = AtomicBool::new(false);

/// Picks the UART once, before a guest can move the pins. Under QEMU it is the PL011.
pub fn choose() {
    let function = { GPIO }.read(FUNCTIONS_10_TO_19) >> PIN_14 & 7;
    IS_MINI_UART.store(function == ALTERNATE_5, Relaxed);
}

/// Sends a byte, or says that there is no room yet.
pub fn try_put(byte: u8) -> bool {
    let (mut uart, data, has_room) = match IS_MINI_UART.load(Relaxed) {
        true => (
            AUX,
            MINI_DATA,
            { AUX }.read(MINI_STATUS) & MINI_HAS_ROOM != 0,
        ),
        false => (
            UART0,
            PL011_DATA,
            { UART0 }.read(PL011_FLAGS) & PL011_FULL == 0,
        ),
    };
    if has_room {
        uart.write(data, byte.into());
    }
    has_room
}
