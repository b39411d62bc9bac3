//! A preemptive priority scheduler that orders tasks as FreeRTOS does.
//!
//! It knows nothing of queues. A task waits on a key, any number that the untrusted kernel picks,
//! so no list of tasks lives in untrusted memory.

mod inheritance;
mod notifications;
mod ready;
#[cfg(test)]
mod tests;

use notifications::Notification;
pub use notifications::Receive;
use ravelin_kage_abi::calls::limits::{NOTIFICATIONS, PRIORITIES, TASKS};
use ravelin_kage_abi::calls::task_state;
use ready::Ready;

use crate::Violation;

/// The timeout that never ends.
pub const FOREVER: u32 = u32::MAX;
/// The last time, which leaves room for any timeout.
const LATEST: u64 = u64::MAX >> 1;

/// A task's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskId(u8);

impl TaskId {
    /// The code that runs before the scheduler starts.
    pub const MAIN: Self = Self(0);

    /// Its place in a table of [`TASKS`].
    pub fn index(self) -> usize {
        usize::from(self.0) % TASKS
    }
}

/// A task's state, numbered as `eTaskState` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It is `main`, which is in no ring.
    Main = task_state::RUNNING as isize,
    /// It runs, or could.
    Ready = task_state::READY as isize,
    /// It waits for a key, a notification or a time.
    Blocked = task_state::BLOCKED as isize,
    /// It waits to be resumed.
    Suspended = task_state::SUSPENDED as isize,
    /// It is gone. A later task may get its number.
    Deleted = task_state::DELETED as isize,
}

/// What a blocked task waits for, besides its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Nothing.
    Delay,
    /// [`Scheduler::wake`] with this key.
    Key(u32),
    /// A notification.
    Notification,
}

/// What the scheduler knows of a task.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Its state.
    pub state: State,
    /// Its priority, which may be inherited.
    pub priority: u8,
    /// Its own priority.
    pub base_priority: u8,
    /// Whether [`Scheduler::abort_delay`] ended its last wait.
    pub aborted: bool,
    mutexes: u16,
    reason: Reason,
    deadline: u64,
    /// Counts up with each wait, so that the task which has waited longest has the lowest.
    wait_order: u64,
    notifications: [Notification; NOTIFICATIONS],
}

impl Task {
    const NEW: Self = Self {
        state: State::Main,
        priority: 0,
        base_priority: 0,
        aborted: false,
        mutexes: 0,
        reason: Reason::Delay,
        deadline: 0,
        wait_order: 0,
        notifications: [Notification::NONE; NOTIFICATIONS],
    };
}

/// The scheduler.
#[derive(Debug)]
pub struct Scheduler {
    current: TaskId,
    /// Whether the caller should now bring about [`Self::switch`].
    pub switch_due: bool,
    /// A switch that waits for the next tick, or for the scheduler to be unlocked.
    switch_deferred: bool,
    preemptive: bool,
    time_slicing: bool,
    started: bool,
    priorities: u8,
    /// The highest number that a task has had.
    created: u8,
    /// The task that runs first: the last one created with the highest priority.
    first: Option<TaskId>,
    locks: u32,
    /// Ticks that came while the scheduler was locked.
    missed_ticks: u32,
    /// One bit for each blocked task.
    blocked: u32,
    now: u64,
    next_deadline: u64,
    waits: u64,
    ready: Ready,
    tasks: [Task; TASKS],
}

impl Default for Scheduler {
    fn default() -> Self {
        Self::new()
    }
}

impl Scheduler {
    /// A scheduler that has only `main`.
    pub const fn new() -> Self {
        Self {
            current: TaskId::MAIN,
            switch_due: false,
            switch_deferred: false,
            preemptive: false,
            time_slicing: false,
            started: false,
            priorities: 0,
            created: 0,
            first: None,
            locks: 0,
            missed_ticks: 0,
            blocked: 0,
            now: 0,
            next_deadline: 0,
            waits: 0,
            ready: Ready::new(),
            tasks: [Task::NEW; TASKS],
        }
    }

    /// Applies the program's options, once.
    pub fn configure(
        &mut self,
        priorities: u32,
        preemptive: bool,
        time_slicing: bool,
        now: u32,
    ) -> Result<(), Violation> {
        if self.priorities != 0 {
            return Err(Violation::WrongContext);
        }
        if !(1..=PRIORITIES as u32).contains(&priorities) {
            return Err(Violation::BadPriority);
        }
        (self.priorities, self.now) = (priorities as u8, now.into());
        (self.preemptive, self.time_slicing) = (preemptive, time_slicing);
        Ok(())
    }

    /// The running task.
    pub fn current(&self) -> TaskId {
        self.current
    }

    /// The tick count.
    pub fn now(&self) -> u32 {
        self.now as u32
    }

    /// Whether [`Self::start`] has been called.
    pub fn started(&self) -> bool {
        self.started
    }

    /// Whether [`Self::lock`] is in force.
    pub fn locked(&self) -> bool {
        self.locks != 0
    }

    /// Whether another task is ready at the running task's priority.
    pub fn has_peers(&self) -> bool {
        self.ready.count(self.task(self.current).priority) > 1
    }

    /// How many numbers have been in use, counting `main`'s.
    pub fn numbers_used(&self) -> usize {
        TaskId(self.created).index() + 1
    }

    /// The task numbered `index`, deleted or not, if it was ever created.
    pub fn find(&self, index: u32) -> Option<TaskId> {
        (1..=self.created.into())
            .contains(&index)
            .then_some(TaskId(index as u8))
    }

    /// A task's state.
    pub fn task(&self, task: TaskId) -> &Task {
        &self.tasks[task.index()]
    }

    fn task_mut(&mut self, task: TaskId) -> &mut Task {
        &mut self.tasks[task.index()]
    }

    /// Checks a priority from untrusted code.
    pub fn priority(&self, priority: u32) -> Result<u8, Violation> {
        let valid = priority < self.priorities.into();
        valid
            .then_some(priority as u8)
            .ok_or(Violation::BadPriority)
    }

    /// The tasks whose stacks are in use. A task that deletes itself runs until the next switch.
    pub fn live_tasks(&self) -> impl Iterator<Item = TaskId> {
        let tasks = (1..self.created + 1).map(TaskId);
        tasks.filter(|task| self.is_live(*task))
    }

    fn is_live(&self, task: TaskId) -> bool {
        task == self.current || self.task(task).state != State::Deleted
    }

    /// Adds a ready task under the lowest number that is free, if one is.
    pub fn create(&mut self, priority: u8) -> Option<TaskId> {
        let mut numbers = (1..TASKS as u8).map(TaskId);
        // A mutex goes on naming a holder that was deleted, so that number is not used again.
        let is_free = |task: TaskId| !self.is_live(task) && self.task(task).mutexes == 0;
        let task = numbers.find(|task| task.0 > self.created || is_free(*task))?;
        self.created = self.created.max(task.0);
        *self.task_mut(task) = Task {
            priority,
            base_priority: priority,
            ..Task::NEW
        };
        self.make_ready(task);
        Some(task)
    }

    /// Leaves `main` at the next switch.
    pub fn start(&mut self) -> Result<(), Violation> {
        if self.started || self.locked() {
            return Err(Violation::WrongContext);
        }
        let ready = (1..=self.created)
            .map(TaskId)
            .filter(|task| self.task(*task).state == State::Ready);
        self.first = ready.max_by_key(|task| self.task(*task).priority);
        (self.started, self.switch_due) = (true, true);
        Ok(())
    }

    /// Picks the task to run.
    #[inline]
    pub fn switch(&mut self) -> Result<TaskId, Violation> {
        self.switch_deferred = self.locked();
        if self.started && !self.locked() {
            let first = self.first.take_if(|_| self.current == TaskId::MAIN);
            let first = first.filter(|task| self.task(*task).state == State::Ready);
            self.current = first
                .or_else(|| self.ready.take_turn())
                .ok_or(Violation::NothingToRun)?;
        }
        Ok(self.current)
    }

    /// Counts a tick, and wakes the tasks whose time has come.
    #[inline]
    pub fn tick(&mut self) {
        self.advance(1);
    }

    /// For how many ticks no other task will be ready, unless something wakes one.
    pub fn idle_ticks(&self) -> u32 {
        let is_alone = self.current != TaskId::MAIN
            && self.task(self.current).priority == 0
            && !(self.has_peers() || self.switch_deferred || self.missed_ticks != 0);
        let deadlines = self.blocked_tasks().map(|task| self.task(task).deadline);
        let ticks = deadlines.min().unwrap_or(u64::MAX).saturating_sub(self.now);
        u32::try_from(ticks * u64::from(is_alone)).unwrap_or(FOREVER)
    }

    /// Counts ticks that were slept through, even while it is locked, so that the handler which
    /// ended the sleep sees the right time. They must be fewer than [`Self::idle_ticks`].
    pub fn skip(&mut self, ticks: u32) {
        self.now += u64::from(ticks);
    }

    /// Counts any number of ticks at once.
    pub fn advance(&mut self, ticks: u32) {
        if self.locked() {
            self.missed_ticks = self.missed_ticks.saturating_add(ticks);
            return;
        }
        self.now = (self.now + u64::from(ticks)).min(LATEST);
        while self.now >= self.next_deadline {
            let order = |task: &TaskId| (self.task(*task).deadline, self.task(*task).wait_order);
            let earliest = self.blocked_tasks().min_by_key(order);
            self.next_deadline = earliest.map_or(u64::MAX, |task| self.task(task).deadline);
            if let Some(task) = earliest.filter(|_| self.now >= self.next_deadline) {
                self.make_ready(task);
            }
        }
        let turn_is_over = self.time_slicing && self.has_peers();
        self.switch_due |= self.preemptive && (self.switch_deferred || turn_is_over);
    }

    /// Holds off switches and ticks. It nests.
    pub fn lock(&mut self) {
        self.locks = self.locks.saturating_add(1);
    }

    /// Undoes one [`Self::lock`].
    pub fn unlock(&mut self) -> Result<(), Violation> {
        self.locks = self.locks.checked_sub(1).ok_or(Violation::WrongContext)?;
        if !self.locked() {
            match core::mem::take(&mut self.missed_ticks) {
                0 => {}
                ticks => self.advance(ticks),
            }
            self.preempt();
        }
        Ok(())
    }

    /// Asks for a switch if a more urgent task became ready. Handlers ask for their own.
    pub fn preempt(&mut self) {
        self.switch_due |= self.preemptive && self.switch_deferred;
    }

    fn blocked_tasks(&self) -> impl Iterator<Item = TaskId> + use<> {
        let mut left = self.blocked;
        core::iter::from_fn(move || {
            let task = left.checked_ilog2()?;
            left ^= 1 << task;
            Some(TaskId(task as u8))
        })
    }

    /// The task that [`Self::wake`] would pick: the most urgent, then the one that came first.
    fn first_waiter(&self, key: u32) -> Option<TaskId> {
        let waiters = self
            .blocked_tasks()
            .filter(|task| self.task(*task).reason == Reason::Key(key));
        waiters.min_by_key(|task| (!self.task(*task).priority, self.task(*task).wait_order))
    }

    fn set_state(&mut self, task: TaskId, state: State) {
        let Task {
            state: old,
            priority,
            ..
        } = *self.task(task);
        if old == State::Ready {
            self.ready.remove(task, priority);
        }
        self.blocked &= !(1 << task.index());
        match state {
            State::Ready => self.ready.insert(task, priority),
            State::Blocked => self.blocked |= 1 << task.index(),
            _ => {}
        }
        self.task_mut(task).state = state;
        self.switch_due |= task == self.current && state != State::Ready;
    }

    /// Returns whether `task` is more urgent than the running one.
    fn make_ready(&mut self, task: TaskId) -> bool {
        self.set_state(task, State::Ready);
        let urgent = self.started && self.task(task).priority > self.task(self.current).priority;
        self.switch_deferred |= urgent;
        urgent
    }

    /// Blocks the running task for at most `ticks`.
    pub fn block(&mut self, reason: Reason, ticks: u32) -> Result<(), Violation> {
        if self.current == TaskId::MAIN || self.locked() {
            return Err(Violation::WrongContext);
        }
        // Inside a critical section, a task that is suspended or deleted still runs.
        if matches!(self.task(self.current).state, State::Ready | State::Blocked) {
            let endless = ticks == FOREVER && reason != Reason::Delay;
            let deadline = if endless {
                u64::MAX
            } else {
                self.now + u64::from(ticks)
            };
            self.next_deadline = self.next_deadline.min(deadline);
            self.waits += 1;
            let task = &mut self.tasks[self.current.index()];
            (task.reason, task.deadline, task.wait_order, task.aborted) =
                (reason, deadline, self.waits, false);
            self.set_state(self.current, State::Blocked);
        }
        Ok(())
    }

    /// Wakes one task that waits on `key`. Returns whether it is more urgent than the running one.
    pub fn wake(&mut self, key: u32) -> bool {
        self.first_waiter(key)
            .is_some_and(|task| self.make_ready(task))
    }

    /// Ends a blocked task's wait early. Returns whether it was blocked.
    pub fn abort_delay(&mut self, task: TaskId) -> bool {
        let blocked = self.task(task).state == State::Blocked;
        if blocked {
            self.task_mut(task).aborted = true;
            self.make_ready(task);
        }
        blocked
    }

    /// Suspends or deletes a live task.
    pub fn stop(&mut self, task: TaskId, state: State) -> Result<(), Violation> {
        if task == self.current && self.locked() {
            return Err(Violation::WrongContext);
        }
        self.task_mut(task)
            .notifications
            .iter_mut()
            .for_each(Notification::stop_waiting);
        self.set_state(task, state);
        Ok(())
    }

    /// Readies a suspended task. Returns whether it is more urgent than the running one.
    pub fn resume(&mut self, task: TaskId) -> bool {
        self.task(task).state == State::Suspended && self.make_ready(task)
    }
}
