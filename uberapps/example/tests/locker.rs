//! The locker on a pretend hypervisor.

use locker::{CHECK, KEEP, Locker, RANDOM, SEAL};
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::{GuestAddress, GuestMemory, Hypervisor, Permissions, Registers, Uberapp};
use ravelin_uberapp_mock::Mock;

#[derive(Clone, Copy)]
struct ColdGenerator;

impl Registers for ColdGenerator {
    fn read(&mut self, _: u32) -> u32 {
        0
    }

    fn write(&mut self, _: u32, _: u32) {}
}

fn started() -> (Mock, Locker<ColdGenerator>) {
    let (mock, locker) = (Mock::default(), Locker::new(ColdGenerator));
    locker.start(&mock).unwrap();
    (mock, locker)
}

#[test]
fn password_is_set_once_and_matches_only_in_full() {
    let (mock, locker) = started();
    assert_eq!(mock.call(&locker, CHECK, &[0, 0]), Ok([0, 0, 0]));
    mock.write(GuestAddress(0), b"sesame").unwrap();
    mock.call(&locker, KEEP, &[0, 6]).unwrap();
    assert_eq!(mock.call(&locker, KEEP, &[0, 5]), Err(CallError::DENIED));
    assert_eq!(mock.call(&locker, CHECK, &[0, 5]), Ok([0, 0, 0]));
    assert_eq!(mock.call(&locker, CHECK, &[0, 6]), Ok([1, 0, 0]));
}

#[test]
fn generator_that_is_warming_up_is_not_waited_for() {
    let (mock, locker) = started();
    assert_eq!(mock.call(&locker, RANDOM, &[]), Err(CallError::BUSY));
}

#[test]
fn sealing_only_takes_permissions_away() {
    let (mock, locker) = started();
    let (open, closed) = (GuestAddress(0), GuestAddress(4096));
    mock.protect(closed, 4096, Permissions::NONE).unwrap();
    mock.call(&locker, SEAL, &[open.0]).unwrap();
    assert!(mock.read(open, &mut [0]).is_ok() && mock.write(open, &[1]).is_err());
    assert!(mock.call(&locker, SEAL, &[closed.0]).is_err());
    assert!(mock.read(closed, &mut [0]).is_err());
}
