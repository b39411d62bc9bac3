//! Running a TEE for an interrupt of its own.

use ravelin_abi::tee::payload;

use super::allowance::Allowance;
use super::call::take;
use super::run::{kill, run_masked};
use super::tee;
use super::thread::Stopped;

/// Runs a TEE on this core for one of its own interrupts. False if it is dead, as it is if it spends
/// the allowance: nothing would resume it.
pub fn interrupt_tee(index: usize, number: u32, allowance: &mut Allowance) -> bool {
    let Some(tee) = tee::all().get(index) else {
        return false;
    };
    // Another core has the thread for at most that long, or for a restart.
    let mut thread = loop {
        if let Some(thread) = take(tee, &tee.threads[..1]) {
            break thread;
        } else if tee.threads[0].is_abandoned() {
            return false;
        }
        core::hint::spin_loop();
    };
    let call = [payload::INTERRUPT.into(), number.into(), 0, 0, 0, 0, 0, 0];
    thread.saved().x[..8].copy_from_slice(&call);
    allowance.charge(false);
    loop {
        match thread.run(|saved| run_masked(tee, saved, allowance)) {
            Stopped::Returned(_) => return true,
            Stopped::Dead => return false,
            // A handler that yields has nobody to yield to.
            Stopped::Interrupted(again) if !allowance.is_spent() => thread = again,
            Stopped::Interrupted(mut thread) | Stopped::Suspended(mut thread) => {
                let reason = format_args!("it did not finish with interrupt {number}");
                kill(tee, thread.saved(), reason);
                return false;
            }
        }
    }
}
