//! Telling QEMU from a board.

use aarch64_cpu::registers::{CNTFRQ_EL0, Readable};

/// The board's crystal, which drives its counter.
pub const CRYSTAL_HERTZ: u64 = 19_200_000;

/// What the loader logs as it makes a secret in the emulator. The tool looks for this text in a
/// card's loader, to learn whether that loader marks such secrets.
pub const MAKING_A_SECRET: &str = "making the device's secret, for the emulator only";

/// Whether this is QEMU, whose counter runs at another rate. Only the firmware can set that rate.
pub fn is_running() -> bool {
    CNTFRQ_EL0.get() != CRYSTAL_HERTZ
}
