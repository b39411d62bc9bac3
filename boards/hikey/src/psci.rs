//! Passes the guest's power calls to the firmware, so that every core comes back through EL2.

use ravelin_abi::call::{CallError, WIDE};
use ravelin_el2::{Entry, Guest, core_entry};
use ravelin_uberapp_api::{Call, Error, Hypervisor, Reply, Reset, Setup, Uberapp};
use spin::mutex::SpinMutex;

use crate::gic;

const VERSION: u32 = 0x8400_0000;
const CPU_SUSPEND: u32 = VERSION + 1;
const CPU_OFF: u32 = VERSION + 2;
const CPU_ON: u32 = VERSION + 3;
const AFFINITY_INFO: u32 = VERSION + 4;
const SYSTEM_OFF: u32 = VERSION + 8;
const SYSTEM_RESET: u32 = VERSION + 9;
const FEATURES: u32 = VERSION + 10;
const OFFERED: [u32; 8] = [
    VERSION,
    CPU_SUSPEND,
    CPU_OFF,
    CPU_ON,
    AFFINITY_INFO,
    SYSTEM_OFF,
    SYSTEM_RESET,
    FEATURES,
];
const INVALID_PARAMETERS: i32 = -2;
const CORES: usize = 8;

/// Where each core next enters the guest, and its `x0`. The first boot has none.
static WAKE_UPS: [SpinMutex<Option<(u64, u64)>>; CORES] = [const { SpinMutex::new(None) }; _];

pub struct Psci;

impl Uberapp for Psci {
    fn name(&self) -> &'static str {
        "psci"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(VERSION..=VERSION + 0x1f)
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let [first, second, third, ..] = call.arguments;
        let answer = match call.function {
            VERSION | CPU_OFF => firmware(call.function, [0; 3]),
            AFFINITY_INFO => firmware(AFFINITY_INFO | WIDE, [first, second, 0]),
            FEATURES if OFFERED.contains(&(first as u32 & !WIDE)) => {
                firmware(FEATURES, [first, 0, 0])
            }
            CPU_SUSPEND => {
                *WAKE_UPS[hypervisor.core()].lock() = Some((second, third));
                firmware(CPU_SUSPEND | WIDE, [first, core_entry(), 0])
            }
            CPU_ON => start_core(first, (second, third)),
            SYSTEM_OFF => hypervisor.reset(Reset::PowerOff),
            SYSTEM_RESET => hypervisor.reset(Reset::Reboot),
            _ => CallError::NOT_SUPPORTED.0,
        };
        // PSCI answers in register 0 alone, which is where an error goes.
        Err(CallError(answer))
    }
}

fn start_core(identity: u64, wake_up: (u64, u64)) -> i32 {
    // Two cores with one number would share a stack.
    let is_numbered = identity < CORES as u64 || identity & !0x103 == 0;
    let Some(slot) = WAKE_UPS
        .get(ravelin_arch::core_of(identity))
        .filter(|_| is_numbered)
    else {
        return INVALID_PARAMETERS;
    };
    // The core waits for this lock, so it finds the entry of the call that started it.
    let mut slot = slot.lock();
    let answer = firmware(CPU_ON | WIDE, [identity, core_entry(), 0]);
    if answer == 0 {
        *slot = Some(wake_up);
    }
    answer
}

pub fn prepare_core(core: usize, guest: &Guest) -> Entry {
    gic::start_core();
    let (pc, argument) = WAKE_UPS[core]
        .lock()
        .unwrap_or((guest.entry, guest.boot_data));
    Entry {
        pc,
        registers: [argument, 0, 0, 0, 0, 0],
    }
}

pub fn reset(kind: Reset) -> ! {
    firmware(
        if kind == Reset::PowerOff {
            SYSTEM_OFF
        } else {
            SYSTEM_RESET
        },
        [0; 3],
    );
    ravelin_arch::halt()
}

fn firmware(function: u32, arguments: [u64; 3]) -> i32 {
    #[cfg(not(target_os = "none"))]
    panic!("call {function:#x} with {arguments:?} works only at EL2");
    #[cfg(target_os = "none")]
    // SAFETY: the only address that the firmware is ever given is the hypervisor's own entry.
    unsafe {
        let [first, second, third] = arguments;
        let answer: u64;
        core::arch::asm!(
            "smc #0",
            inout("x0") u64::from(function) => answer,
            in("x1") first, in("x2") second, in("x3") third,
            clobber_abi("C"),
        );
        answer as i32
    }
}
