//! The calls of Linux's `arm_smc_wdt` driver, which count in whole seconds.

use core::sync::atomic::Ordering::Relaxed;

use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::wdog::smc;
use ravelin_uberapp_api::{Hypervisor, Registers, Reply};

use crate::Wdog;

impl<R: Registers + Copy> Wdog<R> {
    pub(crate) fn smc(&self, hypervisor: &dyn Hypervisor, operation: u64, argument: u64) -> Reply {
        // The driver refuses what lies beyond this, so no timeout that it accepts is ever cut.
        let longest = u64::from(self.policy.max_timeout_ms / 1000);
        if longest == 0 {
            return Err(CallError::NOT_SUPPORTED);
        }
        match (operation, argument) {
            (smc::INIT, _) => {
                // After a kexec, the driver that fed it is gone.
                self.is_fed_by_smc.store(false, Relaxed);
                return Ok([1, longest, 0]);
            }
            (smc::SET_TIMEOUT, seconds) if (1..=longest).contains(&seconds) => {
                self.smc_timeout_ms.store(seconds as u32 * 1000, Relaxed);
            }
            (smc::ENABLE, 0) => {
                self.is_fed_by_smc.store(false, Relaxed);
                // A refusal is only logged. After a failed stop, Linux 6.12 neither starts nor
                // feeds the device again, so a program that is restarted could not save the board.
                let _ = self.stop(hypervisor, 0);
            }
            (smc::ENABLE, 1) | (smc::PET, _) => {
                self.is_fed_by_smc.store(true, Relaxed);
                self.feed(hypervisor, self.smc_timeout_ms.load(Relaxed).into());
            }
            // Newer drivers take an answer at probe to mean that the kernel must feed it by itself.
            // Those feeds would hide a hang of the program on the other device.
            (smc::GET_TIME_LEFT, _) => {
                let left_ms = self.remaining_ms(hypervisor);
                let left_ms = left_ms.filter(|_| self.is_fed_by_smc.load(Relaxed));
                return Ok([left_ms.ok_or(smc::DISABLED)? / 1000, 0, 0]);
            }
            (smc::SET_TIMEOUT | smc::ENABLE, _) => return Err(smc::INVALID_PARAMETERS),
            _ => return Err(CallError::NOT_SUPPORTED),
        }
        Ok([0; 3])
    }
}
