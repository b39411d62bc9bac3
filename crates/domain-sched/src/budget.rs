//! The cycle of domains, and who pays for the time that passes.

use core::hash::{Hash, Hasher};

use crate::Timer;

/// Which budgets are running down.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Meter {
    /// None: the alarm has rung.
    Stopped,
    /// The current domain's.
    Own,
    /// The current domain's and the slice, while domain 0 uses time that the owner does not.
    Unused,
    /// Domain 0's and the slice.
    Zero,
}

#[derive(Clone)]
pub(crate) struct Budgets<const N: usize> {
    meter: Meter,
    /// The owner of the current domain, or `None` in domain 0's turn.
    owner: Option<u8>,
    /// No switch has been reported since the last alarm.
    next_switch_is_free: bool,
    /// Domain 0 switched the owner out, and owes it the switch back.
    owner_is_displaced: bool,
    since: u32,
    own_left: u32,
    zero_left: u32,
    slice_left: u32,
    zero_budget: u32,
    slice: u32,
    next: usize,
    count: usize,
    domains: [(u8, u32); N],
}

/// The clock's reading is left out, so that a model checker sees a cycle repeat.
impl<const N: usize> Hash for Budgets<N> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.meter, self.owner, self.next).hash(state);
        (self.next_switch_is_free, self.owner_is_displaced).hash(state);
        (self.own_left, self.zero_left, self.slice_left).hash(state);
    }
}

impl<const N: usize> Budgets<N> {
    pub const fn new() -> Self {
        Self {
            meter: Meter::Stopped,
            owner: None,
            next_switch_is_free: true,
            owner_is_displaced: false,
            since: 0,
            own_left: 0,
            zero_left: 0,
            slice_left: 0,
            zero_budget: 0,
            slice: 0,
            next: 0,
            count: 0,
            domains: [(0, 0); N],
        }
    }

    pub fn add(&mut self, partition: usize, budget: u32) {
        self.domains[self.count] = (partition as u8, budget);
        self.count += 1;
    }

    pub fn start(&mut self, zero_budget: u32, slice: u32) {
        (self.zero_budget, self.slice) = (zero_budget, slice);
        self.refill_slice();
        self.begin_cycle();
    }

    #[inline]
    pub fn owner(&self) -> Option<usize> {
        self.owner.map(|owner| usize::from(owner) % N)
    }

    #[inline]
    pub fn zero_has_time(&self) -> bool {
        self.zero_left > 0
    }

    pub fn slice_is_spent(&self) -> bool {
        self.slice_left == 0
    }

    pub fn refill_slice(&mut self) {
        self.slice_left = self.slice;
    }

    /// Moves on if the current domain is spent, and says whether that began a cycle.
    pub fn advance(&mut self) -> bool {
        self.next_switch_is_free = true;
        if self.owner.is_some() && self.own_left == 0 {
            self.begin_domain();
        }
        let cycle_is_over = self.owner.is_none() && self.zero_left == 0;
        if cycle_is_over {
            self.begin_cycle();
        }
        cycle_is_over
    }

    /// Charges the time so far, and returns it.
    #[inline(never)]
    pub fn stop(&mut self, timer: &mut impl Timer) -> u32 {
        self.charge(timer)
    }

    #[inline(always)]
    fn charge(&mut self, timer: &mut impl Timer) -> u32 {
        let now = timer.now();
        let elapsed = now.wrapping_sub(core::mem::replace(&mut self.since, now));
        let charge = |left: &mut u32| *left = left.saturating_sub(elapsed);
        let meter = core::mem::replace(&mut self.meter, Meter::Stopped);
        match meter {
            Meter::Stopped => return 0,
            Meter::Own | Meter::Unused => charge(&mut self.own_left),
            Meter::Zero => charge(&mut self.zero_left),
        }
        if meter != Meter::Own {
            charge(&mut self.slice_left);
        }
        elapsed
    }

    /// Takes the time since `began` off the meter, unless the current domain has to pay for it.
    pub fn switched(&mut self, began: u32, timer: &mut impl Timer) {
        let spent = timer.now().wrapping_sub(began);
        let zero_pays = self.meter == Meter::Zero || self.owner_is_displaced;
        self.owner_is_displaced = self.meter == Meter::Zero;
        match core::mem::take(&mut self.next_switch_is_free) {
            true => {}
            false if zero_pays => self.zero_left = self.zero_left.saturating_sub(spent),
            false => return,
        }
        self.since = self.since.wrapping_add(spent);
        self.change_meter(self.meter, timer);
    }

    #[inline]
    pub fn run(&mut self, meter: Meter, timer: &mut impl Timer) {
        if meter != self.meter {
            self.change_meter(meter, timer);
        }
    }

    #[inline(never)]
    fn change_meter(&mut self, meter: Meter, timer: &mut impl Timer) {
        self.charge(timer);
        self.meter = meter;
        let ticks = match meter {
            Meter::Stopped | Meter::Own => self.own_left,
            Meter::Unused => self.own_left.min(self.slice_left),
            Meter::Zero => self.zero_left.min(self.slice_left),
        };
        timer.set_alarm(ticks.max(1));
    }

    fn begin_cycle(&mut self) {
        self.zero_left = self.zero_budget;
        self.next = 0;
        self.begin_domain();
    }

    fn begin_domain(&mut self) {
        (self.owner, self.owner_is_displaced) = (None, false);
        if self.next < self.count {
            let (owner, budget) = self.domains[self.next];
            (self.owner, self.own_left) = (Some(owner), budget);
            self.next += 1;
        }
    }
}
