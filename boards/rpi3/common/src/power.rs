//! Resetting the board, which only its watchdog can do.

use ravelin_hal::Registers;
pub use ravelin_uberapp_api::Reset;

use crate::map::POWER;

const CONTROL: u32 = 0x1c;
const STATUS: u32 = 0x20;
const COUNTER: u32 = 0x24;
const PASSWORD: u32 = 0x5a << 24;
const ACTION: u32 = 0x30;
const FULL_RESET: u32 = 0x20;
/// The partition to boot next. With every bit set, the firmware halts instead.
const PARTITION: u32 = 0x555;
/// About 150 microseconds.
const DELAY: u32 = 10;
const LONGEST_DELAY: u32 = 0xf_ffff;
const STOPPED: u32 = 0x102;

/// Makes the board reset in 16 seconds, unless the watchdog is fed or stopped.
pub fn start_watchdog() {
    let mut power = POWER;
    let control = power.read(CONTROL);
    power.write(COUNTER, PASSWORD | LONGEST_DELAY);
    power.write(CONTROL, PASSWORD | control & !ACTION | FULL_RESET);
}

/// Whether the watchdog is counting down.
pub fn is_watchdog_running() -> bool {
    { POWER }.read(CONTROL) & ACTION == FULL_RESET
}

/// Stops the watchdog.
pub fn stop_watchdog() {
    { POWER }.write(CONTROL, PASSWORD | STOPPED);
}

/// Resets the board.
pub fn reset(kind: Reset) -> ! {
    let mut power = POWER;
    let partition = if kind == Reset::PowerOff {
        PARTITION
    } else {
        0
    };
    // Another core's guest may undo a write, so keep at it.
    loop {
        let (status, control) = (power.read(STATUS), power.read(CONTROL));
        power.write(STATUS, PASSWORD | status & !PARTITION | partition);
        if control & ACTION != FULL_RESET || power.read(COUNTER) > DELAY {
            power.write(COUNTER, PASSWORD | DELAY);
            power.write(CONTROL, PASSWORD | control & !ACTION | FULL_RESET);
        }
    }
}
