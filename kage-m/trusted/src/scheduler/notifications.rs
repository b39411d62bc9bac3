//! Direct-to-task notifications.

use ravelin_kage_abi::calls::notify;

use super::{Reason, Scheduler, State, TaskId};
use crate::Violation;

#[derive(Clone, Copy, Debug)]
pub(super) struct Notification {
    value: u32,
    pending: bool,
    awaited: bool,
}

impl Notification {
    pub const NONE: Self = Self {
        value: 0,
        pending: false,
        awaited: false,
    };

    pub fn stop_waiting(&mut self) {
        self.awaited = false;
    }
}

/// How a task receives a notification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receive {
    /// As a counter that must not be zero.
    Count,
    /// As an event that must be pending.
    Event,
}

impl Scheduler {
    fn notification(&mut self, task: TaskId, index: u32) -> Result<&mut Notification, Violation> {
        let notifications = &mut self.task_mut(task).notifications;
        notifications
            .get_mut(index as usize)
            .ok_or(Violation::BadArgument)
    }

    /// Returns the earlier value, whether the new one was accepted, and whether a more urgent
    /// task woke.
    pub fn notify(
        &mut self,
        task: TaskId,
        index: u32,
        action: u32,
        value: u32,
    ) -> Result<(u32, bool, bool), Violation> {
        let slot = self.notification(task, index)?;
        let old = *slot;
        slot.value = match action {
            notify::NO_ACTION => old.value,
            notify::SET_BITS => old.value | value,
            notify::INCREMENT => old.value.wrapping_add(1),
            notify::WRITE_IF_READ if old.pending => return Ok((old.value, false, false)),
            notify::OVERWRITE | notify::WRITE_IF_READ => value,
            _ => return Err(Violation::BadArgument),
        };
        (slot.pending, slot.awaited) = (true, false);
        let waits = self.task(task).state == State::Blocked
            && self.task(task).reason == Reason::Notification;
        Ok((
            old.value,
            true,
            old.awaited && waits && self.make_ready(task),
        ))
    }

    /// If there is nothing to receive yet, clears bits and blocks for at most `ticks`.
    pub fn await_notification(
        &mut self,
        index: u32,
        how: Receive,
        clear: u32,
        ticks: u32,
    ) -> Result<(), Violation> {
        let slot = self.notification(self.current, index)?;
        if how == Receive::Count && slot.value != 0 || how == Receive::Event && slot.pending {
            return Ok(());
        }
        slot.value &= !clear;
        (slot.pending, slot.awaited) = (false, ticks != 0);
        if ticks == 0 {
            Ok(())
        } else {
            self.block(Reason::Notification, ticks)
        }
    }

    /// Returns the value and whether it was pending. Then clears bits, or counts down if none.
    pub fn receive_notification(
        &mut self,
        index: u32,
        how: Receive,
        clear: u32,
    ) -> Result<(u32, bool), Violation> {
        let slot = self.notification(self.current, index)?;
        let old = core::mem::replace(slot, Notification::NONE);
        slot.value = match how {
            Receive::Count if clear == 0 => old.value.saturating_sub(1),
            Receive::Event if !old.pending => old.value,
            _ => old.value & !clear,
        };
        Ok((old.value, old.pending))
    }

    /// Clears bits, and the pending state if asked. Returns the earlier value and state.
    pub fn clear_notification(
        &mut self,
        task: TaskId,
        index: u32,
        bits: u32,
        state: bool,
    ) -> Result<(u32, bool), Violation> {
        let slot = self.notification(task, index)?;
        let old = *slot;
        slot.value &= !bits;
        slot.pending &= !state;
        Ok((old.value, old.pending))
    }
}
