//! Every order of a few steps by three partitions, run on the kernel's own code. Time may pass
//! between any two steps, so any partition that is ready can take the next one.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ravelin_cap_ipc::{GrantId, Handle, Object, Rights};
use ravelin_tz_microkernel::fake::{self, Held, Invariant, Role, Step};
use ravelin_tz_platform::config::kind;
use ravelin_tz_sdk::abi::Call;
use stateright::{Checker, Model, Property};

const PARTITIONS: usize = 3;
type Simulation = fake::Simulation<PARTITIONS>;

/// Longer than a cycle, so every wait ends a turn and the scheduler's states repeat.
const END_TURN: Step = Step::Wait(10_000);
const ALL_RIGHTS: Rights =
    Rights(Rights::READ.0 | Rights::WRITE.0 | Rights::GRANT.0 | Rights::REVOKE.0);

#[derive(Clone)]
struct State {
    simulation: Arc<Simulation>,
    digest: u64,
    steps_left: u32,
}

impl State {
    fn new(simulation: Simulation, steps_left: u32) -> Self {
        let mut hasher = DefaultHasher::new();
        simulation.hash(&mut hasher);
        Self {
            simulation: Arc::new(simulation),
            digest: hasher.finish(),
            steps_left,
        }
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.digest, self.steps_left).hash(state);
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (self.digest, self.steps_left) == (other.digest, other.steps_left)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "running: {:?}", self.simulation.running())
    }
}

struct Check {
    start: Simulation,
    /// How many steps a run may take, besides any number of `END_TURN`.
    bound: u32,
    /// The steps that the running partition can take.
    steps: fn(&Simulation, usize) -> Vec<Step>,
    /// Something deep that some run must get to, which shows that the steps have an effect.
    goal: fn(&Simulation) -> bool,
}

impl Model for Check {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![State::new(self.start.clone(), self.bound)]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Step>) {
        actions.push(END_TURN);
        if let Some(running) = state.simulation.running().filter(|_| state.steps_left > 0) {
            actions.extend((self.steps)(&state.simulation, running));
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut simulation = Simulation::clone(&state.simulation);
        simulation.step(step);
        let next = State::new(simulation, state.steps_left - u32::from(step != END_TURN));
        (next.digest != state.digest).then_some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("invariants", |_, state: &State| {
                state.simulation.broken().is_none()
            }),
            Property::sometimes("goal", |check: &Self, state: &State| {
                (check.goal)(&state.simulation)
            }),
        ]
    }
}

impl Check {
    fn run(self) {
        let bound = self.bound;
        let checker = self.checker().spawn_dfs().join();
        if let Some(path) = checker.discovery("invariants") {
            let broken: Option<Invariant> = path.last_state().simulation.broken();
            panic!("{broken:?} is broken by {:x?}", path.into_actions());
        }
        checker.assert_properties();
        let (states, transitions) = (checker.unique_state_count(), checker.state_count());
        println!("{bound} steps: {states} states, {transitions} transitions");
    }
}

fn call(call: Call, first: Handle, second: u32, third: u32) -> Step {
    Step::Call([call.register(), first.0, second, 0, 0, third], &[])
}

fn port_of(simulation: &Simulation, caller: usize, owner: usize) -> Handle {
    simulation.look_up(caller, &owner.to_string())
}

fn others(caller: usize) -> impl Iterator<Item = usize> {
    (0..PARTITIONS).filter(move |&other| other != caller)
}

/// The capabilities for pages and slices.
fn shared_memory(simulation: &Simulation) -> impl Iterator<Item = &Held> {
    let is_memory = |held: &&Held| match held.object {
        Object::Resource(resource) => resource.kind != kind::DEVICE && held.pages().is_some(),
        _ => false,
    };
    simulation.capabilities().iter().filter(is_memory)
}

/// Has `partition` take a step, at its next turn.
fn take(simulation: &mut Simulation, partition: usize, step: Step) {
    for _ in 0..PARTITIONS {
        if simulation.running() == Some(partition) {
            return simulation.step(step);
        }
        simulation.step(END_TURN);
    }
    panic!("partition {partition} gets no turn");
}

/// Has `owner` make an object and grant it to `holder`, which maps it.
fn share(simulation: &mut Simulation, owner: usize, holder: usize, create: Call, start: u32) {
    let memory = simulation.look_up(owner, "memory");
    take(simulation, owner, call(create, memory, start, 1));
    let [_, object, ..] = simulation.results().unwrap();
    let port = port_of(simulation, owner, holder);
    take(
        simulation,
        owner,
        call(Call::Grant, port, object, ALL_RIGHTS.0),
    );
    let inbox = simulation.look_up(holder, "inbox");
    take(
        simulation,
        holder,
        call(Call::Receive, Handle::NONE, inbox.0, 0),
    );
    let [.., granted] = simulation.results().unwrap();
    take(simulation, holder, call(Call::Map, Handle(granted), 0, 0));
    assert_eq!(simulation.results().unwrap()[0], 0);
}

/// A task has shared a slice with a guest. Anyone grants, maps, revokes, closes or crashes, with
/// its own handles and with the others'.
fn capabilities(bound: u32) -> Check {
    let roles = [Role::Task, Role::Guest, Role::Task];
    let mut start = Simulation::new(fake::boot(fake::configure(&roles)));
    share(&mut start, 0, 1, Call::CreateSlices, 0);
    let steps = |simulation: &Simulation, caller| {
        let mut steps = vec![Step::Crash];
        let mut handles = Vec::from_iter(shared_memory(simulation).map(|held| held.handle));
        handles.sort_by_key(|handle| handle.0);
        handles.dedup();
        let grants = shared_memory(simulation).filter_map(|held| Some(held.origin?.0));
        let grants = Vec::from_iter(grants.chain([GrantId::ALL]));
        for handle in handles {
            let simple = [Call::Map, Call::Unmap, Call::Close];
            steps.extend(simple.map(|it| call(it, handle, 0, 0)));
            steps.extend((grants.iter()).map(|grant| call(Call::Revoke, handle, grant.0, 0)));
            for port in others(caller).map(|other| port_of(simulation, caller, other)) {
                let choices = [ALL_RIGHTS, Rights::READ | Rights::GRANT];
                steps.extend(choices.map(|rights| call(Call::Grant, port, handle.0, rights.0)));
            }
        }
        steps
    };
    // The guest has passed the slice on to the other task, which has mapped it.
    let goal = |simulation: &Simulation| simulation.mappings(2) == 1;
    Check {
        start,
        bound,
        steps,
        goal,
    }
}

/// Two guests and a task. The first guest has shared a page with the task and a slice with the
/// second guest. They take interrupts, call each other, revoke and fail.
fn resident_guest(bound: u32) -> Check {
    let roles = [Role::Guest, Role::Guest, Role::Task];
    let mut start = Simulation::new(fake::boot(fake::configure(&roles)));
    let page = start.memory(0).start;
    share(&mut start, 0, 2, Call::CreatePages, page);
    share(&mut start, 0, 1, Call::CreateSlices, 0);
    take(&mut start, 0, Step::Enable(true));
    let steps = |simulation: &Simulation, caller| {
        let mut steps = vec![
            Step::Crash,
            Step::RefusedWrite,
            Step::UseFpu,
            Step::Interrupt(0),
        ];
        steps.extend([Step::Enable(true), Step::Tick, Step::Acknowledge, Step::End]);
        let (inbox, buffer) = (
            simulation.look_up(caller, "inbox"),
            simulation.memory(caller),
        );
        let message = |call: Call, to: Handle| {
            let (address, lengths) = (buffer.start, 4 << 16 | 4);
            Step::Call(
                [call.register(), to.0, inbox.0, address, lengths, address],
                &[],
            )
        };
        let ports = others(caller).map(|other| port_of(simulation, caller, other));
        steps.extend(ports.map(|port| message(Call::SendReceiveDonate, port)));
        steps.push(message(Call::ReplyReceive, simulation.last_reply(caller)));
        let own = shared_memory(simulation).filter(|held| held.holder == caller);
        let roots = own.filter(|held| held.origin.is_none());
        steps.extend(roots.map(|held| call(Call::Revoke, held.handle, GrantId::ALL.0, 0)));
        steps
    };
    // The second guest runs while the first is in a handler.
    let goal =
        |simulation: &Simulation| simulation.nesting(0) == 1 && simulation.running() == Some(1);
    Check {
        start,
        bound,
        steps,
        goal,
    }
}

#[test]
fn capabilities_decide_what_a_partition_reaches_in_every_order_of_3_steps() {
    capabilities(3).run();
}

#[test]
fn resident_guest_keeps_to_its_own_state_in_every_order_of_3_steps() {
    resident_guest(3).run();
}

#[test]
#[ignore = "slow"]
fn capabilities_decide_what_a_partition_reaches_in_every_order_of_4_steps() {
    capabilities(4).run();
}

#[test]
#[ignore = "slow"]
fn resident_guest_keeps_to_its_own_state_in_every_order_of_4_steps() {
    resident_guest(4).run();
}
