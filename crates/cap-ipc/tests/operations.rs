//! Each operation's promises.

use ravelin_cap_ipc::{
    Error, GRANT_QUOTA, GrantId, Handle, MAX_MESSAGE, Object, QUEUE_DEPTH, Rights, Sender,
};
use ravelin_cap_ipc_fake::{Kernel, State, System, boot, memory, named, receive, start};

fn send(ipc: &mut System, host: &mut Kernel, from: usize, to: usize, text: &[u8]) {
    ipc.send(from, named(ipc, from, to), text, host).unwrap();
}

fn call(ipc: &mut System, host: &mut Kernel, from: usize, to: usize) -> Result<(), Error> {
    let (port, own) = (named(ipc, from, to), named(ipc, from, "own"));
    ipc.send_receive_donate(from, port, own, b"request", host)
}

fn failure(ipc: &mut System, partition: usize) -> Option<Error> {
    ipc.collect(partition)?.err()
}

#[test]
fn messages_arrive_in_order_and_only_a_privileged_port_names_the_sender() {
    let (ipc, host) = &mut boot();
    for (from, text) in [(3, b"a"), (0, b"b"), (3, b"c")] {
        send(ipc, host, from, 1, text);
    }
    for (from, text) in [(3, b"a"), (0, b"b"), (3, b"c")] {
        let message = receive(ipc, 1).unwrap();
        assert_eq!(
            (message.sender, message.payload()),
            (Sender(from), &text[..])
        );
    }
    assert_eq!(receive(ipc, 1).err(), Some(Error::Empty));
    send(ipc, host, 3, 2, b"");
    assert_eq!(receive(ipc, 2).unwrap().sender, Sender::HIDDEN);
}

#[test]
fn a_flood_fills_only_the_flooders_share_of_a_port() {
    let (ipc, host) = &mut boot();
    (0..QUEUE_DEPTH).for_each(|_| send(ipc, host, 0, 1, &[0; MAX_MESSAGE]));
    let port = named(ipc, 0, 1);
    assert_eq!(ipc.send(0, port, b"", host), Err(Error::Full));
    assert_eq!(ipc.send(0, port, &[0; 257], host), Err(Error::TooLong));
    send(ipc, host, 2, 1, b"room");
    ipc.notify(1, 70, host);
    let notice = receive(ipc, 1).unwrap();
    assert_eq!(notice.sender, Sender::KERNEL);
    assert_eq!(notice.payload(), 70u32.to_le_bytes());
}

#[test]
fn only_the_reply_ends_a_call_and_it_works_once() {
    let (ipc, host) = &mut boot();
    call(ipc, host, 0, 1).unwrap();
    let reply = receive(ipc, 1).unwrap().reply;
    send(ipc, host, 1, 0, b"not the answer");
    assert_eq!(ipc.send(2, reply, b"forged", host), Err(Error::BadHandle));
    assert_eq!(host.states[0], State::Donating(1));
    ipc.send(1, reply, b"answer", host).unwrap();
    assert_eq!(host.states[0], State::Ready);
    assert_eq!(ipc.collect(0).unwrap().unwrap().payload(), b"answer");
    assert_eq!(ipc.send(1, reply, b"again", host), Err(Error::BadHandle));
}

#[test]
fn a_request_can_be_sent_now_and_awaited_later() {
    let (ipc, host) = &mut boot();
    let (port, own) = (named(ipc, 0, 1), named(ipc, 0, "own"));
    for _ in 0..2 {
        ipc.send_receive(0, port, own, b"request", host).unwrap();
        assert_eq!(failure(ipc, 0), Some(Error::Empty));
    }
    ipc.receive_donate(0, port, own, host).unwrap();
    send(ipc, host, 2, 0, b"from a stranger");
    let cancelled = receive(ipc, 1).unwrap().reply;
    assert_eq!(ipc.send(1, cancelled, b"", host), Err(Error::BadHandle));
    assert_eq!(host.states[0], State::Donating(1));
    let (reply, requests) = (receive(ipc, 1).unwrap().reply, named(ipc, 1, "own"));
    ipc.reply_receive(1, reply, requests, b"yes", host).unwrap();
    assert_eq!(ipc.collect(0).unwrap().unwrap().payload(), b"yes");
    assert_eq!(host.states[..2], [State::Ready, State::Blocked]);
}

#[test]
fn a_call_that_would_deadlock_sends_nothing() {
    let (ipc, host) = &mut boot();
    call(ipc, host, 0, 1).unwrap();
    assert_eq!(call(ipc, host, 1, 0), Err(Error::Deadlock));
    assert_eq!(call(ipc, host, 1, 1), Err(Error::Deadlock));
    let reply = receive(ipc, 1).unwrap().reply;
    ipc.close(1, reply, host).unwrap();
    assert_eq!(failure(ipc, 0), Some(Error::PeerFailed));
    assert_eq!(receive(ipc, 0).err(), Some(Error::Empty));
}

#[test]
fn a_server_that_lends_to_a_client_until_it_calls_can_be_called() {
    let (ipc, host) = &mut boot();
    let (client, own) = (named(ipc, 1, 0), named(ipc, 1, "own"));
    ipc.receive_donate(1, client, own, host).unwrap();
    assert_eq!(call(ipc, host, 0, 1), Ok(()));
    assert_eq!(host.states[..2], [State::Donating(1), State::Ready]);
    let reply = ipc.collect(1).unwrap().unwrap().reply;
    ipc.send(1, reply, b"answer", host).unwrap();
    assert_eq!(ipc.collect(0).unwrap().unwrap().payload(), b"answer");

    // Another's message does not end that wait, so this one is a cycle.
    ipc.receive_donate(1, client, own, host).unwrap();
    call(ipc, host, 0, 2).unwrap();
    assert_eq!(call(ipc, host, 2, 1), Err(Error::Deadlock));
}

#[test]
fn every_kind_of_client_hears_that_its_server_stopped() {
    let (ipc, host) = &mut boot();
    call(ipc, host, 0, 1).unwrap();
    let (port, own) = (named(ipc, 2, 1), named(ipc, 2, "own"));
    ipc.send_receive(2, port, own, b"", host).unwrap();
    ipc.collect(2);
    let (port, own) = (named(ipc, 3, 1), named(ipc, 3, "own"));
    ipc.receive_donate(3, port, own, host).unwrap();

    ipc.stop(1, host);
    assert_eq!(failure(ipc, 0), Some(Error::PeerFailed));
    assert_eq!(receive(ipc, 2).err(), Some(Error::PeerFailed));
    assert_eq!(failure(ipc, 3), Some(Error::PeerFailed));
    assert_eq!(call(ipc, host, 0, 1), Err(Error::PeerFailed));

    start(ipc, 1);
    assert_eq!(receive(ipc, 1).err(), Some(Error::Empty));
    assert_eq!(call(ipc, host, 0, 1), Ok(()));
}

#[test]
fn an_event_interrupts_a_wait_on_another_port() {
    let mut ipc = System::new();
    let host = &mut Kernel::default();
    ipc.start(0);
    let mut install = |holder, object, rights| ipc.install(holder, None, object, rights).unwrap();
    let [watched, other] = [0, 1].map(|port| install(0, Object::Port(port), Rights::RECEIVE));
    let gate = install(0, Object::Gate, Rights::USE);
    let sender = install(1, Object::Port(0), Rights::SEND);
    ipc.attach(0, gate, watched, Some(7), host).unwrap();
    ipc.receive_blocking(0, other, host).unwrap();
    ipc.send(1, sender, b"", host).unwrap();
    assert_eq!(host.signals, [0]);
    assert_eq!(failure(&mut ipc, 0), Some(Error::Interrupted));
    assert_eq!([ipc.take_event(0), ipc.take_event(0)], [Some(7), None]);
}

#[test]
fn a_lock_goes_to_the_most_urgent_waiter_and_the_rest_lend_to_it() {
    let (ipc, host) = &mut boot();
    let lock = named(ipc, 0, "a");
    ipc.try_lock(0, lock).unwrap();
    assert_eq!(ipc.try_lock(1, lock), Err(Error::Busy));
    assert_eq!(ipc.unlock(1, lock, host), Err(Error::Denied));
    (1..4).for_each(|waiter| ipc.lock(waiter, lock, host).unwrap());
    ipc.unlock(0, lock, host).unwrap();
    let lending = State::Donating(3);
    assert_eq!(host.states, [State::Ready, lending, lending, State::Ready]);
    ipc.stop(3, host);
    assert_eq!(failure(ipc, 1), Some(Error::PeerFailed));
    assert_eq!(ipc.try_lock(1, lock), Ok(()));
}

#[test]
fn locks_taken_in_opposite_orders_report_the_deadlock() {
    let (ipc, host) = &mut boot();
    let (a, b) = (named(ipc, 0, "a"), named(ipc, 0, "b"));
    ipc.lock(0, a, host).unwrap();
    ipc.lock(1, b, host).unwrap();
    ipc.lock(0, b, host).unwrap();
    assert_eq!(ipc.lock(1, a, host), Err(Error::Deadlock));
}

#[test]
fn revoking_a_lock_ends_the_hold_and_the_wait_that_used_it() {
    let (ipc, host) = &mut boot();
    let rights = Rights::USE | Rights::GRANT | Rights::REVOKE;
    let root = ipc.install(0, None, Object::Lock(5), rights).unwrap();
    for holder in [1, 2] {
        let port = named(ipc, 0, holder);
        ipc.grant(0, port, root, Rights::USE, b"", host).unwrap();
        let lock = receive(ipc, holder).unwrap().granted;
        ipc.lock(holder, lock, host).unwrap();
    }
    ipc.revoke(0, root, GrantId::ALL, host).unwrap();
    assert_eq!(failure(ipc, 2), Some(Error::BadHandle));
    assert_eq!(ipc.try_lock(0, root), Ok(()));
}

#[test]
fn the_right_to_receive_stays_with_the_ports_owner() {
    let (ipc, host) = &mut boot();
    let (port, own) = (named(ipc, 0, 1), named(ipc, 0, "own"));
    let granted = ipc.grant(0, port, own, Rights::RECEIVE, b"", host);
    assert_eq!(granted, Err(Error::Denied));
    let installed = ipc.install(0, None, Object::Port(1), Rights::RECEIVE);
    assert_eq!(installed, Err(Error::BadArgument));
    assert_eq!(ipc.receive(0, port), Err(Error::Denied));
    assert_eq!(ipc.receive(0, Handle::NONE), Err(Error::BadHandle));
}

#[test]
fn one_granter_cannot_fill_anothers_capability_space() {
    let (ipc, host) = &mut boot();
    let mut give = |from| {
        let rights = Rights::READ | Rights::GRANT;
        let root = ipc.install(from, None, memory(0), rights).unwrap();
        ipc.grant(from, named(ipc, from, 1), root, Rights::READ, b"", host)?;
        receive(ipc, 1).map(drop)
    };
    (0..GRANT_QUOTA).for_each(|_| give(0).unwrap());
    assert_eq!(give(0), Err(Error::Full));
    assert_eq!(give(2), Ok(()));
}

#[test]
fn a_waiting_server_answers_at_once_and_misses_nothing_that_came_meanwhile() {
    let (ipc, host) = &mut boot();
    let requests = named(ipc, 1, "own");
    ipc.receive_blocking(1, requests, host).unwrap();
    for interloper in [false, false, true] {
        call(ipc, host, 0, 1).unwrap();
        assert_eq!(host.states[..2], [State::Donating(1), State::Ready]);
        let request = ipc.collect(1).unwrap().unwrap().clone();
        assert_eq!(
            (request.sender, request.payload()),
            (Sender(0), &b"request"[..])
        );
        if interloper {
            send(ipc, host, 2, 1, b"meanwhile");
        }
        ipc.reply_receive(1, request.reply, requests, b"answer", host)
            .unwrap();
        let answer = ipc.collect(0).unwrap().unwrap();
        assert_eq!(
            (answer.sender, answer.payload()),
            (Sender::HIDDEN, &b"answer"[..])
        );
        assert_eq!(ipc.send(1, request.reply, b"", host), Err(Error::BadHandle));
        assert_eq!(host.states[1] == State::Blocked, !interloper);
    }
    assert_eq!(ipc.collect(1).unwrap().unwrap().payload(), b"meanwhile");
}
