//! The Zynq's whole microkernel on its fake machine: two guests and two tasks make calls, take
//! interrupts and fail, in the order that the kernel's own scheduler gives.

use std::sync::LazyLock;

use ravelin_tz_microkernel::fake::{self, Role, Simulation, Step};
use ravelin_tz_platform::config::Boot;
use ravelin_tz_sdk::abi::{CALL_BASE, Call, PAGE_SIZE};

use crate::Target;
use crate::input::{Input, noise};

pub const TARGETS: &[Target] = &[Target {
    name: "microkernel-calls",
    asserts: "a partition reaches only its own state and what it holds a capability for",
    run,
    seeds: noise::<4096>,
    quick_runs: 40,
}];

const PARTITIONS: usize = 4;
const PAGE: u32 = PAGE_SIZE as u32;
const NAMES: [&str; 12] = [
    "self",
    "memory",
    "events",
    "inbox",
    "lock",
    "log",
    "device",
    "interrupt",
    "0",
    "1",
    "2",
    "3",
];

/// In the first system all share domain 0. The second has domains, priorities and every policy.
static SYSTEMS: LazyLock<[&Boot; 2]> = LazyLock::new(|| {
    [false, true].map(|is_strict| {
        let mut config = fake::configure(&[Role::Guest, Role::Task, Role::Guest, Role::Task]);
        for (number, partition) in (0..).zip(&mut config.partitions[..PARTITIONS]) {
            partition.restarts = 100;
            if is_strict {
                partition.priority = number;
                partition.budget = if number < 2 { 1500 } else { 0 };
                (partition.restarts, partition.watchdog, partition.max_calls) = (8, 8000, 20);
            }
        }
        fake::boot(config)
    })
});

fn run(bytes: &[u8]) -> bool {
    let mut input = Input(bytes);
    let mut simulation = Simulation::<PARTITIONS>::new(input.pick(&*SYSTEMS));
    let mut has_granted = false;
    while !input.0.is_empty() {
        let step = match (simulation.running(), input.below(64)) {
            (_, 0..3) => Step::Interrupt(input.below(PARTITIONS as u32) as usize),
            (None, _) | (_, 3..10) => Step::Wait(input.pick(&[1, 400, 1000, 5000])),
            (_, 10) => input.pick(&[Step::Crash, Step::RefusedWrite, Step::Watchdog]),
            (_, 11) => Step::Caches(input.below(2) == 0),
            (_, 12) => Step::Enable(!input.rarely()),
            (_, 13..18) => input.pick(&[Step::Tick, Step::Acknowledge, Step::End]),
            (_, 18..21) => Step::UseFpu,
            (Some(caller), _) => call(&simulation, caller, &mut input),
        };
        simulation.step(step);
        assert_eq!(simulation.broken(), None, "after {step:x?}");
        let mut held = simulation.capabilities().iter();
        has_granted |= held.any(|held| held.origin.is_some());
    }
    has_granted
}

/// A call whose arguments mostly make sense.
fn call(simulation: &Simulation<PARTITIONS>, caller: usize, input: &mut Input<'_>) -> Step {
    let named = |name| simulation.look_up(caller, name).0;
    let held = simulation.capabilities().iter();
    let mut any = Vec::from_iter(held.map(|held| held.handle.0).take(200));
    let reply = simulation.last_reply(caller).0;
    any.push(reply);
    let own = (simulation.capabilities().iter()).filter(|held| held.holder == caller);
    let shareable = own.filter(|held| held.pages().is_some() || held.origin.is_some());
    let mut shareable = Vec::from_iter(shareable.map(|held| held.handle.0));
    shareable.push(named(input.pick(&["inbox", "lock", "log"])));

    let (port, inbox) = (named(input.pick(&NAMES[8..])), named("inbox"));
    let (object, memory) = (input.pick(&shareable), simulation.memory(caller));
    let edges = [memory.start, memory.start + 2 * PAGE, memory.end()];
    let small = input.mostly(&[0, 1, 1, 2]);
    let number = match input.below(40) {
        35.. => Call::Grant.register(),
        number => CALL_BASE + number,
    };
    let (first, second, third) = match Call::from_register(number) {
        Some(Call::Grant) => (port, object, Some(input.mostly(&[60, 48, 20, 16, 5, 68]))),
        Some(Call::Revoke | Call::Close | Call::Map | Call::Unmap) => (object, small, None),
        Some(Call::ReplyReceive) => (reply, inbox, None),
        Some(Call::CreatePages) => (named("memory"), input.pick(&edges), Some(small)),
        Some(Call::CreateSlices) => (named("memory"), input.below(3), Some(small)),
        Some(Call::Attach) => (named("events"), inbox, Some(small)),
        Some(Call::ConfigureEvents | Call::TakeEvent | Call::FinishEvent) => {
            (named("events"), small, None)
        }
        Some(Call::TryLock | Call::Lock | Call::Unlock) => (named("lock"), 0, None),
        Some(Call::Bind) => (named(input.pick(&["interrupt", "log"])), inbox, Some(small)),
        Some(Call::Complete | Call::Disable | Call::SetCritical) => {
            (named("interrupt"), small, None)
        }
        Some(Call::SetPriority) => (named("interrupt"), input.below(300), None),
        Some(Call::SenderName) => (inbox, small, None),
        Some(Call::ReadLog) => (named("log"), 0, None),
        Some(Call::Time | Call::Sleep | Call::Secret | Call::ImageSecret) => {
            (named("self"), 0, None)
        }
        Some(Call::Exit) => (named("self"), input.mostly(&[1]), None),
        _ => (port, inbox, None),
    };

    let name = input.pick(&NAMES).as_bytes();
    let sent = input.pick(&[0, name.len() as u32, 256, 257]);
    let room = third.map_or_else(|| input.pick(&[0, 32, 256]), |_| 0);
    let (start, lengths) = (memory.start, room << 16 | sent);
    let mut registers = [
        number,
        first,
        second,
        start,
        lengths,
        third.unwrap_or(start),
    ];
    while input.below(8) == 7 {
        registers[input.below(6) as usize] = match input.below(3) {
            0 => input.pick(&any),
            1 => input.near(&edges),
            _ => input.word(),
        };
    }
    Step::Call(registers, name)
}
