//! The secure API for tasks. `kage-m/include/kage/calls.h` declares it in C.
//!
//! No call writes through a pointer: results come back in registers, flags in the upper word.

use cortex_m::peripheral::SCB;
use ravelin_kage_abi::calls::{hook, question, scheduler_state, task_state};

use super::context::{self, Context, copy_in};
use super::interrupts::Line;
use super::{Kernel, Refusal, report, system, tick};
use crate::scheduler::{Reason, Receive, State, TaskId};
use crate::{Violation, gates};

fn with_flags(value: u32, first: bool, second: bool) -> u64 {
    u64::from(value) | u64::from(first) << 32 | u64::from(second) << 33
}

fn receive(as_event: u32) -> Receive {
    if as_event == 0 {
        Receive::Count
    } else {
        Receive::Event
    }
}

/// Pairs a violation with the argument that caused it.
fn caused_by(value: u32) -> impl Fn(Violation) -> Refusal {
    move |violation| (violation, value)
}

impl Kernel {
    /// The task that `handle` names, deleted or not. Zero names the running task.
    fn any_task(&self, handle: u32) -> Result<TaskId, Refusal> {
        const SIZE: u32 = size_of::<Context>() as u32;
        let named = if handle == 0 { self.current } else { handle };
        let offset = named.wrapping_sub(self.handle(TaskId::MAIN));
        let task = self
            .scheduler
            .find(offset / SIZE)
            .filter(|_| offset.is_multiple_of(SIZE));
        task.ok_or((Violation::BadHandle, handle))
    }

    /// The same, or `main`, which is no task but may hold a mutex or be traced.
    fn any_context(&self, handle: u32) -> Result<TaskId, Refusal> {
        let named = if handle == 0 { self.current } else { handle };
        match named == self.handle(TaskId::MAIN) {
            true => Ok(TaskId::MAIN),
            false => self.any_task(handle),
        }
    }

    fn live_task(&self, handle: u32) -> Result<TaskId, Refusal> {
        let task = self.any_task(handle)?;
        let live = self.scheduler.task(task).state != State::Deleted;
        live.then_some(task).ok_or((Violation::BadHandle, handle))
    }

    /// Ends a call that may have readied a task. A handler asks for the switch itself.
    fn preempting(&mut self, result: impl Into<u64>) -> Result<u64, Refusal> {
        if !system::in_handler() {
            self.scheduler.preempt();
        }
        Ok(result.into())
    }

    fn notify(&mut self, handle: u32, index: u32, action: u32, value: u32) -> Result<u64, Refusal> {
        let task = self.live_task(handle)?;
        let (old, accepted, urgent) = self
            .scheduler
            .notify(task, index, action, value)
            .map_err(caused_by(index))?;
        self.preempting(with_flags(old, accepted, urgent))
    }

    fn clock(&self) -> u32 {
        self.board.map_or(0, |board| (board.clock)())
    }

    fn enable_hooks(&mut self, hooks: u32) -> Result<(), Refusal> {
        if let Some(board) = self.board.filter(|_| hooks != 0) {
            let line = Line::new(board.tick_hook_line)?;
            line.enable()?;
            self.tick_hook = self.tick_hook.or((hooks & hook::TICK != 0).then_some(line));
            self.switch_hook = (hooks & hook::SWITCH != 0).then_some(line);
        }
        Ok(())
    }

    fn stop(&mut self, handle: u32, state: State) -> Result<u64, Refusal> {
        let task = self.live_task(handle)?;
        self.scheduler
            .stop(task, state)
            .map_err(caused_by(handle))?;
        Ok(0)
    }

    fn resume(&mut self, handle: u32) -> Result<u64, Refusal> {
        let task = self.live_task(handle)?;
        let urgent = self.scheduler.resume(task);
        self.preempting(urgent)
    }
}

/// For the untrusted kernel's calls that act on the running task.
fn in_task() -> Result<(), Refusal> {
    (!system::in_handler())
        .then_some(())
        .ok_or((Violation::WrongContext, 0))
}

gates! {
    /// Returns the new task's handle, or zero with the reason in the upper word.
    task fn create(kernel, description) {
        let created = kernel.create_task(&copy_in(description)?)?;
        let result = created.map_or_else(|reason| u64::from(reason) << 32, |task| kernel.handle(task).into());
        kernel.preempting(result)
    }

    task fn set_regions(kernel, handle, regions) {
        let (task, region) = (kernel.live_task(handle)?, context::check_regions(regions)?);
        kernel.contexts[task.index()].regions[0] = region;
        if task == kernel.scheduler.current() {
            system::load(region);
        }
        Ok(0)
    }

    task fn delete(kernel, handle) {
        kernel.stop(handle, State::Deleted)
    }

    task fn suspend(kernel, handle) {
        kernel.stop(handle, State::Suspended)
    }

    task fn resume(kernel, handle) {
        kernel.resume(handle)
    }

    task fn set_priority(kernel, handle, priority) {
        let task = kernel.live_task(handle)?;
        let priority = kernel.scheduler.priority(priority).map_err(caused_by(priority))?;
        kernel.scheduler.set_priority(task, priority);
        kernel.preempting(true)
    }

    /// Sleeps until `ticks` after `start`. Returns whether that was still to come.
    task fn delay(kernel, ticks, start, from_now) {
        let passed = if from_now != 0 { 0 } else { kernel.scheduler.now().wrapping_sub(start) };
        if passed < ticks {
            kernel.scheduler.block(Reason::Delay, ticks - passed).map_err(caused_by(ticks))?;
        }
        kernel.scheduler.switch_due = true;
        Ok((passed < ticks).into())
    }

    task fn abort_delay(kernel, handle) {
        let task = kernel.live_task(handle)?;
        let aborted = kernel.scheduler.abort_delay(task);
        kernel.preempting(aborted)
    }

    task fn lock(kernel) {
        kernel.scheduler.lock();
        Ok(0)
    }

    /// Returns whether another task ran.
    task fn unlock(kernel) {
        kernel.scheduler.unlock().map_err(caused_by(0))?;
        Ok(kernel.scheduler.switch_due.into())
    }

    /// Counts ticks that were lost. Returns whether another task ran.
    task fn catch_up(kernel, ticks) {
        kernel.scheduler.advance(ticks);
        Ok(kernel.scheduler.switch_due.into())
    }

    task fn notify(kernel, handle, index, action, value) {
        kernel.notify(handle, index, action, value)
    }

    task fn await_notification(kernel, index, as_event, clear, ticks) {
        kernel.scheduler.await_notification(index, receive(as_event), clear, ticks).map_err(caused_by(index))?;
        Ok(0)
    }

    task fn receive_notification(kernel, index, as_event, clear) {
        let (value, pending) = kernel.scheduler.receive_notification(index, receive(as_event), clear).map_err(caused_by(index))?;
        Ok(with_flags(value, pending, false))
    }

    task fn clear_notification(kernel, handle, index, bits, state) {
        let task = kernel.live_task(handle)?;
        let (value, pending) = kernel.scheduler.clear_notification(task, index, bits, state != 0).map_err(caused_by(index))?;
        Ok(with_flags(value, pending, false))
    }

    handler fn send_notification(kernel, handle, index, action, value) {
        kernel.notify(handle, index, action, value)
    }

    handler fn resume_task(kernel, handle) {
        kernel.resume(handle)
    }

    kernel fn configure(kernel, priorities, preemptive, time_slicing, first_tick) {
        kernel.scheduler.configure(priorities, preemptive != 0, time_slicing != 0, first_tick).map_err(caused_by(priorities))?;
        Ok(0)
    }

    kernel fn start(kernel, tick_rate, hooks) {
        in_task()?;
        kernel.scheduler.start().map_err(caused_by(0))?;
        kernel.share_out_shadows().ok_or((Violation::StackOverflow, 0))?;
        let period = kernel.clock().checked_div(tick_rate);
        period.and_then(tick::start).ok_or((Violation::BadArgument, tick_rate))?;
        kernel.tick_rate = tick_rate;
        kernel.enable_hooks(hooks)?;
        defmt::info!("kernel: scheduler started, {=u32} ticks a second", tick_rate);
        Ok(0)
    }

    /// Blocks on `key` until `ticks` after `start`. Returns whether that was still to come.
    kernel fn wait(kernel, key, ticks, start) {
        in_task()?;
        let passed = if ticks == u32::MAX { 0 } else { kernel.scheduler.now().wrapping_sub(start) };
        if passed < ticks {
            kernel.scheduler.block(Reason::Key(key), ticks - passed).map_err(caused_by(ticks))?;
        }
        Ok((passed < ticks).into())
    }

    /// Returns whether a more urgent task woke.
    kernel fn wake(kernel, key) {
        let urgent = kernel.scheduler.wake(key);
        kernel.preempting(urgent)
    }

    /// Runs the tick hook from the first tick, which the program may start by setting SysTick's period.
    kernel fn share_tick(kernel) {
        kernel.shares_tick = true;
        kernel.enable_hooks(hook::TICK)?;
        Ok(0)
    }

    /// Sleeps with no tick for at most `ticks`, or until an interrupt is pending.
    /// Returns how many ticks were left out.
    kernel fn sleep(kernel, ticks) {
        in_task()?;
        let skipped = tick::sleep(ticks.min(kernel.scheduler.idle_ticks()));
        kernel.scheduler.skip(skipped);
        Ok(skipped.into())
    }

    /// Brings what trace macros read in a control block up to date, and returns its address.
    kernel fn annotate(kernel, handle, trace_number, tag) {
        let id = kernel.any_context(handle)?;
        let task = kernel.scheduler.task(id);
        let (priority, base) = (task.priority.into(), task.base_priority.into());
        kernel.contexts[id.index()].notes = [id.index() as u32, priority, base, trace_number, tag];
        Ok(kernel.handle(id).into())
    }

    /// Returns and forgets the events for which the hook is due.
    kernel fn take_hooks(kernel) {
        Ok(core::mem::take(&mut kernel.hooks_due).into())
    }

    /// Asks for the switch that the tick or its hook has made necessary, if there is one.
    kernel fn end_tick_hook(kernel) {
        kernel.scheduler.switch_due |= core::mem::take(&mut kernel.switch_after_hook);
        kernel.scheduler.preempt();
        Ok(0)
    }

    /// Returns the running task's handle.
    kernel fn mutex_taken(kernel) {
        in_task()?;
        kernel.scheduler.mutex_taken();
        Ok(kernel.current.into())
    }

    kernel fn mutex_given(kernel, holder) {
        in_task()?;
        // `main` is no task, but it may hold a mutex.
        if holder != kernel.handle(TaskId::MAIN) {
            kernel.scheduler.mutex_given(kernel.any_task(holder)?);
        }
        kernel.preempting(true)
    }

    /// Raises `holder` to the running task's priority, or undoes that after a wait on `key`.
    kernel fn inherit(kernel, holder, key, timed_out) {
        in_task()?;
        match holder == kernel.handle(TaskId::MAIN) {
            true => {}
            false if timed_out == 0 => kernel.scheduler.inherit(kernel.any_task(holder)?),
            false => kernel.scheduler.disinherit(kernel.any_task(holder)?, key),
        }
        Ok(0)
    }

    /// Returns the tick count, and the running task's handle in the upper word.
    any fn now(kernel) {
        Ok(u64::from(kernel.scheduler.now()) | u64::from(kernel.current) << 32)
    }

    any fn ask(kernel, question, subject) {
        let scheduler = &kernel.scheduler;
        let live = || kernel.live_task(subject);
        // A trace macro may ask about a task that has just deleted itself.
        let any = || kernel.any_context(subject);
        Ok(u64::from(match question {
            question::SCHEDULER if !scheduler.started() => scheduler_state::NOT_STARTED,
            question::SCHEDULER if scheduler.locked() => scheduler_state::SUSPENDED,
            question::SCHEDULER => scheduler_state::RUNNING,
            question::HAS_PEERS => scheduler.has_peers().into(),
            question::NTH_TASK => scheduler.find(subject).map_or(0, |task| kernel.handle(task)),
            question::STATE => match (any()?, scheduler.current()) {
                (task, current) if task == current => task_state::RUNNING,
                (task, _) => scheduler.task(task).state as u32,
            },
            question::NUMBER => any()?.index() as u32,
            question::PRIORITY => scheduler.task(any()?).priority.into(),
            question::BASE_PRIORITY => scheduler.task(any()?).base_priority.into(),
            question::NAME => kernel.context(any()?).name.as_ptr() as u32,
            question::STACK => kernel.context(live()?).stack.start,
            question::UNFILLED => match kernel.context(live()?) {
                context if context.filled == 0 => context.stack.size(),
                _ => 0,
            },
            question::IDLE_TICKS => scheduler.idle_ticks(),
            question::CLOCK => kernel.clock(),
            question::ABORTED => scheduler.task(scheduler.current()).aborted.into(),
            question::RUNNING_NUMBER => scheduler.current().index() as u32,
            _ => return Err((Violation::BadArgument, question)),
        }))
    }

    /// Returns whether the console took the byte.
    any fn put(kernel, byte) {
        Ok(kernel.board.is_some_and(|board| (board.try_put)(byte as u8)).into())
    }

    any fn exit(kernel, status) {
        report::flush(kernel);
        system::halt(status)
    }

    any fn abort(_, signal) {
        Err((Violation::Abort, signal))
    }

    any fn reset(kernel) {
        report::flush(kernel);
        SCB::sys_reset()
    }
}
