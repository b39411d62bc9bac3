//! Guessing passwords, by a client that also controls the storage and the power.

use ravelin_tpm_fake::client::{Shows, Start, uses};

use crate::*;

/// Allows three failures, forgives one in 100 seconds, and blocks the lockout password for 1,000.
fn guarded() -> Device {
    let mut device = Device::new();
    let limits = Bytes::new().u32(3).u32(100).u32(1000);
    (device.with(
        "",
        cc::DICTIONARY_ATTACK_PARAMETERS,
        &[rh::LOCKOUT],
        &limits,
    ))
    .unwrap();
    let password = Bytes::new().sized(b"right");
    (device.with("", cc::HIERARCHY_CHANGE_AUTH, &[rh::LOCKOUT], &password)).unwrap();
    device.define(INDEX, OPEN);
    device.write(INDEX, 7).unwrap();
    device
}

fn guess(device: &mut Device, password: &str) -> Result<u64, u32> {
    device.read_as(INDEX, password, INDEX)
}

fn reset(device: &mut Device, password: &str) -> Answer {
    device.with(
        password,
        cc::DICTIONARY_ATTACK_LOCK_RESET,
        &[rh::LOCKOUT],
        &[],
    )
}

#[test]
fn failures_lock_out_until_they_are_waited_out_or_reset() {
    let mut device = guarded();
    for _ in 0..3 {
        assert_eq!(guess(&mut device, "wrong"), Err(AUTH_FAIL));
    }
    device.host().milliseconds += 99_999;
    assert_eq!(guess(&mut device, "right"), Err(LOCKOUT));
    device.host().milliseconds += 1;
    assert_eq!((guess(&mut device, "right"), device.failures()), (Ok(7), 2));
    reset(&mut device, "right").unwrap();
    assert_eq!(device.failures(), 0);
}

#[test]
fn setting_the_clock_forgives_nothing() {
    let mut device = guarded();
    guess(&mut device, "wrong").unwrap_err();
    (device.with("", cc::CLOCK_SET, &[rh::OWNER], &(1u64 << 40).to_be_bytes())).unwrap();
    assert_eq!(device.failures(), 1);
}

#[test]
fn failure_is_stored_before_it_is_answered() {
    let mut device = guarded();
    for _ in 0..2 {
        assert_eq!(guess(&mut device, "wrong"), Err(AUTH_FAIL));
    }
    // One more is counted for the power cut.
    assert_eq!(device.reboot().failures(), 3);
}

#[test]
fn first_guess_of_a_boot_needs_storage_whether_right_or_wrong() {
    let mut device = guarded();
    device.host().has_storage = false;
    for password in ["right", "wrong"] {
        assert_eq!(guess(&mut device, password), Err(NV_UNAVAILABLE));
    }
}

#[test]
fn dropping_the_write_and_restarting_gives_no_free_guess() {
    let mut device = guarded();
    for round in 1..=3 {
        assert_eq!(guess(&mut device, "right"), Ok(7));
        device.host().has_storage = false;
        assert_eq!(guess(&mut device, "wrong"), Err(NV_UNAVAILABLE));
        assert_eq!(guess(&mut device, "right"), Err(NV_UNAVAILABLE));
        device = device.restart();
        assert_eq!(device.failures(), round);
    }
    assert_eq!(guess(&mut device, "right"), Err(LOCKOUT));
}

#[test]
fn orderly_shutdown_costs_no_failure_and_hides_none() {
    let mut device = guarded();
    guess(&mut device, "right").unwrap();
    device.ask(cc::SHUTDOWN, &[], &[0, 0]).unwrap();
    device = device.reboot();
    assert_eq!(device.failures(), 0);

    device.ask(cc::SHUTDOWN, &[], &[0, 0]).unwrap();
    guess(&mut device, "right").unwrap();
    device.host().has_storage = false;
    guess(&mut device, "wrong").unwrap_err();
    assert_eq!(device.reboot().failures(), 1);
}

#[test]
fn lockout_password_gets_one_guess_for_each_wait() {
    let mut device = guarded();
    device.host().has_storage = false;
    assert_eq!(reset(&mut device, "wrong"), Err(NV_UNAVAILABLE));
    assert_eq!(reset(&mut device, "right"), Err(NV_UNAVAILABLE));
    device.host().has_storage = true;
    assert_eq!(reset(&mut device, "wrong"), Err(AUTH_FAIL));
    device = device.reboot();
    device.host().milliseconds += 999_999;
    assert_eq!(reset(&mut device, "right"), Err(LOCKOUT));
    device.host().milliseconds += 1;
    reset(&mut device, "right").unwrap();
}

#[test]
fn guess_through_a_bound_session_counts() {
    let mut device = guarded();
    for (password, failures) in [("right", 0), ("wrong", 1)] {
        let start = Start {
            bind: Some((INDEX, password.into())),
            ..Start::new(0)
        };
        let mut auth = Auth::session(device.0.start(start).unwrap(), b"", Shows::Nothing);
        auth.uses |= uses::ENCRYPT;
        let answer = device.0.call(cc::GET_RANDOM, &[], &[auth], &[0, 8]);
        assert_eq!(
            (answer.is_ok(), device.failures()),
            (failures == 0, failures)
        );
    }
}

#[test]
fn pin_index_stores_a_failure_before_it_checks() {
    let mut device = Device::new();
    // No lockout; read with the password or by the owner; written by the owner; counts failures.
    device.define(INDEX, 0x0206_0082);
    device.write(INDEX, 2).unwrap();
    device.host().has_storage = false;
    assert_eq!(guess(&mut device, "right"), Err(NV_UNAVAILABLE));
    device.host().has_storage = true;
    guess(&mut device, "wrong").unwrap_err();
    assert_eq!(guess(&mut device, "right"), Ok(2));
    for _ in 0..2 {
        guess(&mut device, "wrong").unwrap_err();
    }
    assert_eq!(guess(&mut device.reboot(), "right"), Err(0x12f));
}

#[test]
fn power_cuts_do_not_add_up_to_a_lockout() {
    let mut device = guarded();
    for _ in 0..5 {
        assert_eq!(guess(&mut device, "right"), Ok(7));
        device.host().milliseconds += 100_000;
        device.ask(cc::GET_RANDOM, &[], &[0, 8]).unwrap();
        device = device.reboot();
    }
    assert_eq!(device.failures(), 1);
}

#[test]
fn bound_session_encrypts_nothing_for_a_caller_who_has_not_proven_its_key() {
    let mut device = guarded();
    let start = Start {
        bind: Some((INDEX, b"unknown".into())),
        ..Start::new(1)
    };
    let session = device.0.start(start).unwrap();
    device.ask(cc::POLICY_PASSWORD, &[session], &[]).unwrap();
    let policy = device.ask(cc::POLICY_GET_DIGEST, &[session], &[]).unwrap();
    let parent = device.storage_key(rh::OWNER);
    let blob = device.seal(parent, &policy[2..]);
    let object = device.load(parent, &blob).unwrap();

    let plain = Auth::session(session, b"", Shows::Plainly);
    let encrypting = [Auth {
        uses: uses::CONTINUE | uses::ENCRYPT,
        ..plain.clone()
    }];
    assert_eq!(
        device.0.call(cc::GET_RANDOM, &[], &encrypting, &[0, 8]),
        Err(AUTH_FAIL)
    );
    assert_eq!(
        device.0.call(cc::UNSEAL, &[object], &encrypting, &[]),
        Err(0x982)
    );
    device.0.call(cc::UNSEAL, &[object], &[plain], &[]).unwrap();
}

#[test]
fn shutdown_that_fails_but_lands_gives_no_free_guess() {
    let mut device = guarded();
    guess(&mut device, "right").unwrap();
    (device.host().has_storage, device.host().lands_failed_writes) = (false, true);
    assert_eq!(device.ask(cc::SHUTDOWN, &[], &[0, 0]), Err(NV_UNAVAILABLE));
    device.host().lands_failed_writes = false;
    assert_eq!(guess(&mut device, "right"), Err(NV_UNAVAILABLE));
    assert_eq!(guess(&mut device, "wrong"), Err(NV_UNAVAILABLE));
}

#[test]
fn pin_whose_limit_was_never_written_has_no_tries() {
    // `TPM_NT_PIN_PASS`, which the owner writes and its password reads.
    const FLAGS: u32 = 0x0004_0092;
    let mut device = Device::new();
    device.define(INDEX, FLAGS);
    let count = Bytes::new().sized(&[0; 4]).u16(0);
    (device.with("", cc::NV_WRITE, &[rh::OWNER, INDEX], &count)).unwrap();
    // `TPM_RC_AUTH_UNAVAILABLE`.
    assert_eq!(guess(&mut device, "right"), Err(0x12f));
    device.write(INDEX, 1).unwrap();
    guess(&mut device, "right").unwrap();
}
