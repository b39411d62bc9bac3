//! The calls of the Zynq's partitions, with handles that are theirs, stale, another's or made up.

use ravelin_cap_ipc::{GrantId, Handle, Host, Object, Rights, Sender};
use ravelin_cap_ipc_fake::{COUNT, State, System, boot, memory, start};

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[Target {
    name: "capabilities",
    asserts: "no right is gained, no lost handle works, and a failed call leaves its caller running",
    run,
    seeds: noise::<4096>,
    quick_runs: 80,
}];

const NAMES: [&str; 11] = [
    "0", "1", "2", "3", "own", "own", "own", "a", "b", "gate", "shared",
];
const SHARED: Rights = Rights(Rights::READ.0 | Rights::GRANT.0 | Rights::REVOKE.0);

/// Each partition has memory that it may pass on, and memory that it may not.
fn add_memory(ipc: &mut System, who: usize) -> [Handle; 2] {
    [
        (&b"shared"[..], COUNT, SHARED),
        (b"private", who, Rights::WRITE),
    ]
    .map(|(name, start, rights)| {
        ipc.install(who, Some(name), memory(start as u32), rights)
            .unwrap()
    })
}

fn run(bytes: &[u8]) -> bool {
    let ((ipc, host), mut input) = (&mut boot(), Input(bytes));
    let mut known = Vec::from_iter((0..COUNT).flat_map(|who| add_memory(ipc, who)));
    let (mut grants, mut has_delivered) = (vec![GrantId::ALL], false);
    while !input.0.is_empty() {
        let who = input.below(COUNT as u32) as usize;
        if host.states[who] != State::Ready || input.byte() == 255 {
            if input.below(4) == 0 {
                ipc.stop(who, host);
                assert!(!host.states.contains(&State::Donating(who)));
                start(ipc, who);
                known.extend(add_memory(ipc, who));
                host.wake(who);
            }
            ipc.interrupt(who, host);
            continue;
        }
        if let Some(Ok(message)) = ipc.collect(who) {
            // Each payload repeats its sender's number, so a forged or mixed one shows.
            if ![Sender::HIDDEN, Sender::KERNEL].contains(&message.sender) {
                assert!(
                    message
                        .payload()
                        .iter()
                        .all(|&byte| u32::from(byte) == message.sender.0)
                );
            }
            has_delivered = true;
            known.extend(
                [message.reply, message.granted]
                    .iter()
                    .filter(|&&it| it != Handle::NONE),
            );
        }
        let [first, second] = [(); 2].map(|()| match input.below(16) as usize {
            pick @ ..11 => ipc.look_up(who, NAMES[pick].as_bytes()).unwrap_or_default(),
            15 => Handle(input.word()),
            _ => known[known.len() - 1 - input.below(8) as usize],
        });
        let payload = &[who as u8; 260][..input.pick(&[0, 1, 8, 9, 64, 256, 257])];
        let result = match input.below(16) {
            0 => ipc.send(who, first, payload, host),
            1 | 2 => ipc.receive(who, first),
            3 => ipc.receive_blocking(who, first, host),
            4 => ipc.send_receive(who, first, second, payload, host),
            5 => ipc.send_receive_donate(who, first, second, payload, host),
            6 => ipc.receive_donate(who, first, second, host),
            7 => ipc.reply_receive(who, first, second, payload, host),
            8 => ipc.lock(who, first, host),
            9 => ipc.unlock(who, first, host),
            10 => ipc.attach(who, first, second, Some(1), host),
            11 => ipc.revoke(
                who,
                first,
                GrantId(input.mostly(&[0, grants[grants.len() - 1].0])),
                host,
            ),
            12 => ipc.close(who, first, host),
            _ => {
                let rights = Rights(input.mostly(&[SHARED.0, 1, 2, 5, 16, 32]));
                ipc.grant(who, first, second, rights, payload, host)
                    .map(|grant| grants.push(grant))
            }
        };
        assert!(result.is_ok() || host.states[who] == State::Ready && ipc.collect(who).is_none());
        for &handle in known.iter().rev().take(8) {
            (0..COUNT).for_each(|holder| check_rights(ipc, holder, handle));
        }
        for (holder, handle) in host.withdrawn.drain(..) {
            assert!(ipc.check(holder, handle, Rights::NONE).is_err());
        }
    }
    has_delivered
}

fn check_rights(ipc: &System, holder: usize, handle: Handle) {
    match ipc.check(holder, handle, Rights::NONE) {
        Ok((object, rights)) if object == memory(COUNT as u32) => assert!(SHARED.contains(rights)),
        Ok((object @ Object::Resource(_), rights)) => {
            assert_eq!((object, rights), (memory(holder as u32), Rights::WRITE))
        }
        Ok((Object::Port(port), rights)) if rights.contains(Rights::RECEIVE) => {
            assert_eq!(usize::from(port), holder)
        }
        _ => {}
    }
}
