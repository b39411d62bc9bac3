#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod smc;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use ravelin_uberapp_api::abi::call::{self, CallError};
use ravelin_uberapp_api::abi::wdog::{self, Policy, Status};
use ravelin_uberapp_api::{
    Call, Error, GuestAddress, Hypervisor, Refusal, Registers, Reply, Reset, Setup, Trap, Uberapp,
};

const NAME: &str = "wdog";

// Registers of the power manager.
const RESET_CONTROL: u32 = 0x1c;
const RESET_STATUS: u32 = 0x20;
const COUNTER: u32 = 0x24;

const PASSWORD: u32 = 0x5a00_0000;
const PASSWORD_MASK: u32 = 0xff00_0000;
const CONTROL_ARMED: u32 = 0x20;
const CONTROL_STOPPED: u32 = 0x102;
/// Partition 63, which tells the firmware to stay off.
const STATUS_HALT: u32 = 0x555;
const COUNTER_MAX: u32 = 0xf_ffff;
const TICKS_PER_SECOND: u64 = 1 << 16;
/// Arming with fewer ticks is how drivers ask for a reboot: Linux uses 10.
const REBOOT_TICKS: u32 = 1 << 12;
/// What every feed through the counter buys, whatever its value. Linux writes its timeout modulo
/// 16 s, so that 20 s looks like 4 s, and then feeds as if the counter had been filled.
const COUNTER_TIMEOUT_MS: u32 = 16_000;

/// No deadline.
const STOPPED: u64 = u64::MAX;

/// The watchdog, over the power manager's registers `R`.
pub struct Wdog<R> {
    base: GuestAddress,
    registers: R,
    policy: Policy,
    /// What the guest last put in the counter.
    ticks: AtomicU32,
    timeout_ms: AtomicU32,
    deadline_ms: AtomicU64,
    smc_timeout_ms: AtomicU32,
    /// While `arm_smc_wdt` feeds it, the registers neither feed nor stop it. Linux feeds them by
    /// itself if it finds the watchdog running, which would hide a program's hang.
    is_fed_by_smc: AtomicBool,
    resetting: AtomicBool,
}

impl<R: Registers + Copy> Wdog<R> {
    /// A watchdog for the power manager that the guest sees at `base`.
    pub const fn new(base: GuestAddress, registers: R, policy: Policy) -> Self {
        Self {
            base,
            registers,
            policy,
            ticks: AtomicU32::new(COUNTER_MAX),
            timeout_ms: AtomicU32::new(COUNTER_TIMEOUT_MS),
            deadline_ms: AtomicU64::new(STOPPED),
            smc_timeout_ms: AtomicU32::new(policy.max_timeout_ms),
            is_fed_by_smc: AtomicBool::new(false),
            resetting: AtomicBool::new(false),
        }
    }

    fn address(&self, offset: u32) -> GuestAddress {
        GuestAddress(self.base.0 + u64::from(offset))
    }

    fn write_hardware(&self, offset: u32, value: u32) {
        { self.registers }.write(offset, PASSWORD | value);
    }

    fn remaining_ms(&self, hypervisor: &dyn Hypervisor) -> Option<u64> {
        let deadline = self.deadline_ms.load(Relaxed);
        (deadline != STOPPED).then(|| deadline.saturating_sub(now_ms(hypervisor)))
    }

    fn within_policy(&self, timeout_ms: u64) -> u64 {
        let timeout_ms = timeout_ms.max(self.policy.min_timeout_ms.into());
        timeout_ms.min(self.policy.max_timeout_ms.into())
    }

    fn feed(&self, hypervisor: &dyn Hypervisor, timeout_ms: u64) {
        let timeout_ms = self.within_policy(timeout_ms);
        self.timeout_ms.store(timeout_ms as u32, Relaxed);
        let deadline = now_ms(hypervisor) + timeout_ms;
        self.deadline_ms.store(deadline, Relaxed);
    }

    fn stop(&self, hypervisor: &dyn Hypervisor, value: u32) -> Reply {
        if self.policy.stoppable != 0 {
            self.deadline_ms.store(STOPPED, Relaxed);
            self.is_fed_by_smc.store(false, Relaxed);
        } else if self.remaining_ms(hypervisor).is_some() {
            let address = self.address(RESET_CONTROL);
            hypervisor.refuse("stopping the watchdog", address, value.into());
            return Err(CallError::DENIED);
        }
        Ok([0; 3])
    }

    fn write_counter(&self, hypervisor: &dyn Hypervisor, value: u32) {
        // The chip would keep the low 20 bits. Linux cuts them itself, so that 16 s arrives as 0.
        let in_range = (1..=COUNTER_MAX).contains(&value);
        let ticks = if in_range { value } else { COUNTER_MAX };
        self.ticks.store(ticks, Relaxed);
        if !self.is_fed_by_smc.load(Relaxed) {
            // It never takes away time that a call has bought, and leaves `STOPPED` as it is.
            let deadline = now_ms(hypervisor) + self.within_policy(COUNTER_TIMEOUT_MS.into());
            self.deadline_ms.fetch_max(deadline, Relaxed);
        }
    }

    fn arm(&self, hypervisor: &dyn Hypervisor) {
        let ticks = self.ticks.load(Relaxed);
        if ticks < REBOOT_TICKS {
            let halt = { self.registers }.read(RESET_STATUS) & STATUS_HALT == STATUS_HALT;
            hypervisor.reset(if halt { Reset::PowerOff } else { Reset::Reboot });
        }
        if self.remaining_ms(hypervisor).is_none() {
            self.feed(hypervisor, COUNTER_TIMEOUT_MS.into());
        }
    }
}

impl<R: Registers + Copy + Sync> Uberapp for Wdog<R> {
    fn name(&self) -> &'static str {
        NAME
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(call::service(wdog::SERVICE))?;
        setup.answer_calls(wdog::smc::FUNCTION..=wdog::smc::FUNCTION)?;
        setup.trap_registers(self.address(RESET_CONTROL), 4, Trap::Accesses)?;
        setup.trap_registers(self.address(COUNTER), 4, Trap::Accesses)?;
        if self.policy.hardware == 0 {
            // The firmware may have left it running, and the guest can no longer feed it.
            self.write_hardware(RESET_CONTROL, CONTROL_STOPPED);
        } else {
            self.write_hardware(COUNTER, COUNTER_MAX);
            self.write_hardware(RESET_CONTROL, CONTROL_STOPPED | CONTROL_ARMED);
        }
        if self.policy.boot_timeout_ms != 0 {
            let deadline = now_ms(setup) + u64::from(self.policy.boot_timeout_ms);
            self.deadline_ms.store(deadline, Relaxed);
        }
        Ok(())
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let timeout_ms = self.timeout_ms.load(Relaxed);
        match (call.function, call.arguments[0]) {
            (wdog::START, 0) => self.feed(hypervisor, timeout_ms.into()),
            (wdog::START, timeout_ms) => self.feed(hypervisor, timeout_ms),
            (wdog::smc::FUNCTION, operation) => {
                return self.smc(hypervisor, operation, call.arguments[1]);
            }
            (wdog::STOP, _) => return self.stop(hypervisor, 0),
            (wdog::STATUS, _) => {
                let remaining_ms = self.remaining_ms(hypervisor);
                let status = Status {
                    running: remaining_ms.is_some().into(),
                    timeout_ms,
                    remaining_ms: remaining_ms.unwrap_or(0) as u32,
                    policy: self.policy,
                };
                call.copy_out(hypervisor, &status)?;
            }
            _ => return Err(CallError::NOT_SUPPORTED),
        }
        Ok([0; 3])
    }

    fn tick(&self, hypervisor: &dyn Hypervisor) {
        // The reset itself runs on the chip's counter, so feeding that would put it off.
        if self.resetting.load(Relaxed) {
            return;
        }
        if self.remaining_ms(hypervisor) == Some(0) {
            hypervisor.log(format_args!("the watchdog was not fed in time: resetting"));
            hypervisor.reset(Reset::Reboot);
        }
        if self.policy.hardware != 0 {
            self.write_hardware(COUNTER, COUNTER_MAX);
        }
    }

    fn read_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress) -> u32 {
        let is_counter = address == self.address(COUNTER);
        match (is_counter, self.remaining_ms(hypervisor)) {
            (true, Some(left)) => (left * TICKS_PER_SECOND / 1000).min(COUNTER_MAX.into()) as u32,
            (true, None) => self.ticks.load(Relaxed),
            (false, Some(_)) => CONTROL_STOPPED | CONTROL_ARMED,
            (false, None) => CONTROL_STOPPED,
        }
    }

    fn write_register(&self, hypervisor: &dyn Hypervisor, address: GuestAddress, value: u32) {
        if value & PASSWORD_MASK != PASSWORD {
            return;
        }
        if address == self.address(COUNTER) {
            self.write_counter(hypervisor, value & !PASSWORD_MASK);
        } else if value & CONTROL_ARMED != 0 {
            self.arm(hypervisor);
        } else if !self.is_fed_by_smc.load(Relaxed) {
            // A register write has no way to fail: the guest sees that it is still armed.
            let _ = self.stop(hypervisor, value);
        }
    }

    fn refused(&self, hypervisor: &dyn Hypervisor, refusal: &Refusal) {
        // Linux tries to stop the watchdog on its way to a power-off, which must stay one.
        if self.policy.reset_on_refusal != 0 && refusal.source != NAME {
            hypervisor.log(format_args!("resetting on a refusal by {}", refusal.source));
            hypervisor.reset(Reset::Reboot);
        }
    }

    fn before_reset(&self, _: &dyn Hypervisor) {
        self.resetting.store(true, Relaxed);
    }
}

fn now_ms(hypervisor: &dyn Hypervisor) -> u64 {
    hypervisor.now().as_millis() as u64
}
