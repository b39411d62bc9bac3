//! Seeded random histories, against a model that is only a list of capabilities.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_cap_ipc::{Error, GrantId, Handle, Host, Object, Rights};
use ravelin_cap_ipc_fake::{COUNT, State, boot, memory, named, receive, start};

#[derive(Clone)]
struct Capability {
    holder: usize,
    handle: Handle,
    object: Object,
    rights: Rights,
    grant: GrantId,
    ancestors: Vec<usize>,
    live: bool,
}

/// Kills the capabilities that `doomed` picks, and all that descend from them.
fn kill(model: &mut [Capability], doomed: impl Fn(usize, &Capability) -> bool) {
    let picked = (0..model.len()).filter(|&index| doomed(index, &model[index]));
    let picked: Vec<_> = picked.collect();
    for (index, capability) in model.iter_mut().enumerate() {
        let mut line = capability.ancestors.iter().chain([&index]);
        capability.live &= !line.any(|member| picked.contains(member));
    }
}

fn any_rights() -> impl Strategy<Value = Rights> {
    let passable = Rights::GRANT | Rights::REVOKE;
    prop_oneof![
        (1..64u32).prop_map(|bits| Rights(bits << 2)),
        (0..4u32).prop_map(move |bits| Rights(bits << 4) | passable),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_right_is_gained_and_no_revoked_capability_works(
        steps in prop::collection::vec((0..24, 0..COUNT, 0..9usize, 0..9usize, any_rights()), 150),
    ) {
        let (ipc, host) = &mut boot();
        let mut model: Vec<Capability> = Vec::new();
        for (action, other, age, second_age, rights) in steps {
            if action < 3 || model.is_empty() {
                let object = memory(model.len() as u32);
                let rights = rights | Rights::READ | Rights::GRANT;
                let handle = ipc.install(other, None, object, rights).unwrap();
                let (holder, grant, ancestors) = (other, GrantId(u32::MAX), vec![]);
                model.push(Capability { holder, handle, object, rights, grant, ancestors, live: true });
                continue;
            }
            let recent = |age: usize| model.len() - 1 - age % model.len();
            let (index, second) = (recent(age), recent(second_age));
            let chosen = model[index].clone();
            let Capability { holder, handle, live, .. } = chosen;
            let allows = |needs| live && chosen.rights.contains(needs);
            match action {
                3..=17 => {
                    let result = ipc.grant(holder, named(ipc, holder, other), handle, rights, b"", host);
                    if result != Err(Error::Full) {
                        prop_assert_eq!(result.is_ok(), allows(rights | Rights::GRANT));
                    }
                    if let Ok(grant) = result {
                        let handle = receive(ipc, other).unwrap().granted;
                        let ancestors = [&chosen.ancestors[..], &[index]].concat();
                        model.push(Capability { holder: other, handle, rights, grant, ancestors, ..chosen });
                    }
                }
                18..=20 => {
                    let target = &model[second];
                    let allowed = allows(Rights::REVOKE) && target.live && target.ancestors.contains(&index);
                    prop_assert_eq!(ipc.revoke(holder, handle, target.grant, host).is_ok(), allowed);
                    kill(&mut model, |each, _| allowed && each == second);
                }
                21 => {
                    let allowed = allows(Rights::REVOKE);
                    prop_assert_eq!(ipc.revoke(holder, handle, GrantId::ALL, host).is_ok(), allowed);
                    kill(&mut model, |_, each| allowed && each.ancestors.contains(&index));
                }
                22 => {
                    prop_assert_eq!(ipc.close(holder, handle, host).is_ok(), live);
                    kill(&mut model, |each, _| each == index);
                }
                _ => {
                    ipc.stop(other, host);
                    start(ipc, other);
                    kill(&mut model, |_, each| each.holder == other);
                }
            }
            for each in &model {
                let expected = each.live.then_some((each.object, each.rights));
                prop_assert_eq!(ipc.check(each.holder, each.handle, Rights::NONE).ok(), expected);
                prop_assert_eq!(host.withdrawn.contains(&(each.holder, each.handle)), !each.live);
            }
        }
    }

    #[test]
    fn whatever_partitions_ask_nobody_is_left_lending_to_one_that_stopped(
        steps in prop::collection::vec((0..14, 0..COUNT, 0..12u32, 0..12u32, 0..260usize), 400),
    ) {
        let (ipc, host) = &mut boot();
        let mut replies = [Handle::NONE; COUNT];
        for (action, who, first, second, length) in steps {
            if action == 13 {
                ipc.stop(who, host);
                prop_assert!(!host.states.contains(&State::Donating(who)));
                start(ipc, who);
                host.wake(who);
            }
            if host.states[who] != State::Ready {
                continue;
            }
            if let Some(Ok(message)) = ipc.collect(who) {
                replies[who] = message.reply;
            }
            let names = ["0", "1", "2", "3", "own", "own", "own", "a", "b", "gate"];
            let [first, second] = [first, second].map(|pick| match names.get(pick as usize) {
                Some(name) => ipc.look_up(who, name.as_bytes()).unwrap_or_default(),
                None if pick == 10 => replies[who],
                None => Handle(length as u32 * 3),
            });
            let payload = &[0; 260][..length];
            let result = match action {
                0 => ipc.send(who, first, payload, host),
                1 => ipc.receive(who, first),
                2 => ipc.receive_blocking(who, first, host),
                3 => ipc.send_receive(who, first, second, payload, host),
                4 | 5 => ipc.send_receive_donate(who, first, second, payload, host),
                6 => ipc.receive_donate(who, first, second, host),
                7 => ipc.reply_receive(who, first, second, payload, host),
                8 => ipc.lock(who, first, host),
                9 => ipc.unlock(who, first, host),
                10 => ipc.attach(who, first, second, Some(1), host),
                11 => ipc.grant(who, first, second, Rights::SEND, payload, host).map(drop),
                _ => ipc.close(who, first, host),
            };
            if result.is_err() {
                prop_assert_eq!(host.states[who], State::Ready);
                prop_assert!(ipc.collect(who).is_none());
            }
        }
    }
}
