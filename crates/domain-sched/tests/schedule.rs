//! Schedules, tick by tick, against the paper's example and against a model.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ravelin_domain_sched::{Deadlock, Domain, Scheduler, Timer};

struct Clock {
    now: u32,
    alarm: u32,
}

impl Timer for Clock {
    fn now(&mut self) -> u32 {
        self.now
    }

    fn set_alarm(&mut self, ticks: u32) {
        self.alarm = self.now.wrapping_add(ticks);
    }
}

struct System {
    scheduler: Scheduler<8>,
    clock: Clock,
}

impl System {
    /// A budget of 0 puts the partition in domain 0.
    fn new(partitions: &[(u8, u32)], zero_budget: u32, slice: u32) -> Self {
        let mut scheduler = Scheduler::new();
        for &(priority, budget) in partitions {
            let own = Domain::Own { budget };
            scheduler.add(priority, if budget == 0 { Domain::Zero } else { own });
        }
        scheduler.start(zero_budget, slice);
        // Every test crosses the clock's wrap.
        let now = u32::MAX - 5;
        let clock = Clock { now, alarm: 0 };
        Self { scheduler, clock }
    }

    fn tick(&mut self) -> Option<usize> {
        let running = self.scheduler.schedule(&mut self.clock);
        self.clock.now = self.clock.now.wrapping_add(1);
        if self.clock.now == self.clock.alarm {
            self.scheduler.expire(&mut self.clock);
        }
        running
    }

    /// Takes `ticks` to switch to whoever is next.
    fn switch(&mut self, ticks: u32) {
        self.scheduler.schedule(&mut self.clock);
        let began = self.clock.now;
        self.clock.now = began.wrapping_add(ticks);
        self.scheduler.switched(began, &mut self.clock);
    }

    /// One letter of `names` for each tick, and a dot when idle.
    fn run(&mut self, names: &str, ticks: usize) -> String {
        let letter = |running: Option<usize>| running.map_or('.', |n| names.as_bytes()[n].into());
        (0..ticks).map(|_| letter(self.tick())).collect()
    }
}

/// Martins et al., "µRTZVisor: A Secure and Safe Real-Time Hypervisor", Electronics, 2017.
#[test]
fn the_cycle_of_the_papers_figure_5_is_reproduced() {
    let mut system = System::new(&[(4, 4), (2, 3), (3, 0), (1, 0)], 5, 10);
    assert_eq!(system.run("XYZW", 6), "XXXXZZ");
    system.scheduler.block(2);
    assert_eq!(system.run("XYZW", 10), "YYYWWWXXXX");
}

#[test]
fn domain_zero_stops_preempting_when_its_budget_is_spent() {
    let mut system = System::new(&[(1, 3), (9, 0)], 2, 10);
    assert_eq!(system.run("GT", 10), "TTGGGTTGGG");
}

#[test]
fn equal_priorities_take_slices_in_turn() {
    let mut system = System::new(&[(1, 0), (1, 0), (1, 0), (0, 0)], 100, 2);
    assert_eq!(system.run("ABCD", 10), "AABBCCAABB");
}

#[test]
fn a_blocked_partitions_time_goes_to_domain_zero_and_no_other_domain() {
    let mut system = System::new(&[(5, 3), (5, 2), (1, 0)], 1, 10);
    system.scheduler.block(0);
    assert_eq!(system.run("ABT", 6), "TTTBBT");
    system.scheduler.block(2);
    assert_eq!(system.run("ABT", 6), "...BB.");
}

#[test]
fn the_end_of_a_chain_runs_on_the_donors_budget() {
    let mut system = System::new(&[(1, 3), (1, 2), (0, 0), (0, 0)], 0, 10);
    system.scheduler.donate(0, 2).unwrap();
    system.scheduler.donate(2, 3).unwrap();
    assert_eq!(system.run("ABST", 6), "TTTBBT");
    system.scheduler.wake(2);
    assert_eq!(system.run("ABST", 4), "SSBB");
}

#[test]
fn a_server_preempts_with_its_clients_priority() {
    let mut system = System::new(&[(3, 4), (5, 1), (1, 0)], 2, 10);
    assert_eq!(system.run("MHS", 1), "M");
    system.scheduler.donate(1, 2).unwrap();
    assert_eq!(system.run("MHS", 6), "SSMMMS");
}

#[test]
fn a_donation_that_closes_a_cycle_is_refused_and_changes_nothing() {
    let mut system = System::new(&[(1, 0), (1, 0), (1, 0)], 9, 9);
    assert_eq!(system.scheduler.donate(0, 0), Err(Deadlock));
    system.scheduler.donate(0, 1).unwrap();
    system.scheduler.donate(1, 2).unwrap();
    assert_eq!(system.scheduler.donate(2, 0), Err(Deadlock));
    assert_eq!(system.run("ABC", 2), "CC");
}

#[test]
fn a_promoted_partition_preempts_for_one_slice_and_costs_the_other_nothing() {
    let mut system = System::new(&[(1, 4), (5, 2)], 3, 2);
    assert_eq!(system.run("AB", 1), "A");
    system.scheduler.promote(1, &mut system.clock);
    assert_eq!(system.run("AB", 8), "BBAAABB.");
}

#[test]
fn a_promotion_has_a_whole_slice_when_domain_zero_is_already_running() {
    for owner_is_blocked in [false, true] {
        let mut system = System::new(&[(1, 20), (5, 2), (3, 0)], 20, 4);
        if owner_is_blocked {
            system.scheduler.block(0);
        }
        assert_eq!(system.run("ABT", 3), "TTT");
        system.scheduler.promote(1, &mut system.clock);
        assert_eq!(system.run("ABT", 5), "BBBBT");
    }
}

#[test]
fn a_budget_shorter_than_a_switch_runs_in_full() {
    let mut system = System::new(&[(1, 2), (1, 3), (0, 0)], 2, 9);
    for turn in ["AA", "BBB", "TT", "AA", "BBB"] {
        system.switch(10);
        assert_eq!(system.run("ABT", turn.len()), turn);
    }
}

#[test]
fn a_domain_pays_for_the_switches_that_it_causes() {
    let mut system = System::new(&[(1, 6), (1, 1), (0, 0)], 0, 9);
    system.switch(3);
    assert_eq!(system.run("ABS", 1), "A");
    system.scheduler.donate(0, 2).unwrap();
    system.switch(3);
    assert_eq!(system.run("ABS", 3), "SSB");
}

#[test]
fn domain_zero_pays_for_a_preemptions_switches() {
    let mut system = System::new(&[(1, 3), (5, 1)], 9, 2);
    system.switch(3);
    assert_eq!(system.run("AB", 1), "A");
    system.scheduler.promote(1, &mut system.clock);
    system.switch(3);
    assert_eq!(system.run("AB", 1), "B");
    system.scheduler.demote(1);
    system.switch(3);
    assert_eq!(system.run("AB", 6), "AAB..A");
}

#[test]
fn a_sleeper_wakes_with_the_next_cycle() {
    let mut system = System::new(&[(1, 2), (1, 2)], 0, 1);
    system.scheduler.sleep(0);
    assert_eq!(system.run("AB", 6), "..BBAA");
}

#[test]
fn a_partition_past_the_limit_is_refused() {
    let mut scheduler = Scheduler::<1>::new();
    assert_eq!(scheduler.add(0, Domain::Zero), Some(0));
    assert_eq!(scheduler.add(0, Domain::Zero), None);
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    Blocked,
    Donating(usize),
}

/// The rules of the README, a tick at a time, for distinct priorities.
struct Model {
    partitions: Vec<(u8, u32)>,
    states: Vec<State>,
    zero_budget: u32,
    /// The owner of each tick that the cycle still owes to a domain other than 0.
    owed: Vec<usize>,
    zero_left: u32,
}

impl Model {
    fn chain(&self, from: usize) -> Vec<usize> {
        let next = |&at: &usize| match self.states[at] {
            State::Donating(to) => Some(to),
            _ => None,
        };
        std::iter::successors(Some(from), next).collect()
    }

    fn runner(&self, from: usize) -> Option<usize> {
        let tail = self.chain(from).pop();
        tail.filter(|&tail| self.states[tail] == State::Ready)
    }

    fn inherited_priority(&self, of: usize) -> Option<u8> {
        let donors = (0..self.states.len()).filter(|&donor| self.chain(donor).contains(&of));
        donors.map(|donor| self.partitions[donor].0).max()
    }

    fn tick(&mut self) -> Option<usize> {
        if self.owed.is_empty() && self.zero_left == 0 {
            self.zero_left = self.zero_budget;
            for (owner, &(_, budget)) in self.partitions.iter().enumerate().rev() {
                self.owed.extend((0..budget).map(|_| owner));
            }
        }
        let own = self.owed.last().and_then(|&owner| self.runner(owner));
        let member = (0..self.states.len())
            .filter(|&member| self.partitions[member].1 == 0 && self.runner(member).is_some())
            .max_by_key(|&member| self.inherited_priority(member));
        let preempts = own.zip(member).is_some_and(|(own, member)| {
            self.zero_left > 0 && self.inherited_priority(member) > self.inherited_priority(own)
        });
        if preempts || self.owed.pop().is_none() {
            self.zero_left -= 1;
        }
        let shared = member.and_then(|member| self.runner(member));
        if preempts { shared } else { own.or(shared) }
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_tick_goes_to_whom_the_model_names(
        priorities in Just(vec![0u8, 1, 2, 3, 4, 255]).prop_shuffle(),
        budgets in prop::collection::vec(prop_oneof![Just(0u32), 1..5u32], 6),
        zero_budget in 1..6u32,
        slice in 1..4u32,
        steps in prop::collection::vec((0..9, 0..6usize, 0..6usize), 200),
    ) {
        let partitions: Vec<_> = priorities.into_iter().zip(budgets).collect();
        let mut system = System::new(&partitions, zero_budget, slice);
        let states = vec![State::Ready; 6];
        let mut model = Model { partitions, states, zero_budget, owed: vec![], zero_left: 0 };
        let (mut running, mut client) = (0, 0);
        for (action, who, other) in steps {
            match action {
                0 => {
                    system.scheduler.block(who);
                    model.states[who] = State::Blocked;
                }
                1 => {
                    let closes_cycle = model.chain(other).contains(&who);
                    prop_assert_eq!(system.scheduler.donate(who, other).is_err(), closes_cycle);
                    if !closes_cycle {
                        model.states[who] = State::Donating(other);
                    }
                }
                2 | 3 => {
                    system.scheduler.wake(who);
                    model.states[who] = State::Ready;
                }
                4..=6 if model.states[who] == State::Blocked && who != running => {
                    system.scheduler.hand_over(running, who);
                    model.states[who] = State::Ready;
                    model.states[running] = State::Donating(who);
                    client = running;
                }
                4..=7 if client != running => {
                    system.scheduler.hand_back(running, client);
                    model.states[client] = State::Ready;
                    model.states[running] = State::Blocked;
                }
                _ => {}
            }
            let chosen = system.tick();
            prop_assert_eq!(chosen, model.tick());
            running = chosen.unwrap_or(running);
        }
    }
}
