//! Changes of priority: asked for, or inherited through a mutex.

use super::{Scheduler, State, TaskId};

impl Scheduler {
    fn run_at(&mut self, task: TaskId, priority: u8) {
        let old = core::mem::replace(&mut self.task_mut(task).priority, priority);
        if self.task(task).state == State::Ready {
            self.ready.remove(task, old);
            self.ready.insert(task, priority);
            self.switch_deferred |= match task == self.current {
                true => priority < old,
                false => self.started && priority > self.task(self.current).priority,
            };
        }
    }

    /// Sets a task's own priority. A higher one that it has inherited stays in force.
    pub fn set_priority(&mut self, task: TaskId, priority: u8) {
        let old = core::mem::replace(&mut self.task_mut(task).base_priority, priority);
        let running_at = self.task(task).priority;
        if old != priority && (old == running_at || priority > running_at) {
            self.run_at(task, priority);
        }
    }

    /// Notes that the running task took a mutex.
    pub fn mutex_taken(&mut self) {
        let task = self.task_mut(self.current);
        task.mutexes = task.mutexes.saturating_add(1);
    }

    /// Notes that `holder` gave a mutex back. With its last goes any inherited priority.
    pub fn mutex_given(&mut self, holder: TaskId) {
        let task = self.task_mut(holder);
        task.mutexes = task.mutexes.saturating_sub(1);
        if task.mutexes == 0 && task.priority != task.base_priority {
            let base = task.base_priority;
            self.run_at(holder, base);
        }
    }

    /// Raises the holder of a mutex to the priority of the running task, which wants it.
    pub fn inherit(&mut self, holder: TaskId) {
        let priority = self.task(self.current).priority;
        if self.task(holder).priority < priority {
            self.run_at(holder, priority);
        }
    }

    /// After a timeout, lowers `holder` to what those still waiting on `key` need.
    pub fn disinherit(&mut self, holder: TaskId, key: u32) {
        let needed = self
            .first_waiter(key)
            .map_or(0, |task| self.task(task).priority);
        let task = self.task(holder);
        let priority = needed.max(task.base_priority);
        // With several mutexes held, another of them may be the reason for its priority.
        if task.mutexes == 1 && task.priority != priority {
            self.run_at(holder, priority);
        }
    }
}
