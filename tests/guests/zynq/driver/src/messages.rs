//! Ports, capabilities, locks and the vault.

use ravelin_tz_sdk::abi::{Call, MAX_NAME};
use ravelin_tz_sdk::{Capability, Error, MAX_MESSAGE, Rights, Sender};

use crate::puppet::{ALPHA, BETA, ONE, Order, TWO};
use crate::{checks, named, sleep};

checks! {
    messages_of_every_shape_come_back_intact,
    a_long_answer_is_cut_to_the_buffer,
    a_request_can_be_awaited_later,
    calls_chain_through_guests_and_tasks,
    a_call_back_is_a_deadlock,
    only_a_privileged_port_names_senders,
    a_reply_capability_works_once,
    a_granted_port_works_until_it_is_revoked,
    a_lock_passes_to_its_waiter,
    a_lock_holder_runs_on_its_waiters_time,
    each_partition_has_its_own_secret_and_vault,
}

fn messages_of_every_shape_come_back_intact() {
    let sent: [u8; MAX_MESSAGE + 4] = core::array::from_fn(|index| (index * 7 + 1) as u8);
    for peer in ["one", "alpha", "uncached"].map(named) {
        for (length, offset) in (0..70)
            .chain(250..=MAX_MESSAGE)
            .zip([0, 0, 1, 2, 3].into_iter().cycle())
        {
            let mut buffer = [0; MAX_MESSAGE + 8];
            let sent = &sent[offset..][..length];
            let answer = peer.send_receive_donate(named("inbox"), sent, &mut buffer[offset..]);
            assert_eq!(answer.unwrap().length, length);
            assert_eq!(&buffer[offset..][..length], sent);
            assert_eq!(buffer[offset + length], 0);
        }
        assert_eq!(peer.send(&sent[..=MAX_MESSAGE]), Err(Error::TooLong));
    }
}

fn a_long_answer_is_cut_to_the_buffer() {
    let mut buffer = [0; 4];
    let answer = ONE
        .port()
        .send_receive_donate(named("inbox"), b"abcdef", &mut buffer[..2]);
    assert_eq!(
        answer.map(|answer| (answer.length, answer.sent_length)),
        Ok((2, 6))
    );
    assert_eq!(&buffer, b"ab\0\0");
}

fn a_request_can_be_awaited_later() {
    let (inbox, mut buffer) = (named("inbox"), [0; 5]);
    assert_eq!(
        BETA.port().send_receive(inbox, b"later", &mut buffer),
        Ok(None)
    );
    assert_eq!(inbox.receive(&mut buffer), Err(Error::Empty));
    BETA.port().receive_donate(inbox, &mut buffer).unwrap();
    assert_eq!(&buffer, b"later");
    assert_eq!(ONE.call(Call::SendReceive, &[ONE.handle("two"), 5]), Ok(5));
}

fn calls_chain_through_guests_and_tasks() {
    for (client, server) in [(ALPHA, "beta"), (ALPHA, "one"), (ONE, "two")] {
        assert_eq!(
            client.call(Call::SendReceiveDonate, &[client.handle(server), 9]),
            Ok(9)
        );
    }
}

fn a_call_back_is_a_deadlock() {
    let back = ONE.call(Call::SendReceiveDonate, &[ONE.handle("driver"), 0]);
    assert_eq!(back, Err(Error::Deadlock));
}

fn only_a_privileged_port_names_senders() {
    let (inbox, side, mut name) = (named("inbox"), named("side"), [0; MAX_NAME]);
    for port in ["driver", "side"] {
        ALPHA.call(Call::Send, &[ALPHA.handle(port), 0]).unwrap();
    }
    let sender = inbox.receive(&mut []).unwrap().sender;
    assert_eq!(inbox.sender_name(sender, &mut name), Ok(&b"alpha"[..]));
    assert_eq!(
        ONE.call(Call::SenderName, &[sender.0]),
        Ok(u32::from_le_bytes(*b"alph"))
    );
    assert_eq!(side.receive(&mut []).unwrap().sender, Sender::HIDDEN);
    assert_eq!(side.sender_name(sender, &mut name), Err(Error::Denied));
    assert_eq!(
        inbox.sender_name(Sender(16), &mut name),
        Err(Error::NotFound)
    );
}

fn a_reply_capability_works_once() {
    TWO.begin(Call::SendReceiveDonate as u32, &[TWO.handle("side"), 1]);
    let reply = named("side")
        .receive_blocking(&mut [])
        .unwrap()
        .reply
        .unwrap();
    assert_eq!(reply.send(&7u32.to_le_bytes()), Ok(()));
    assert_eq!(reply.send(&8u32.to_le_bytes()), Err(Error::BadHandle));
    assert_eq!(TWO.order(Order::LastResult, &[]), Ok(7));
}

fn a_granted_port_works_until_it_is_revoked() {
    let side = named("side");
    let (first, grant) = ONE.give(side, Rights::SEND | Rights::GRANT);
    let more = [ONE.handle("two"), first, (Rights::SEND | Rights::REVOKE).0];
    assert_eq!(ONE.call(Call::Grant, &more), Err(Error::Denied));
    let second = ONE.pass(first, Rights::SEND, TWO);
    TWO.call(Call::Send, &[second, 0]).unwrap();
    assert_eq!(TWO.call(Call::Receive, &[second]), Err(Error::Denied));
    side.receive(&mut []).unwrap();
    side.revoke(grant).unwrap();
    assert_eq!(ONE.call(Call::Send, &[first, 0]), Err(Error::BadHandle));
    assert_eq!(TWO.call(Call::Send, &[second, 0]), Err(Error::BadHandle));
    assert_eq!(Capability::look_up("vault"), Err(Error::NotFound));
}

fn a_lock_passes_to_its_waiter() {
    let (lock, theirs) = (named("tally"), ALPHA.handle("tally"));
    lock.lock().unwrap();
    assert_eq!(ALPHA.call(Call::TryLock, &[theirs]), Err(Error::Busy));
    assert_eq!(ALPHA.call(Call::Lock, &[theirs]), Err(Error::Deadlock));
    ALPHA.begin(Call::Lock as u32, &[theirs]);
    sleep(2);
    lock.unlock().unwrap();
    assert_eq!(lock.try_lock(), Err(Error::Busy));
    ALPHA.call(Call::Unlock, &[theirs]).unwrap();
}

/// `two` outranks the holder and spins until its watchdog ends that, so only lending helps.
fn a_lock_holder_runs_on_its_waiters_time() {
    let (lock, theirs) = (named("tally"), ONE.handle("tally"));
    ONE.call(Call::Lock, &[theirs]).unwrap();
    let (own, restarts) = (named("self"), TWO.order(Order::Restarts, &[]).unwrap());
    TWO.begin(Order::Spin as u32, &[]);
    ONE.begin(Call::Unlock as u32, &[theirs]);
    sleep(1);
    assert_eq!(lock.try_lock(), Err(Error::Busy));
    let start = own.time().unwrap().ticks;
    lock.lock().unwrap();
    assert!(own.time().unwrap().ticks - start < crate::ticks_in(100).into());
    lock.unlock().unwrap();
    assert_eq!(TWO.order(Order::Restarts, &[]), Err(Error::PeerFailed));
    assert_eq!(TWO.order(Order::Restarts, &[]), Ok(restarts + 1));
}

fn each_partition_has_its_own_secret_and_vault() {
    assert_ne!(
        ONE.call(Call::Secret, &[]).unwrap(),
        TWO.call(Call::Secret, &[]).unwrap()
    );
    let ([put, get, remove], [done, not_found, bad_request]) = ([1, 2, 3], [0, 1, 2]);
    let vault = Order::UseVault as u32;
    assert_eq!(ONE.request(vault, &[put, 1234], "pin"), Ok((done, 1234)));
    assert_eq!(ALPHA.request(vault, &[get, 0], "pin"), Ok((not_found, 0)));
    assert_eq!(ONE.request(vault, &[get, 0], "pin"), Ok((done, 1234)));
    assert_eq!(ONE.request(vault, &[9, 0], "pin"), Ok((bad_request, 0)));
    assert_eq!(ONE.request(vault, &[remove, 0], "pin"), Ok((done, 0)));
    assert_eq!(ONE.request(vault, &[get, 0], "pin"), Ok((not_found, 0)));
}
