//! Every order of calls, resumes, lends, gives, restarts and faults on two cores, to any depth.
//!
//! The hypervisor cannot be cloned, so a state is the steps that lead to it, and is replayed on a
//! new machine. Two states are the same if their [`View`]s are.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use ravelin_abi::call::WIDE;
use ravelin_abi::tee::{self, GIVE, LEND, RESTART, RESUME, TAKE_BACK, payload};
use ravelin_el2::syndrome::Syndrome;
use ravelin_el2_fake::map::{CORES, OPTEE, PLAIN, RAM};
use ravelin_el2_fake::{
    Activity, CALL_WITH_ARG, Config, FAST_CALL, Invariant, Machine, RETURN_FROM_RPC, TeeExit, View,
    Violation, Way,
};
use ravelin_hal::PAGE_SIZE;
use stateright::{Checker, Model, Property};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Call(u32),
    /// Brings a thread's latest token, or the one before, to one of the two functions that take one.
    Present {
        entry: u32,
        tee: usize,
        thread: usize,
        age: usize,
    },
    Restart(usize),
    Transfer {
        function: u32,
        tee: usize,
        pages: (u8, u8),
        is_writable: bool,
    },
    Return,
    Interrupt,
    AskLinux,
    Fault,
    Zero,
}

/// Each with the core that takes it.
type Steps = Vec<(usize, Step)>;

fn take(machine: &mut Machine, (core, step): (usize, Step)) -> Result<(), Violation> {
    let (function, [a, b, c, d]) = match step {
        Step::Call(function) => (function, [0; 4]),
        Step::Present {
            entry,
            tee,
            thread,
            age,
        } => {
            let token = machine.tokens(tee, thread)[age].unwrap_or(u32::MAX).into();
            (entry, [token, 0, token, 0])
        }
        Step::Restart(tee) => (RESTART, [tee as u64, 0, 0, 0]),
        Step::Transfer {
            function,
            tee,
            pages: (first, count),
            is_writable,
        } => {
            let [offset, length] = [first, count].map(|pages| u64::from(pages) * PAGE_SIZE);
            (
                function | WIDE,
                [tee as u64, RAM.start + offset, length, is_writable.into()],
            )
        }
        Step::Return => return machine.exit_tee(core, TeeExit::returning()),
        Step::Interrupt => return machine.exit_tee(core, TeeExit::of(Syndrome::IRQ)),
        Step::AskLinux => return machine.exit_tee(core, TeeExit::call(payload::SUSPEND)),
        Step::Fault => return machine.exit_tee(core, TeeExit::fault()),
        Step::Zero => return machine.zero(core),
    };
    machine.call(core, Way::Hvc, [function.into(), a, b, c, d, 0, 0])
}

#[derive(Clone, Debug)]
struct State {
    steps: Steps,
    view: View,
    cores: [Activity; CORES],
    is_moving_pages: bool,
    violation: Option<Violation>,
}

impl State {
    fn new(steps: Steps, machine: &Machine, violation: Option<Violation>) -> Self {
        let cores = std::array::from_fn(|core| machine.activity(core));
        Self {
            steps,
            view: machine.view(),
            cores,
            is_moving_pages: machine.would_spin(GIVE),
            violation,
        }
    }

    fn keeps(&self, invariant: Invariant) -> bool {
        self.violation.as_ref().is_none_or(|it| it.0 != invariant)
    }

    fn any_core(&self, test: impl Fn(&Activity) -> bool) -> bool {
        self.cores.iter().any(test)
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        (&self.view, &self.violation) == (&other.view, &other.violation)
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.view, &self.violation).hash(hasher);
    }
}

struct Bounds {
    config: Config,
    pages: u8,
}

impl Bounds {
    fn guest_steps(&self, may_move_pages: bool) -> Vec<Step> {
        let mut steps = vec![Step::Call(FAST_CALL), Step::Call(CALL_WITH_ARG)];
        for tee in [PLAIN, OPTEE] {
            steps.extend([Step::Call(tee::call(tee as u8)), Step::Restart(tee)]);
            for thread in 0..self.config.threads[tee] as usize {
                for entry in [RESUME, RETURN_FROM_RPC] {
                    steps.extend([0, 1].map(|age| Step::Present {
                        entry,
                        tee,
                        thread,
                        age,
                    }));
                }
            }
            let ranges = (0..self.pages)
                .flat_map(|first| (1..=self.pages - first).map(move |count| (first, count)));
            for pages in ranges.filter(|_| may_move_pages) {
                let kinds = [
                    (LEND, false),
                    (LEND, true),
                    (GIVE, false),
                    (TAKE_BACK, false),
                ];
                steps.extend(kinds.map(|(function, is_writable)| Step::Transfer {
                    function,
                    tee,
                    pages,
                    is_writable,
                }));
            }
        }
        steps
    }
}

thread_local! {
    /// A machine that is still in the state after these steps, because the last one tried on it was
    /// refused. Most are, so this spares most replays.
    static UNCHANGED: RefCell<Option<(Steps, Machine)>> = const { RefCell::new(None) };
}

impl Model for Bounds {
    type State = State;
    type Action = (usize, Step);

    fn init_states(&self) -> Vec<State> {
        vec![State::new(Vec::new(), &Machine::new(self.config), None)]
    }

    fn actions(&self, state: &State, actions: &mut Vec<(usize, Step)>) {
        for (core, activity) in state.cores.into_iter().enumerate() {
            let steps = match activity {
                _ if state.violation.is_some() => Vec::new(),
                // The cores are alike, so of two that run the guest only the first need act.
                Activity::Guest if state.cores[..core].contains(&activity) => Vec::new(),
                Activity::Guest => self.guest_steps(!state.is_moving_pages),
                Activity::Tee { .. } => {
                    vec![Step::Return, Step::Interrupt, Step::AskLinux, Step::Fault]
                }
                Activity::Zeroing(..) => vec![Step::Zero],
                Activity::Stopped => unreachable!("no step resets the board"),
            };
            actions.extend(steps.into_iter().map(|step| (core, step)));
        }
    }

    fn next_state(&self, last: &State, step: (usize, Step)) -> Option<State> {
        let kept = UNCHANGED.take().filter(|(steps, _)| *steps == last.steps);
        let (steps, mut machine) = kept.unwrap_or_else(|| {
            let mut machine = Machine::new(self.config);
            last.steps
                .iter()
                .for_each(|&step| take(&mut machine, step).unwrap());
            (last.steps.clone(), machine)
        });
        let violation = take(&mut machine, step).err();
        let next = State::new([&steps[..], &[step]].concat(), &machine, violation);
        if next == *last {
            UNCHANGED.set(Some((steps, machine)));
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        use Invariant::*;
        let mut properties = vec![
            Property::always("a VM reaches just its own pages", |_, it: &State| {
                it.keeps(Reach)
            }),
            Property::always("a page is scrubbed between holders", |_, it: &State| {
                it.keeps(Scrub)
            }),
            Property::always("a given page outlasts its TEE's calls", |_, it: &State| {
                it.keeps(GivenPageStays)
            }),
            Property::always("a thread continues only by its token", |_, it: &State| {
                it.keeps(Token)
            }),
            Property::always("a paused call is kept", |_, it: &State| {
                it.keeps(CallIsKept)
            }),
            Property::always("a TEE dies only of its own cause", |_, it: &State| {
                it.keeps(Death)
            }),
            // These show that the search gets somewhere.
            Property::sometimes("both cores continue paused calls", |_, it: &State| {
                let continues = |entry| {
                    it.any_core(
                        |core| matches!(core, &Activity::Tee { function, .. } if function == entry),
                    )
                };
                continues(RESUME) && continues(RETURN_FROM_RPC)
            }),
            Property::sometimes("a TEE runs during another's restart", |_, it: &State| {
                it.any_core(|core| matches!(core, Activity::Tee { .. }))
                    && it.any_core(|core| matches!(core, Activity::Zeroing(RESTART, _)))
            }),
        ];
        if self.pages > 0 {
            properties.push(Property::sometimes(
                "a TEE runs while a given page returns",
                |_, it: &State| {
                    it.any_core(|core| matches!(core, Activity::Tee { .. }))
                        && it.any_core(|core| matches!(core, Activity::Zeroing(TAKE_BACK, _)))
                },
            ));
        }
        properties
    }
}

fn check(threads: [u32; 2], pages: u8, is_trustzone: bool) {
    let config = Config {
        threads,
        is_trustzone,
        is_64_bit: true,
    };
    let is_broken = stateright::HasDiscoveries::AnyFailures;
    let checker = Bounds { config, pages }
        .checker()
        .finish_when(is_broken)
        .spawn_bfs()
        .join();
    for path in checker.discoveries().values() {
        let State {
            violation, steps, ..
        } = path.last_state();
        assert!(violation.is_none(), "{violation:?} after {steps:x?}");
    }
    checker.assert_properties();
    let (states, steps, depth) = (
        checker.unique_state_count(),
        checker.state_count(),
        checker.max_depth(),
    );
    println!("{threads:?} threads, {pages} pages: {states} states, {steps} steps, depth {depth}");
}

#[test]
fn invariants_hold_with_two_threads_and_a_page() {
    check([1, 1], 1, false);
}

#[test]
fn invariants_hold_with_three_threads() {
    check([1, 2], 0, false);
}

#[test]
fn invariants_hold_with_optees_own_binary() {
    check([1, 2], 0, true);
}

#[test]
#[ignore = "it takes a minute or two"]
fn invariants_hold_on_larger_machines() {
    check([2, 2], 0, false);
    check([1, 2], 1, false);
    check([1, 1], 2, false);
}
