//! A TEE that was built for TrustZone: OP-TEE itself, which expects a secure monitor below it.
//!
//! Each thread is one of its cores. It is entered through a table of its own for every call, and
//! answers with `smc`.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};
use core::time::Duration;

use ravelin_uberapp_api::Tee as _;

use super::allowance::Allowance;
use super::call::Callee;
use super::run::run_masked;
use super::tee::{self, Tee};
use super::thread::{Saved, Stop, Stopped};
use crate::fatal;
use crate::vm::VM;

const YIELDING_ENTRY: u64 = 0;
const FAST_ENTRY: u64 = 4;
const CORE_ON_ENTRY: u64 = 8;
/// Its reports that a boot, a core's start or a call is done.
const DONE: [u64; 3] = [0xbe00_0000, 0xbe00_0001, 0xbe00_0005];
const BOOT_TIME: Duration = Duration::from_secs(300);

/// Its table of entries.
static ENTRIES: AtomicU64 = AtomicU64::new(0);

static IS_BOOTING: AtomicBool = AtomicBool::new(false);

/// Whether it is booting, which it does before the guest runs.
pub fn is_booting() -> bool {
    IS_BOOTING.load(Relaxed)
}

pub fn is_done(saved: &Saved) -> bool {
    DONE.contains(&saved.x[0])
}

/// Points an idle thread at the entry for a call. It keeps the stack that it left on.
pub fn aim(saved: &mut Saved, is_yielding: bool) {
    saved.pc = ENTRIES.load(Relaxed)
        + if is_yielding {
            YIELDING_ENTRY
        } else {
            FAST_ENTRY
        };
}

/// Boots it before the guest, whose device tree it reads and adds itself to.
pub fn boot() {
    let Some(tee) = tee::optee().filter(|tee| tee.is_trustzone()) else {
        return;
    };
    IS_BOOTING.store(true, Relaxed);
    for mut thread in tee.threads.iter().filter_map(|thread| thread.begin()) {
        tee.prepare(&mut thread);
        let (saved, entries) = (thread.saved(), ENTRIES.load(Relaxed));
        saved.x = [0; _];
        match entries {
            0 => saved.x[2] = VM.guest().boot_data,
            _ => saved.pc = entries + CORE_ON_ENTRY,
        }
        let Stopped::Returned([table, ..]) = thread.run(|saved| run_to_end(tee, saved)) else {
            fatal(format_args!(
                "the TEE {} did not boot: its own lines say why",
                tee.name()
            ));
        };
        if entries == 0 {
            ENTRIES.store(table, Relaxed);
        }
    }
    IS_BOOTING.store(false, Relaxed);
}

fn run_to_end(tee: &Tee, saved: &mut Saved) -> Stop {
    let mut stop = Stop::Interrupted;
    ravelin_arch::wait_until(BOOT_TIME, || {
        stop = run_masked(tee, saved, &mut Allowance::default());
        stop != Stop::Interrupted
    });
    stop
}
