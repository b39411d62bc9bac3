//! The ready tasks: one ring for each priority, with a cursor that takes turns as FreeRTOS's does.

use super::{PRIORITIES, TASKS, TaskId};

/// Tasks are nodes `0..TASKS`. Each ring also holds one marker node, so it is never empty.
/// A power of two makes the checks on indices cheap.
const NODES: usize = (TASKS + PRIORITIES).next_power_of_two();

#[derive(Debug)]
pub(super) struct Ready {
    next: [u8; NODES],
    previous: [u8; NODES],
    cursor: [u8; PRIORITIES],
    lengths: [u8; PRIORITIES],
    /// One bit for each priority with a task. Two words cost this processor less than a `u64`.
    occupied: [u32; 2],
    /// The highest priority with a task, plus one. It saves each switch a search of 64 bits.
    above_highest: u8,
}

impl Ready {
    pub const fn new() -> Self {
        Self {
            next: [0; NODES],
            previous: [0; NODES],
            cursor: [0; PRIORITIES],
            lengths: [0; PRIORITIES],
            occupied: [0; 2],
            above_highest: 0,
        }
    }

    /// Makes `task` the last to get a turn.
    pub fn insert(&mut self, task: TaskId, priority: u8) {
        let ring = usize::from(priority) % PRIORITIES;
        if self.lengths[ring] == 0 {
            let marker = TASKS + ring;
            self.link(marker as u8, marker as u8);
            self.cursor[ring] = marker as u8;
            self.occupied[ring / 32] |= 1 << (ring % 32);
            self.above_highest = self.above_highest.max(ring as u8 + 1);
        }
        let cursor = self.cursor[ring];
        self.link(self.previous[usize::from(cursor) % NODES], task.0);
        self.link(task.0, cursor);
        // It counts at most `TASKS`, so an overflow check would only cost time.
        self.lengths[ring] = self.lengths[ring].wrapping_add(1);
    }

    pub fn remove(&mut self, task: TaskId, priority: u8) {
        let ring = usize::from(priority) % PRIORITIES;
        let previous = self.previous[task.index()];
        self.link(previous, self.next[task.index()]);
        if self.cursor[ring] == task.0 {
            self.cursor[ring] = previous;
        }
        self.lengths[ring] -= 1;
        if self.lengths[ring] == 0 {
            self.occupied[ring / 32] &= !(1 << (ring % 32));
            self.above_highest = match self.occupied {
                [low, 0] => 32 - low.leading_zeros(),
                [_, high] => 64 - high.leading_zeros(),
            } as u8;
        }
    }

    fn link(&mut self, first: u8, second: u8) {
        self.next[usize::from(first) % NODES] = second;
        self.previous[usize::from(second) % NODES] = first;
    }

    pub fn count(&self, priority: u8) -> u8 {
        self.lengths[usize::from(priority) % PRIORITIES]
    }

    /// The task whose turn it is, at the highest priority that has one.
    #[inline]
    pub fn take_turn(&mut self) -> Option<TaskId> {
        let ring = usize::from(self.above_highest).checked_sub(1)? % PRIORITIES;
        let mut node = self.next[usize::from(self.cursor[ring]) % NODES];
        if usize::from(node) >= TASKS {
            node = self.next[usize::from(node) % NODES];
        }
        self.cursor[ring] = node;
        Some(TaskId(node))
    }
}
