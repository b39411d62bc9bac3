//! Explains a trusted app's failure on a device that has no secret.

use std::thread;
use std::time::Duration;

use ravelin_abi::call::CallError;
use ravelin_abi::update::{STATUS, Status};
use ravelin_doorbell::{Doorbell, Error};

use crate::failure::{Code, Failure};

/// The error to show, if the hypervisor says that the device has no secret. Only root can ask it.
pub fn explain() -> Option<Failure> {
    let status = status().filter(|status| status.device_id == [0; 16])?;
    let advice = if status.slot == 0 {
        "a Pi needs a card made by `cargo xtask image`, and a HiKey needs a boot loader that \
         supplies one"
    } else {
        "its card could not be read at boot, or made its secret in the emulator; `ravelin log` \
         says which, and what to do"
    };
    let message = format!("this device has no secret, and so no keys or secure storage: {advice}");
    Some(Failure::new(Code::Failed, message))
}

/// The hypervisor is busy while Linux uses the card, so this tries for about two seconds.
fn status() -> Option<Status> {
    let mut doorbell = Doorbell::open().ok()?;
    for _ in 0..2000 {
        match doorbell.fetch(STATUS, &[]) {
            Err(Error::Call(CallError::BUSY)) => thread::sleep(Duration::from_millis(1)),
            answer => return Some(answer.ok()?.0),
        }
    }
    None
}
