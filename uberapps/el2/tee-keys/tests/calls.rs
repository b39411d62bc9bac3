//! What a TEE gets, for each secret and each source of entropy that a board may have.

use ravelin_tee_keys::{Board, TeeKeys};
use ravelin_uberapp_api::abi::call::CallError;
use ravelin_uberapp_api::abi::tee::payload::{KEY, RANDOM};
use ravelin_uberapp_api::{
    Access, Call, Denied, Error, GuestAddress, GuestMemory, Setup, Tee, Uberapp,
};
use ravelin_uberapp_mock::Mock;

/// A board whose secret and entropy each repeat one byte.
struct Bench {
    secret: Option<u8>,
    entropy: u8,
}

impl Board for Bench {
    fn secret(&self, into: &mut [u8; 32]) -> bool {
        self.secret.map(|byte| into.fill(byte)).is_some()
    }

    fn seed(&self, _: &dyn Setup, into: &mut [u8; 64]) -> Result<(), Error> {
        into.fill(self.entropy);
        Ok(())
    }

    fn why_no_secret(&self) -> &'static str {
        "the bench has none"
    }
}

struct Vault<'a>(&'a Mock);

impl GuestMemory for Vault<'_> {
    fn allows(&self, start: GuestAddress, length: u64, access: Access) -> bool {
        self.0.allows(start, length, access)
    }

    fn read(&self, start: GuestAddress, into: &mut [u8]) -> Result<(), Denied> {
        self.0.read(start, into)
    }

    fn write(&self, start: GuestAddress, from: &[u8]) -> Result<(), Denied> {
        self.0.write(start, from)
    }
}

impl Tee for Vault<'_> {
    fn index(&self) -> usize {
        0
    }

    fn name(&self) -> &str {
        "vault"
    }

    fn measurement(&self) -> &[u8; 64] {
        &[1; 64]
    }

    fn speaks_optee(&self) -> bool {
        false
    }
}

/// Boots a board, and returns the answer to a TEE's first call, with the log.
fn ask(function: u32, secret: Option<u8>, entropy: u8) -> (Result<[u8; 32], CallError>, String) {
    let (mock, keys) = (Mock::default(), TeeKeys::new(Bench { secret, entropy }));
    keys.start(&mock).unwrap();
    let call = Call::new(function, [0, 32, 0, 0, 0, 0]);
    let reply = keys.tee_call(&mock, &Vault(&mock), &call);
    (reply.map(|_| mock.value_at(0)), mock.log.take().concat())
}

#[test]
fn device_without_a_secret_gives_no_key_and_says_why() {
    let (key, log) = ask(KEY, None, 1);
    assert_eq!(key, Err(CallError::DENIED));
    assert!(log.contains("no secret: the bench has none"), "{log}");
}

#[test]
fn keys_depend_on_the_secret_and_not_on_the_boot() {
    let (key, log) = ask(KEY, Some(1), 1);
    assert!(key.is_ok() && log.is_empty());
    assert_eq!(ask(KEY, Some(1), 2).0, key);
    assert_ne!(ask(KEY, Some(2), 1).0, key);
}

#[test]
fn zeros_that_were_given_as_the_secret_give_keys_and_a_warning() {
    let (key, log) = ask(KEY, Some(0), 1);
    assert!(key.is_ok() && log.contains("secret of zeros"), "{log}");
}

#[test]
fn random_numbers_depend_on_both_the_secret_and_the_entropy() {
    let boards = [
        (None, 1),
        (None, 2),
        (Some(1), 1),
        (Some(1), 2),
        (Some(2), 1),
    ];
    let numbers = boards.map(|(secret, entropy)| ask(RANDOM, secret, entropy).0.unwrap());
    assert_eq!(std::collections::BTreeSet::from(numbers).len(), 5);
}

#[test]
fn secret_alone_gives_no_random_numbers_since_every_boot_would_repeat_them() {
    assert_eq!(ask(RANDOM, Some(1), 0).0, Err(CallError::FAILED));
}

/// The expected bytes are from Python's `hmac`.
#[test]
fn every_derivation_gives_its_known_answer() {
    let mock = Mock::default();
    let keys = TeeKeys::new(Bench {
        secret: Some(1),
        entropy: 2,
    });
    keys.start(&mock).unwrap();
    for (function, binding, expected) in [
        (
            KEY,
            0,
            "8dbe9e81d12744f317585053cf4a1265740e6fef670b9140e3e8852ccf36c1e3",
        ),
        (
            KEY,
            1,
            "93d6fb6c7636658252d533d9374c1433b4fafbd5871566ef77aa104ae6a84870",
        ),
        (
            RANDOM,
            0,
            "471377bb4bce623e71c054299f1e66a969bbb3dfdec511b31678339207ea310d",
        ),
    ] {
        let call = Call::new(function, [0, 32, binding, 0, 0, 0]);
        keys.tee_call(&mock, &Vault(&mock), &call).unwrap();
        let key: [u8; 32] = mock.value_at(0);
        assert_eq!(key.map(|byte| format!("{byte:02x}")).concat(), expected);
    }
}
