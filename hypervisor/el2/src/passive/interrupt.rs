//! Running a TEE for an interrupt of its own.

use ravelin_abi::tee::payload;

use super::allowance::Allowance;
use super::run::{kill, run_masked};
use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::thread::{Status, Stopped};

impl<P: Platform> Hypervisor<P> {
    /// Runs a TEE on this core for one of its own interrupts. False if it is dead, as it is if it
    /// spends the allowance: nothing would resume it.
    pub fn interrupt_tee(&self, index: usize, number: u32, allowance: &mut Allowance) -> bool {
        let Some(tee) = self.tees().get(index) else {
            return false;
        };
        // Another core has the thread for at most that long, or for a restart.
        let thread = loop {
            if let Some(thread) = tee.take(&tee.threads[..1]) {
                break thread;
            } else if tee.threads[0].status() == Status::Abandoned {
                return false;
            }
            core::hint::spin_loop();
        };
        let mut thread = thread.call([payload::INTERRUPT.into(), number.into(), 0, 0, 0, 0, 0, 0]);
        allowance.charge(&self.platform, false);
        // The TEE dies while its thread is still held, so that no restart can come in between.
        let give_up = |pc| {
            let reason = format_args!("it did not finish with interrupt {number}");
            kill(self, tee, pc, reason);
            false
        };
        loop {
            match thread.run(|saved| run_masked(self, tee, saved, allowance)) {
                Stopped::Returned(_) => return true,
                Stopped::Dead => return false,
                // A handler that yields has nobody to yield to.
                Stopped::Interrupted(again) if !allowance.is_spent() => thread = again,
                Stopped::Interrupted(mut thread) => return give_up(thread.pc()),
                Stopped::Suspended(mut thread) => return give_up(thread.pc()),
            }
        }
    }
}
