//! The guest's calls that list TEEs, restart them and move pages to them.

use ravelin_abi::call::CallError;
use ravelin_abi::tee::{GIVE, LEND, RESTART, STATUS, TAKE_BACK};
use ravelin_uberapp_api::{Call, Hypervisor, Reply};

use super::{tee, transfer};

pub fn manage(hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
    let tee = |index: u64| {
        tee::all()
            .get(index as usize)
            .ok_or(CallError::INVALID_ARGUMENT)
    };
    let [index, address, length, is_writable, ..] = call.arguments;
    match call.function {
        STATUS => call.copy_out(hypervisor, &tee(call.arguments[2])?.status()),
        RESTART => tee(index)?.restart(),
        LEND => transfer::lend(tee(index)?, address, length, is_writable != 0),
        GIVE => transfer::give(tee(index)?, address, length),
        TAKE_BACK => transfer::take_back(tee(index)?, address, length),
        _ => Err(CallError::NOT_SUPPORTED),
    }
    .map(|()| [0; 3])
}
