//! The watchdog and the tracer.

use ravelin_ctxtrace::Ctxtrace;
use ravelin_rpi3_common::map::POWER;
use ravelin_rpi3_common::{CORES, emulator};
use ravelin_uberapp_api::Mmio;
use ravelin_wdog::Wdog;
use spin::Once;

use crate::settings;

/// The tracer, with 64 KiB for each core.
pub static CTXTRACE: Ctxtrace<CORES, 2048> = Ctxtrace::new();

pub fn wdog() -> &'static Wdog<Mmio> {
    static WDOG: Once<Wdog<Mmio>> = Once::new();
    let mut policy = settings().wdog_policy;
    // QEMU's watchdog resets the machine as soon as it is armed.
    policy.hardware &= u8::from(!emulator::is_running());
    policy.hardware |= u8::from(super::update::inherits_watchdog());
    WDOG.call_once(|| Wdog::new(POWER.address(0), POWER, policy))
}
