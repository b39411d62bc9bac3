//! An uberapp that lets the guest make a range of its RAM read-only for good.

use ravelin_uberapp_api::abi::call::{self, CallError, FIRST_USER_SERVICE};
use ravelin_uberapp_api::{
    Call, Error, GuestAddress, Hypervisor, Permissions, Reply, Setup, Uberapp,
};

struct WriteOnce;

impl Uberapp for WriteOnce {
    fn name(&self) -> &'static str {
        "write-once"
    }

    fn start(&self, setup: &dyn Setup) -> Result<(), Error> {
        setup.answer_calls(call::service(FIRST_USER_SERVICE))
    }

    fn hypercall(&self, hypervisor: &dyn Hypervisor, call: &Call) -> Reply {
        let [start, length, ..] = call.arguments;
        match hypervisor.protect(GuestAddress(start), length, Permissions::READ) {
            Ok(()) => Ok([0; 3]),
            Err(Error::Busy) => Err(CallError::BUSY),
            Err(_) => Err(CallError::INVALID_ARGUMENT),
        }
    }
}

fn main() {
    // A board's binary lists it instead: `ravelin_rpi3::board!(&WriteOnce);`
    println!("{}", WriteOnce.name());
}
