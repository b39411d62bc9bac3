//! A port's waiting messages: a lane for each sender, read in order of arrival.

use core::hash::{Hash, Hasher};

use crate::{Message, QUEUE_DEPTH};

#[derive(Clone)]
struct Lane {
    first: u8,
    length: u8,
    arrivals: [u32; QUEUE_DEPTH],
    messages: [Message; QUEUE_DEPTH],
}

#[derive(Clone)]
pub(crate) struct Queue<const SENDERS: usize> {
    /// The senders whose lanes are not empty.
    occupied: u32,
    arrivals: u32,
    lanes: [Lane; SENDERS],
}

/// Only the waiting messages and their ages count, so that a model checker sees fewer states.
impl<const SENDERS: usize> Hash for Queue<SENDERS> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for lane in &self.lanes {
            lane.length.hash(state);
            for index in lane.first..lane.first + lane.length {
                let index = usize::from(index) % QUEUE_DEPTH;
                let age = self.arrivals.wrapping_sub(lane.arrivals[index]);
                (age, &lane.messages[index]).hash(state);
            }
        }
    }
}

impl<const SENDERS: usize> Queue<SENDERS> {
    pub const fn new() -> Self {
        Self {
            occupied: 0,
            arrivals: 0,
            lanes: [const {
                Lane {
                    first: 0,
                    length: 0,
                    arrivals: [0; QUEUE_DEPTH],
                    messages: [Message::EMPTY; QUEUE_DEPTH],
                }
            }; SENDERS],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.occupied == 0
    }

    pub fn has_room_for(&self, sender: usize) -> bool {
        usize::from(self.lanes[sender].length) < QUEUE_DEPTH
    }

    /// Adds a message for the caller to fill. The lane must have room.
    pub fn push(&mut self, sender: usize) -> &mut Message {
        let lane = &mut self.lanes[sender];
        let index = usize::from(lane.first + lane.length) % QUEUE_DEPTH;
        lane.length += 1;
        self.occupied |= 1 << sender;
        self.arrivals = self.arrivals.wrapping_add(1);
        lane.arrivals[index] = self.arrivals;
        &mut lane.messages[index]
    }

    /// Takes the oldest message from the set of `senders`.
    pub fn pop(&mut self, senders: u32) -> Option<&Message> {
        let mut oldest = None;
        for (sender, lane) in self.lanes.iter().enumerate() {
            let arrival = lane.arrivals[usize::from(lane.first) % QUEUE_DEPTH];
            let age = self.arrivals.wrapping_sub(arrival);
            let is_waiting = self.occupied & senders & (1 << sender) != 0;
            if is_waiting && oldest.is_none_or(|(_, greatest)| age > greatest) {
                oldest = Some((sender, age));
            }
        }
        let (sender, _) = oldest?;
        let lane = &mut self.lanes[sender];
        let index = usize::from(lane.first) % QUEUE_DEPTH;
        lane.first = ((index + 1) % QUEUE_DEPTH) as u8;
        lane.length -= 1;
        if lane.length == 0 {
            self.occupied &= !(1 << sender);
        }
        Some(&lane.messages[index])
    }

    pub fn clear(&mut self) {
        self.occupied = 0;
        self.lanes.iter_mut().for_each(|lane| lane.length = 0);
    }
}
