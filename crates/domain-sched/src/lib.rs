#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod budget;

use budget::{Budgets, Meter};

/// A clock with an alarm. Any unit will do, if budgets use the same one.
pub trait Timer {
    /// The time, which counts up and wraps.
    fn now(&mut self) -> u32;

    /// Asks for one call of [`Scheduler::expire`] after `ticks`, in place of any earlier request.
    fn set_alarm(&mut self, ticks: u32);
}

/// Whose time a partition runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Domain {
    /// It shares domain 0.
    Zero,
    /// It has a domain of its own.
    Own {
        /// Its ticks in every cycle.
        budget: u32,
    },
}

/// A donation would make a partition wait for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Deadlock;

/// What an alarm ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Expiry {
    /// Ticks since the alarm was set.
    pub elapsed: u32,
    /// Whether a new cycle has begun.
    pub new_cycle: bool,
}

#[derive(Clone, Copy, Hash)]
#[repr(align(4))]
struct Entry {
    /// The priority in the high byte. In the low byte, the place among equals: higher goes first.
    rank: u16,
    /// Meaningful only while the partition donates.
    donee: u8,
}

/// Schedules up to `N` partitions, numbered from 0. A number of `N` or more panics.
#[derive(Clone, Hash)]
#[repr(C)]
pub struct Scheduler<const N: usize> {
    /// Who runs, as a set of one, for as long as nothing has happened to change that.
    running: u32,
    /// The client that the running partition was handed over from, if nothing else has happened.
    lender: u32,
    /// Whom a hand-over must not skip the decision for: the partition at the end of the current
    /// domain's chain, whose waking changes who pays.
    awaited: u32,
    ready: u32,
    donating: u32,
    sleeping: u32,
    members: u32,
    promoted: u32,
    /// The partition whose claim on domain 0 was last honoured.
    claimant: Option<u8>,
    count: usize,
    entries: [Entry; N],
    budgets: Budgets<N>,
}

impl<const N: usize> Default for Scheduler<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Scheduler<N> {
    /// A scheduler with no partitions.
    pub const fn new() -> Self {
        const { assert!(N <= 32, "sets of partitions are 32-bit masks") };
        Self {
            running: 0,
            lender: 0,
            awaited: 0,
            ready: 0,
            donating: 0,
            sleeping: 0,
            members: 0,
            promoted: 0,
            claimant: None,
            count: 0,
            entries: [Entry { rank: 0, donee: 0 }; N],
            budgets: Budgets::new(),
        }
    }

    /// Adds a ready partition and returns its number, or `None` if there are `N` already.
    /// A higher `priority` is more urgent.
    pub fn add(&mut self, priority: u8, domain: Domain) -> Option<usize> {
        let partition = self.count;
        let place = N.checked_sub(partition).filter(|&place| place > 0)?;
        self.entries[partition].rank = u16::from_be_bytes([priority, place as u8]);
        self.count += 1;
        self.running = 0;
        self.ready |= 1 << partition;
        match domain {
            Domain::Zero => self.members |= 1 << partition,
            Domain::Own { budget } => self.budgets.add(partition, budget),
        }
        Some(partition)
    }

    /// Starts the first cycle, given domain 0's budget and the length of its slices.
    pub fn start(&mut self, budget: u32, slice: u32) {
        self.running = 0;
        self.budgets.start(budget, slice);
    }

    /// The priority that `partition` was added with.
    #[inline(always)]
    pub fn priority(&self, partition: usize) -> u8 {
        (self.entries[partition].rank >> 8) as u8
    }

    /// Makes `partition` ready, ending its donation or sleep.
    #[inline(never)]
    pub fn wake(&mut self, partition: usize) {
        let bit = Self::bit(partition);
        self.running = 0;
        self.ready |= bit;
        self.donating &= !bit;
        self.sleeping &= !bit;
    }

    /// Stops `partition` until it is woken. Domain 0 gets its time meanwhile.
    #[inline(never)]
    pub fn block(&mut self, partition: usize) {
        let bit = Self::bit(partition);
        self.running = 0;
        self.ready &= !bit;
        self.donating &= !bit;
        self.sleeping &= !bit;
    }

    /// Stops `partition` until the next cycle begins.
    pub fn sleep(&mut self, partition: usize) {
        self.block(partition);
        self.sleeping |= Self::bit(partition);
    }

    /// Stops `donor` until it is woken, and lends its time and priority to `donee` meanwhile.
    pub fn donate(&mut self, donor: usize, donee: usize) -> Result<(), Deadlock> {
        let bit = Self::bit(donor);
        if self.follow(donee).1 & bit != 0 {
            return Err(Deadlock);
        }
        self.block(donor);
        self.donating |= bit;
        self.entries[donor].donee = donee as u8;
        Ok(())
    }

    /// A call: wakes `server`, which is blocked, and has `client` donate to it.
    ///
    /// Whoever would have run the client now runs the server, so this seldom needs a new decision.
    #[inline(always)]
    pub fn hand_over(&mut self, client: usize, server: usize) {
        let (from, to) = (Self::bit(client), Self::bit(server));
        let unusual = self.ready | self.donating | self.sleeping | self.awaited;
        if self.running != from || unusual & to != 0 {
            return self.hand_over_slowly(client, server);
        }
        self.ready ^= from | to;
        self.donating |= from;
        self.entries[client].donee = server as u8;
        (self.running, self.lender) = (to, from);
    }

    /// A reply: wakes `client` and blocks `server`.
    ///
    /// If nothing has happened since the call, the decision from before it holds again.
    #[inline(always)]
    pub fn hand_back(&mut self, server: usize, client: usize) {
        let (from, to) = (Self::bit(server), Self::bit(client));
        if self.running != from || self.lender != to {
            return self.hand_back_slowly(server, client);
        }
        self.ready ^= from | to;
        self.donating &= !to;
        (self.running, self.lender) = (to, 0);
    }

    #[cold]
    fn hand_over_slowly(&mut self, client: usize, server: usize) {
        self.wake(server);
        // A ready server ends its chain, so only a call to oneself fails, and leaves one ready.
        self.donate(client, server).ok();
    }

    #[cold]
    fn hand_back_slowly(&mut self, server: usize, client: usize) {
        self.wake(client);
        self.block(server);
    }

    /// Lets `partition` compete in domain 0 for one slice, or until its own domain begins.
    pub fn promote(&mut self, partition: usize, timer: &mut impl Timer) {
        self.running = 0;
        self.promoted |= Self::bit(partition);
        // The time so far belongs to the old slice, and the next decision must move the alarm.
        self.budgets.stop(timer);
        self.budgets.refill_slice();
    }

    /// Ends a promotion early.
    #[inline(never)]
    pub fn demote(&mut self, partition: usize) {
        self.running = 0;
        self.promoted &= !Self::bit(partition);
    }

    /// Accounts for the time up to an alarm. Call [`schedule`](Self::schedule) next.
    pub fn expire(&mut self, timer: &mut impl Timer) -> Expiry {
        self.running = 0;
        let elapsed = self.budgets.stop(timer);
        if self.budgets.slice_is_spent() {
            self.budgets.refill_slice();
            if let Some(claimant) = self.claimant {
                self.move_to_back(claimant.into());
                self.demote(claimant.into());
            }
        }
        let new_cycle = self.budgets.advance();
        if let Some(owner) = self.budgets.owner() {
            self.demote(owner);
        }
        if new_cycle {
            self.ready |= core::mem::take(&mut self.sleeping);
        }
        Expiry { elapsed, new_cycle }
    }

    /// Decides who runs now, if anyone, and sets the alarm that ends their turn.
    #[inline]
    pub fn schedule(&mut self, timer: &mut impl Timer) -> Option<usize> {
        if self.running == 0 {
            self.running = self.decide(timer).map_or(0, Self::bit);
        }
        self.running()
    }

    /// Who runs, if the last decision chose someone and still holds.
    #[inline(always)]
    pub fn running(&self) -> Option<usize> {
        self.running.checked_ilog2().map(|running| running as usize)
    }

    /// Reports a slow switch, which `began` after [`schedule`](Self::schedule) and has just ended.
    ///
    /// The first after an alarm is free, so that a budget or slice shorter than a switch still
    /// runs. Domain 0 pays for a preemption, there and back. The current domain pays for the rest,
    /// so that it cannot stretch the cycle by causing them.
    pub fn switched(&mut self, began: u32, timer: &mut impl Timer) {
        self.budgets.switched(began, timer);
    }

    #[inline(always)]
    fn decide(&mut self, timer: &mut impl Timer) -> Option<usize> {
        (self.lender, self.awaited) = (0, 0);
        let owner = self.budgets.owner();
        let mut own = None;
        let mut own_priority = 0;
        if let Some(owner) = owner {
            let tail = self.follow(owner).0;
            self.awaited = Self::bit(tail) & !self.ready;
            own = Some(tail).filter(|&tail| self.is_ready(tail));
            own_priority = own.map_or(0, |tail| self.priority(tail));
        }

        let members = self.members | self.promoted;
        let (mut best_rank, mut best_head, mut best_tail) = (0, 0, 0);
        let mut heads = (self.ready & members) | self.donating;
        while heads != 0 {
            let head = heads.ilog2() as usize % N;
            heads ^= 1 << head;
            let rank = self.entries[head].rank;
            let (tail, chain) = self.follow(head);
            if own == Some(tail) {
                own_priority = own_priority.max((rank >> 8) as u8);
            } else if rank > best_rank && chain & members != 0 && self.is_ready(tail) {
                (best_rank, best_head, best_tail) = (rank, head, tail);
            }
        }

        let outranks = (best_rank >> 8) as u8 > own_priority;
        let preempts = outranks && self.budgets.zero_has_time();
        if best_rank == 0 || (own.is_some() && !preempts) {
            self.claimant = None;
            let meter = owner.map_or(Meter::Zero, |_| Meter::Own);
            self.budgets.run(meter, timer);
            return own;
        }
        self.claimant = Some(best_head as u8);
        let unused = owner.is_some() && own.is_none();
        let meter = if unused { Meter::Unused } else { Meter::Zero };
        self.budgets.run(meter, timer);
        Some(best_tail)
    }

    #[inline(always)]
    fn bit(partition: usize) -> u32 {
        assert!(partition < N);
        1 << partition
    }

    #[inline]
    fn is_ready(&self, partition: usize) -> bool {
        self.ready & Self::bit(partition) != 0
    }

    /// The end of the donation chain from `partition`, and the set of everyone on the way.
    #[inline]
    fn follow(&self, mut partition: usize) -> (usize, u32) {
        let mut chain = Self::bit(partition);
        while self.donating & Self::bit(partition) != 0 {
            partition = usize::from(self.entries[partition].donee) % N;
            chain |= Self::bit(partition);
        }
        (partition, chain)
    }

    fn move_to_back(&mut self, partition: usize) {
        let [priority, place] = self.entries[partition].rank.to_be_bytes();
        for entry in self.entries.iter_mut().take(self.count) {
            entry.rank += u16::from((entry.rank as u8) < place);
        }
        self.entries[partition].rank = u16::from_be_bytes([priority, 1]);
    }
}
