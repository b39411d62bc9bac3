//! The guest's calls that list TEEs, restart them and move pages to them.

use core::sync::atomic::Ordering::SeqCst;

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{GIVE, LEND, RESTART, STATUS, TAKE_BACK};
use ravelin_hal::{Access, GuestAddress, GuestMemory};
use ravelin_uberapp_api::Call;

use crate::debug::debug;
use crate::hypervisor::Hypervisor;
use crate::pages::{Move, Tables};
use crate::platform::Platform;
use crate::tee::Tee;
use crate::thread::wipe_all;

pub fn manage<P: Platform>(
    hypervisor: &Hypervisor<P>,
    caller: &dyn GuestMemory,
    call: &Call,
) -> Result<(), CallError> {
    let tee = |index: u64| {
        let tee = hypervisor.tees().get(index as usize);
        tee.ok_or(CallError::INVALID_ARGUMENT)
    };
    let [index, address, length, is_writable, ..] = call.arguments;
    let action = match call.function {
        STATUS => return call.copy_out(caller, &tee(call.arguments[2])?.status()),
        RESTART => return restart(hypervisor, tee(index)?),
        LEND if is_writable == 0 => Move::Lend(Access::Read),
        LEND => Move::Lend(Access::Write),
        GIVE => Move::Give,
        TAKE_BACK => Move::TakeBack,
        _ => return Err(CallError::NOT_SUPPORTED),
    };
    Tables(hypervisor).transfer(action, tee(index)?.index, GuestAddress(address), length)
}

/// What the TEE was lent or given stays with it.
fn restart<P: Platform>(hypervisor: &Hypervisor<P>, tee: &Tee<P>) -> Result<(), CallError> {
    // It boots only before the guest, whose device tree it edits.
    if tee.is_trustzone() {
        return Err(CallError::NOT_SUPPORTED);
    }
    let _alone = hypervisor.restart.try_lock().ok_or(CallError::BUSY)?;
    tee.set_dead(true);
    let threads = wipe_all(tee.threads).ok_or(CallError::BUSY)?;
    tee.reload();
    // In this order, a wipe on another core is either seen here or kills the TEE afterwards.
    tee.set_dead(false);
    if hypervisor.shutdown.is_wiping.load(SeqCst) {
        tee.set_dead(true);
    }
    drop(threads);
    debug!("TEE {} has restarted", tee.index);
    for context in hypervisor.contexts() {
        context.uberapp.tee_restarted(context, tee);
    }
    Ok(())
}
