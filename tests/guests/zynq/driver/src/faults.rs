//! What the kernel does about partitions that misbehave.

use ravelin_tz_sdk::Error;
use ravelin_tz_sdk::abi::Call;

use crate::puppet::{ALPHA, BETA, FRAIL, ONE, Order, TWO};
use crate::{checks, named, sleep, ticks_in};

checks! {
    a_crashed_guest_starts_afresh,
    spinning_and_flooding_are_ended_by_policy,
    others_keep_their_budgets_meanwhile,
    a_dead_holders_lock_is_freed,
    a_halted_server_fails_its_clients_at_once,
}

/// From puppets.toml.
const CYCLE_MICROSECONDS: u32 = 8000;
const GUEST_SHARE: u32 = 250;

fn a_crashed_guest_starts_afresh() {
    let (page, undefined_instruction) = (BETA.order(Order::Page, &[]).unwrap(), 0xe7f0_00f0);
    BETA.order(Order::Poke, &[page, undefined_instruction])
        .unwrap();
    BETA.dies_of(Order::Jump, &[page]);
    assert_eq!(BETA.order(Order::Peek, &[page]), Ok(0));
    assert_eq!(BETA.order(Order::HoldState, &[1, 0]), Ok(0));
}

fn spinning_and_flooding_are_ended_by_policy() {
    TWO.dies_of(Order::Spin, &[]);
    TWO.dies_of(Order::Flood, &[]);
    BETA.dies_of(Order::SpinMasked, &[]);
    BETA.dies_of(Order::Flood, &[]);
}

fn others_keep_their_budgets_meanwhile() {
    for abuse in [Order::SpinMasked, Order::Flood] {
        let restarts = BETA.order(Order::Restarts, &[]).unwrap();
        ALPHA.begin(
            Order::MeasureShare as u32,
            &[ticks_in(4 * CYCLE_MICROSECONDS), ticks_in(20)],
        );
        sleep(2);
        BETA.begin(abuse as u32, &[]);
        TWO.begin(abuse as u32, &[]);
        sleep(20);
        let share = ALPHA.order(Order::LastResult, &[]).unwrap();
        assert!(share.abs_diff(GUEST_SHARE) <= 5, "{share}");
        assert_eq!(BETA.order(Order::Restarts, &[]), Ok(restarts + 1));
    }
}

fn a_dead_holders_lock_is_freed() {
    let lock = named("tally");
    lock.unlock().ok();
    ONE.call(Call::Lock, &[ONE.handle("tally")]).unwrap();
    ONE.begin(Order::Peek as u32, &[0]);
    assert_eq!(lock.lock(), Err(Error::PeerFailed));
    assert_eq!(lock.try_lock(), Ok(()));
}

fn a_halted_server_fails_its_clients_at_once() {
    assert_eq!(FRAIL.call(Call::Exit, &[3]), Err(Error::PeerFailed));
    assert_eq!(FRAIL.port().send(&[]), Err(Error::PeerFailed));
    // The console prints the kernel's log when domain 0 has nothing else to do.
    sleep(2);
}
