//! Passes the guest's power calls to the firmware, so that every core comes back through EL2.

use core::ops::RangeInclusive;

use ravelin_abi::call::WIDE;
use ravelin_uberapp_api::{Call, Hypervisor as _, Reset};
use smccc::psci::{
    Error, PSCI_AFFINITY_INFO_32, PSCI_AFFINITY_INFO_64, PSCI_CPU_OFF, PSCI_CPU_ON_32,
    PSCI_CPU_ON_64, PSCI_CPU_SUSPEND_32, PSCI_CPU_SUSPEND_64, PSCI_FEATURES, PSCI_SYSTEM_OFF,
    PSCI_SYSTEM_RESET, PSCI_VERSION,
};

use crate::debug::debug;
use crate::hypervisor::Hypervisor;
use crate::platform::{Entry, Platform};

/// PSCI's functions, without their width bit.
pub(crate) const FUNCTIONS: RangeInclusive<u32> = PSCI_VERSION..=PSCI_VERSION + 0x1f;

const OFFERED: [u32; 8] = [
    PSCI_VERSION,
    PSCI_CPU_SUSPEND_32,
    PSCI_CPU_OFF,
    PSCI_CPU_ON_32,
    PSCI_AFFINITY_INFO_32,
    PSCI_SYSTEM_OFF,
    PSCI_SYSTEM_RESET,
    PSCI_FEATURES,
];

/// Asks the firmware to reset the board, or to turn it off.
pub fn reset(platform: &impl Platform, kind: Reset) -> ! {
    let function = match kind {
        Reset::PowerOff => PSCI_SYSTEM_OFF,
        _ => PSCI_SYSTEM_RESET,
    };
    platform.call_firmware(function, [0; 3]);
    platform.halt()
}

/// The guest's register 0 after one of [`FUNCTIONS`], which is all that PSCI answers in.
pub(crate) fn answer<P: Platform>(hypervisor: &Hypervisor<P>, call: &Call) -> u64 {
    debug!(
        "PSCI call {:#x} for {:#x}",
        call.function, call.arguments[0]
    );
    match serve(hypervisor, call) {
        Ok(value) => value.into(),
        Err(error) => i64::from(error).cast_unsigned(),
    }
}

/// Where the guest has asked this core to enter it, if it has.
pub(crate) fn wake_up<P: Platform>(hypervisor: &Hypervisor<P>, core: usize) -> Option<Entry> {
    let (pc, argument) = (*hypervisor.wake_ups.get(core)?.lock())?;
    Some(Entry::new(pc, argument))
}

/// The only address that the firmware is ever given is the hypervisor's own entry.
fn serve<P: Platform>(hypervisor: &Hypervisor<P>, call: &Call) -> Result<u32, Error> {
    let (platform, [first, second, third, ..]) = (&hypervisor.platform, call.arguments);
    match call.function {
        PSCI_VERSION | PSCI_CPU_OFF => firmware(platform, call.function, [0; 3]),
        PSCI_AFFINITY_INFO_32 => firmware(platform, PSCI_AFFINITY_INFO_64, [first, second, 0]),
        PSCI_FEATURES if OFFERED.contains(&(first as u32 & !WIDE)) => {
            firmware(platform, PSCI_FEATURES, [first, 0, 0])
        }
        PSCI_CPU_SUSPEND_32 => {
            *hypervisor.wake_ups[platform.core()].lock() = Some((second, third));
            firmware(
                platform,
                PSCI_CPU_SUSPEND_64,
                [first, platform.core_entry(), 0],
            )
        }
        PSCI_CPU_ON_32 => {
            let core = ravelin_arch::number_of(first).ok_or(Error::InvalidParameters)?;
            let wake_up = hypervisor.wake_ups.get(core);
            // The core waits for this lock, so it finds the entry of the call that started it.
            let mut wake_up = wake_up.ok_or(Error::InvalidParameters)?.lock();
            let started = firmware(platform, PSCI_CPU_ON_64, [first, platform.core_entry(), 0])?;
            *wake_up = Some((second, third));
            Ok(started)
        }
        PSCI_SYSTEM_OFF => hypervisor.own_context().reset(Reset::PowerOff),
        PSCI_SYSTEM_RESET => hypervisor.own_context().reset(Reset::Reboot),
        _ => Err(Error::NotSupported),
    }
}

#[inline(never)]
fn firmware(platform: &impl Platform, function: u32, arguments: [u64; 3]) -> Result<u32, Error> {
    let answer = platform.call_firmware(function, arguments) as i32;
    u32::try_from(answer).map_err(|_| Error::from(answer))
}
