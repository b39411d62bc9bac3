//! A TEE that was built for TrustZone: OP-TEE itself, which expects a secure monitor below it.
//!
//! Each thread is one of its cores. It is entered through a table of its own for every call, and
//! answers with `smc`.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use super::allowance::Allowance;
use super::run::run_masked;
use crate::hypervisor::Hypervisor;
use crate::platform::Platform;
use crate::tee::Tee;
use crate::thread::{Held, Idle, Saved, Stop, Stopped};

const YIELDING_ENTRY: u64 = 0;
const FAST_ENTRY: u64 = 4;
const CORE_ON_ENTRY: u64 = 8;
const BOOT_TIME: Duration = Duration::from_secs(300);

/// Points a thread at the entry for a call. It keeps the stack that it left on.
#[inline]
pub fn aim<P: Platform>(tee: &Tee<P>, thread: &mut Held<'_, Idle>, is_yielding: bool) {
    let entry = if is_yielding {
        YIELDING_ENTRY
    } else {
        FAST_ENTRY
    };
    thread.saved().pc = tee.entries.load(Relaxed).wrapping_add(entry);
}

/// Boots it before the guest, whose device tree it reads and adds itself to.
pub fn boot<P: Platform>(hypervisor: &Hypervisor<P>) {
    let Some(tee) = hypervisor.optee().filter(|tee| tee.is_trustzone()) else {
        return;
    };
    tee.is_booting.store(true, Relaxed);
    for mut thread in tee.threads.chunks(1).filter_map(|one| tee.take(one)) {
        let (entries, mut call) = (tee.entries.load(Relaxed), [0; 8]);
        thread.saved().x = [0; _];
        match entries {
            0 => call[2] = hypervisor.guest().boot_data,
            _ => thread.saved().pc = entries.wrapping_add(CORE_ON_ENTRY),
        }
        let stopped = thread
            .call(call)
            .run(|saved| run_to_end(hypervisor, tee, saved));
        let Stopped::Returned([table, ..]) = stopped else {
            hypervisor.fatal(format_args!(
                "the TEE {} did not boot: its own lines say why",
                tee.name()
            ));
        };
        if entries == 0 {
            tee.entries.store(table, Relaxed);
        }
    }
    tee.is_booting.store(false, Relaxed);
}

fn run_to_end<P: Platform>(hypervisor: &Hypervisor<P>, tee: &Tee<P>, saved: &mut Saved) -> Stop {
    let mut stop = Stop::Interrupted;
    hypervisor.platform.wait_until(BOOT_TIME, || {
        stop = run_masked(hypervisor, tee, saved, &mut Allowance::default());
        stop != Stop::Interrupted
    });
    stop
}
