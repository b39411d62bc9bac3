//! Resetting the board, which only its watchdog can do.

use ravelin_hal::{Register, register_bitfields};
pub use ravelin_uberapp_api::Reset;

use crate::map::POWER;

// The power manager ignores a write that lacks the password.
register_bitfields![u32,
    Control [
        ALL_BUT_PASSWORD OFFSET(0) NUMBITS(24) [Stopped = 0x102],
        ON_EXPIRY OFFSET(4) NUMBITS(2) [FullReset = 2],
        PASSWORD OFFSET(24) NUMBITS(8) [Right = 0x5a],
    ],
    Counter [
        TICKS OFFSET(0) NUMBITS(20) [],
        PASSWORD OFFSET(24) NUMBITS(8) [Right = 0x5a],
    ],
];

/// PM_RSTC.
const CONTROL: Register<Control::Register> = Register::at(0x1c);
/// PM_RSTS.
const STATUS: u32 = 0x20;
/// PM_WDOG.
const COUNTER: Register<Counter::Register> = Register::at(0x24);
/// The bits of [`STATUS`] that name the partition to boot next. With all set, the firmware halts.
const PARTITION: u32 = 0x555;
/// About 150 microseconds.
const SHORT_DELAY: u32 = 10;

/// Makes the board reset after this many of the watchdog's ticks.
fn reset_after(ticks: u32) {
    COUNTER.write(POWER, Counter::PASSWORD::Right + Counter::TICKS.val(ticks));
    let full_reset = Control::PASSWORD::Right + Control::ON_EXPIRY::FullReset;
    CONTROL.modify(POWER, full_reset);
}

/// Makes the board reset in 16 seconds, unless the watchdog is fed or stopped.
pub fn start_watchdog() {
    reset_after(Counter::TICKS.mask);
}

/// Whether the watchdog is counting down.
pub fn is_watchdog_running() -> bool {
    let control = CONTROL.read(POWER);
    control.matches_all(Control::ON_EXPIRY::FullReset)
}

/// Stops the watchdog.
pub fn stop_watchdog() {
    let stopped = Control::PASSWORD::Right + Control::ALL_BUT_PASSWORD::Stopped;
    CONTROL.write(POWER, stopped);
}

/// Resets the board.
pub fn reset(kind: Reset) -> ! {
    let partition = match kind {
        Reset::PowerOff => PARTITION,
        _ => 0,
    };
    // The guest on another core may undo a write, so repeat them until the reset comes.
    loop {
        let status = POWER.read(STATUS) & !PARTITION | partition;
        POWER.write(STATUS, Control::PASSWORD::Right.modify(status));
        if !is_watchdog_running() || COUNTER.read(POWER).read(Counter::TICKS) > SHORT_DELAY {
            reset_after(SHORT_DELAY);
        }
    }
}
