//! Taking the board down, with no TEE's secret left in RAM, which outlives a reset.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::time::Duration;

use ravelin_page_ownership::scrub_given;
use ravelin_uberapp_api::Reset;

use crate::hypervisor::Hypervisor;
use crate::pages::Tables;
use crate::platform::Platform;

/// A core leaves a dead TEE at its next tick, unless it is the one that is resetting.
const LONGEST_RUN: Duration = Duration::from_millis(50);
const LONGEST_WIPE: Duration = Duration::from_secs(2);

impl<P: Platform> Hypervisor<P> {
    /// Prints why the hypervisor cannot go on, stops the other cores, and resets the board: another
    /// boot may clear the fault.
    #[inline(never)]
    pub fn fatal(&self, text: fmt::Arguments<'_>) -> ! {
        let (platform, shutdown) = (&self.platform, &self.shutdown);
        // No lock and no exclusive access: the lock's holder may have failed, or the MMU be off.
        let is_first = !shutdown.has_failed.load(Relaxed);
        shutdown.has_failed.store(true, Relaxed);
        if is_first {
            wipe_tees(self);
            shutdown.is_wiped.store(true, Release);
        } else {
            // The board may reset at once. The wait has a limit, because the wipe may have failed.
            platform.wait_until(LONGEST_WIPE, || shutdown.is_wiped.load(Acquire));
        }
        platform.before_fatal(text);
        platform.print(format_args!("ravelin: fatal: {text}"));
        platform.wait_until(ravelin_arch::PAUSE_BEFORE_RESTART, || false);
        platform.reset(Reset::Reboot)
    }
}

/// Stops every TEE for good, and zeros all that it may have kept a secret in.
#[inline(never)]
pub fn wipe_tees<P: Platform>(hypervisor: &Hypervisor<P>) {
    let (platform, tees) = (&hypervisor.platform, hypervisor.tees());
    if tees.is_empty() {
        return;
    }
    hypervisor.shutdown.is_wiping.store(true, SeqCst);
    tees.iter().for_each(|tee| tee.set_dead(true));
    let mut threads = tees.iter().flat_map(|tee| tee.threads).peekable();
    // Each is seized and dropped, which abandons it, so that no core takes it again.
    platform.wait_until(LONGEST_RUN, || {
        while threads.next_if(|it| it.seize().is_some()).is_some() {}
        threads.peek().is_none()
    });
    for tee in tees {
        // SAFETY: the TEE is dead for good. A thread that is still held is this core's, which never
        // goes back to it, or that of a core which has stopped.
        tee.threads.iter().for_each(|it| unsafe { it.erase() });
        let start = tee.threads.as_ptr().addr() as u64;
        platform.flush(start..start + size_of_val(tee.threads) as u64);
        tee.zero_memory();
    }
    scrub_given(&Tables(hypervisor), hypervisor.guest().ram.clone());
}
